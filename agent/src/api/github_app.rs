//! A GitHub App's tokens, got off the async thread.

use croft_github::Tokens;

use super::SecretData;

/// The Secret's data with the App's login as `username` and `password`, if it has an App that serves `url`.
pub(crate) async fn with_login(tokens: &Tokens, mut data: SecretData, url: &str) -> Result<SecretData, String> {
    if !croft_github::has_app(&data) {
        return Ok(data);
    }
    let (tokens, url) = (tokens.clone(), url.to_owned());
    off_thread(move || {
        if let Some(login) = tokens.login(&data, &url)? {
            data.extend([("username".into(), login.username.into()), ("password".into(), login.token.into())]);
        }
        Ok(data)
    })
    .await
}

pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, croft_github::Error> + Send + 'static,
) -> Result<T, String> {
    let done = tokio::task::spawn_blocking(work).await.map_err(|_| "getting a token ended early".to_owned())?;
    done.map_err(|error| error.to_string())
}
