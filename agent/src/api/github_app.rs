//! A GitHub App's tokens, got off the async thread.

use croft_github::Tokens;

use super::SecretData;

/// Adds the App's login to a Secret's data as `username` and `password`, if it has an App that serves `url`.
pub(crate) async fn add_login(tokens: &Tokens, data: &mut SecretData, url: &str) -> Result<(), String> {
    if !croft_github::has_app(data) {
        return Ok(());
    }
    let (tokens, secret, url) = (tokens.clone(), data.clone(), url.to_owned());
    if let Some(login) = off_thread(move || tokens.login(&secret, &url)).await? {
        data.extend([("username".into(), login.username.into()), ("password".into(), login.token.into())]);
    }
    Ok(())
}

pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, croft_github::Error> + Send + 'static,
) -> Result<T, String> {
    let done = tokio::task::spawn_blocking(work).await.map_err(|_| "getting a token ended early".to_owned())?;
    done.map_err(|error| error.to_string())
}
