//! Logging in to the forge of `commitStatus`: with a stored token, or on GitHub an App's.

use croft_config::{Provider, Settings};
use croft_forge::{ForgeError, Repository, Session};
use croft_github::Tokens;

use super::{Api, token};

/// The repository, and the name of the token's Secret.
#[derive(Clone, Debug, PartialEq)]
pub struct ForgeTarget {
    pub repository: Repository,
    pub secret: String,
}

impl ForgeTarget {
    pub fn of(settings: &Settings) -> Result<Self, ForgeError> {
        let (wanted, url) =
            settings.commit_status.as_ref().zip(settings.git.url.as_ref()).ok_or(ForgeError::NoRepository)?;
        Ok(Self {
            repository: Repository::locate(wanted.provider, url.expose(), wanted.api_url.as_deref())?,
            secret: wanted.secret_name.clone().ok_or(ForgeError::NoSecretName)?,
        })
    }
}

/// Clones share an App's tokens.
#[derive(Clone)]
pub struct ForgeLogin {
    api: Api,
    namespace: String,
    tokens: Tokens,
}

impl ForgeLogin {
    pub fn new(api: Api, namespace: &str) -> Self {
        Self { api, namespace: namespace.to_owned(), tokens: Tokens::default() }
    }

    /// The Secret is read anew for each.
    pub async fn session(&self, ForgeTarget { repository, secret }: &ForgeTarget) -> Result<Session, ForgeError> {
        let Self { api, namespace, tokens } = self;
        let token = match repository.provider {
            Provider::Github => token::read_or_mint(api, (namespace, secret), tokens, repository.api()).await,
            Provider::Gitlab | Provider::Gitea => token::read(api, namespace, secret).await,
        };
        let token = token.map_err(|error| ForgeError::NoToken(error.to_string()))?;
        Session::open(repository, token.expose(), token.ca()).await
    }

    /// After a refusal, an App gets a new token, which also has the rights that it was given since.
    pub fn note(&self, session: &Session, error: &ForgeError) {
        if error.is_one_of(&[401, 403, 404]) {
            self.tokens.forget(session.token());
        }
    }
}
