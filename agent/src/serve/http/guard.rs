//! Finds the token that guards `/hook`.
//!
//! The Secret is read when a call arrives: an idle agent sends no request, and a rotated token needs no restart.

use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use crate::api::Api;
use crate::api::token::{self, AuthToken, TokenError};

/// However many calls arrive, the Secret is read at most this often.
const REREAD_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) enum Requirement {
    Nothing,
    Token(AuthToken),
    /// A Secret is configured but gives no token, so nobody gets in.
    Unknown,
}

type Reader = dyn Fn(String) -> BoxFuture<'static, Result<AuthToken, TokenError>> + Send + Sync;

struct Reading {
    secret: String,
    at: Instant,
    found: Requirement,
}

/// Decides what a caller of `/hook` must prove.
pub struct HookGuard {
    secret_name: watch::Receiver<Option<String>>,
    read: Box<Reader>,
    last: Mutex<Option<Reading>>,
}

impl HookGuard {
    /// `secret_name` follows the setting `webhook.secretName`.
    pub fn new(api: Api, namespace: &str, secret_name: watch::Receiver<Option<String>>) -> Self {
        let namespace = namespace.to_owned();
        let read = move |name: String| -> BoxFuture<'static, _> {
            let (api, namespace) = (api.clone(), namespace.clone());
            Box::pin(async move { token::read(&api, &namespace, &name).await })
        };
        Self::reading_with(secret_name, Box::new(read))
    }

    pub(super) fn reading_with(secret_name: watch::Receiver<Option<String>>, read: Box<Reader>) -> Self {
        Self { secret_name, read, last: Mutex::default() }
    }

    pub(super) async fn requirement(&self) -> Requirement {
        let Some(secret) = self.secret_name.borrow().clone() else { return Requirement::Nothing };
        let mut last = self.last.lock().await;
        if let Some(fresh) = last.as_ref().filter(|last| last.secret == secret && last.at.elapsed() < REREAD_AFTER) {
            return fresh.found.clone();
        }
        let found = match (self.read)(secret.clone()).await {
            Ok(token) => Requirement::Token(token),
            Err(error) => {
                if !last.as_ref().is_some_and(|last| matches!(last.found, Requirement::Unknown)) {
                    tracing::warn!("refusing every webhook: {error}");
                }
                Requirement::Unknown
            }
        };
        *last = Some(Reading { secret, at: Instant::now(), found: found.clone() });
        found
    }
}
