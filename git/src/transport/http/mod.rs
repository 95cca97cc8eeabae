//! Smart HTTP, with a password, a token or the user's credential helper.

mod backend;
mod client;
mod fenced;
mod logins;
mod netrc;

use croft_http::Trust;
use gix::protocol::transport::{
    Protocol,
    client::blocking_io::{Transport, http},
};

use self::{backend::Backend, client::Client, logins::Logins};
use super::Endpoint;
use crate::GitError;

pub(super) fn transport(endpoint: &Endpoint, version: Protocol) -> Result<Box<dyn Transport>, GitError> {
    let client = Client::new(
        endpoint.address.without_credentials(),
        trust(endpoint)?,
        Logins::of(endpoint)?,
        endpoint.fence.as_ref(),
    );
    Ok(Box::new(http::Transport::new_http(Backend::new(client), endpoint.address.url.clone(), version, false)))
}

fn trust(endpoint: &Endpoint) -> Result<Trust, GitError> {
    let users_own = || Trust::system_and(&std::fs::read(std::env::var_os("GIT_SSL_CAINFO")?).ok()?).ok();
    match &endpoint.credentials.ca {
        Some(ca) => Trust::system_and(ca).map_err(|error| GitError::Credentials(format!("ca.crt {error}"))),
        None => Ok(users_own().unwrap_or_else(Trust::system)),
    }
}

pub(super) fn hide_secrets(endpoint: &Endpoint) {
    let (secret, url, redactor) = (&endpoint.credentials, &endpoint.address, &endpoint.redactor);
    for (user, password) in [(&secret.username, &secret.password), (&url.user, &url.password)] {
        redactor.hide_login(user.as_deref().unwrap_or_default(), password.as_deref().unwrap_or_default());
    }
    redactor.hide(secret.bearer_token.as_deref().unwrap_or_default());
    for (user, password) in croft_http::proxy_logins() {
        redactor.hide_login(&user, &password);
    }
}
