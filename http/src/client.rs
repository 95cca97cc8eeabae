//! What all clients have in common.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::StatusCode;
use reqwest::redirect::Policy;

use crate::Trust;

/// For one request. A blocking client starts it anew for each read of the body, unless it is set on the request too.
pub const TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;
const USER_AGENT: &str = concat!("croft/", env!("CARGO_PKG_VERSION"));
/// The variables that reqwest reads.
const PROXY_VARIABLES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

/// A client that follows only a 307 or 308 within one origin. Any other redirect would take a token elsewhere, or
/// turn a POST into a GET that succeeds.
pub fn client(trust: &Trust) -> reqwest::ClientBuilder {
    without_timeout(trust).timeout(TIMEOUT)
}

/// The same, for a thread that may wait.
pub fn blocking_client(trust: &Trust) -> reqwest::blocking::ClientBuilder {
    reqwest::blocking::ClientBuilder::from(without_timeout(trust)).timeout(TIMEOUT)
}

fn without_timeout(trust: &Trust) -> reqwest::ClientBuilder {
    let redirects = Policy::custom(|attempt| {
        let is_repeat = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        if is_repeat && stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    reqwest::Client::builder()
        .tls_backend_preconfigured(trust.tls_config())
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirects)
}

/// The user and password of each proxy in the environment, to be kept out of messages.
pub fn proxy_logins() -> Vec<(String, String)> {
    let login = |proxy: String| {
        let (start, _) = proxy.rsplit_once('@')?;
        let (user, password) = start.split_once("://").map_or(start, |(_, login)| login).split_once(':')?;
        Some((user.to_owned(), percent_decode_str(password).decode_utf8_lossy().into_owned()))
    };
    PROXY_VARIABLES.iter().filter_map(|name| login(std::env::var(name).ok()?)).collect()
}
