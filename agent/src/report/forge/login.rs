//! The token for a forge: a stored one, or on GitHub an App's.

use croft_config::Provider;
use croft_github::Tokens;

use super::ForgeError;
use super::repository::Repository;
use crate::api::Api;
use crate::api::token::{self, AuthToken};

#[derive(Clone)]
pub(super) struct Login {
    api: Api,
    namespace: String,
    tokens: Tokens,
}

impl Login {
    pub fn new(api: Api, namespace: &str) -> Self {
        Self { api, namespace: namespace.to_owned(), tokens: Tokens::default() }
    }

    pub async fn token(&self, repository: &Repository, secret: &str) -> Result<AuthToken, ForgeError> {
        let Self { api, namespace, tokens } = self;
        Ok(match repository.provider {
            Provider::Github => token::read_or_mint(api, (namespace, secret), tokens, repository.api()).await?,
            Provider::Gitlab | Provider::Gitea => token::read(api, namespace, secret).await?,
        })
    }

    /// After a refusal, an App gets a new token, which also has the rights that it was given since.
    pub fn note(&self, token: &AuthToken, error: &ForgeError) {
        if matches!(error, ForgeError::Refused { status, retry_after: None, .. } if matches!(status.as_u16(), 401 | 403 | 404))
        {
            self.tokens.forget(token.expose());
        }
    }
}
