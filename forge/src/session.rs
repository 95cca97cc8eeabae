//! Requests to one repository's forge, with one token.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use croft_config::Provider;
use croft_http::Trust;
use croft_syntax::text::one_line;
use jiff::Timestamp;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ForgeError, Repository};

/// More than a page of the longest comments or descriptions that GitHub takes.
const ANSWER_BYTES: usize = 8 << 20;
const MESSAGE_CHARS: usize = 200;
/// Of GitHub's requests for an hour, these are left for the statuses of commits.
const RESERVE: u64 = 100;

/// It holds the system's CA roots in memory, so drop it after use.
pub struct Session {
    pub(crate) repository: Repository,
    token: String,
    credential: (HeaderName, HeaderValue),
    client: Client,
    /// When the rate limit begins anew, if the last answer left little of it.
    refill: Mutex<Option<Timestamp>>,
}

/// A success, or "not modified".
pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
}

impl Answer {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ForgeError> {
        serde_json::from_slice(&self.body).map_err(|_| ForgeError::BadAnswer("is not the JSON that its API describes"))
    }
}

impl Session {
    /// Sends no request. `ca` is trusted beside the system's roots.
    pub async fn open(repository: &Repository, token: &str, ca: &[u8]) -> Result<Self, ForgeError> {
        let (header, credential) = match repository.provider {
            Provider::Github => (AUTHORIZATION, format!("Bearer {token}")),
            Provider::Gitea => (AUTHORIZATION, format!("token {token}")),
            Provider::Gitlab => (HeaderName::from_static("private-token"), token.to_owned()),
        };
        let mut credential = HeaderValue::try_from(credential).map_err(|_| ForgeError::BadToken)?;
        credential.set_sensitive(true);
        let trust = Trust::system_and(ca).map_err(ForgeError::BadCa)?;
        let built = tokio::task::spawn_blocking(move || {
            trust.preload();
            croft_http::client(&trust).build()
        });
        Ok(Self {
            client: built.await.map_err(|error| ForgeError::Unreachable(error.to_string()))?.map_err(unreachable)?,
            repository: repository.clone(),
            token: token.to_owned(),
            credential: (header, credential),
            refill: Mutex::default(),
        })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// How long work that can wait should do so, for the rate limit's sake.
    pub fn rest(&self) -> Option<Duration> {
        let refill = (*self.refill.lock().unwrap_or_else(PoisonError::into_inner))?;
        refill.duration_since(Timestamp::now()).try_into().ok()
    }

    pub(crate) fn get(&self, url: Url) -> RequestBuilder {
        self.client.get(url)
    }

    pub(crate) fn write(&self, method: Method, url: Url, body: &Value) -> RequestBuilder {
        self.client.request(method, url).header(CONTENT_TYPE, "application/json").body(body.to_string())
    }

    /// `right` is what the token must be allowed to do.
    pub(crate) async fn send(&self, request: RequestBuilder, right: &'static str) -> Result<Answer, ForgeError> {
        let (header, credential) = self.credential.clone();
        let mut response = request.header(header, credential).send().await.map_err(unreachable)?;
        let (status, headers, mut body) = (response.status(), std::mem::take(response.headers_mut()), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > ANSWER_BYTES {
                return Err(ForgeError::BadAnswer("is longer than 8 MiB"));
            }
            body.extend_from_slice(&chunk);
        }
        *self.refill.lock().unwrap_or_else(PoisonError::into_inner) = refill(&headers);
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok(Answer { status, headers, body });
        }
        let message = one_line(&complaint(&body).replace(&self.token, "***"), MESSAGE_CHARS);
        // GitHub's secondary limits may come with no header, and then ask for a minute.
        let is_limit = status == StatusCode::TOO_MANY_REQUESTS || message.contains("secondary rate limit");
        let retry_after = croft_http::retry_after(&headers).or(is_limit.then_some(Duration::from_secs(60)));
        Err(ForgeError::Refused { status, message, retry_after, right })
    }
}

fn refill(headers: &HeaderMap) -> Option<Timestamp> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let reserve = RESERVE.min(number("x-ratelimit-limit")? / 10);
    let reset = Timestamp::from_second(number("x-ratelimit-reset")?.try_into().ok()?).ok()?;
    (number("x-ratelimit-remaining")? <= reserve).then_some(reset)
}

fn complaint(body: &[u8]) -> String {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    match &answer["message"] {
        // GitLab's complaints about single fields.
        fields @ (Value::Object(_) | Value::Array(_)) => fields.to_string(),
        message => message.as_str().or(answer["error"].as_str()).unwrap_or("no message").to_owned(),
    }
}

fn unreachable(error: reqwest::Error) -> ForgeError {
    let host = error.url().and_then(|url| url.host_str()).map(|host| format!("{host}: ")).unwrap_or_default();
    match croft_http::certificate_fault(&error) {
        Some(fault) => ForgeError::Untrusted(format!("{host}{fault}")),
        None => ForgeError::Unreachable(format!("{host}{}", croft_http::cause(&error))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_rate_limit_is_left_for_commit_statuses() {
        for (limit, remaining, rests) in [(5000, 101, false), (5000, 100, true), (60, 50, false), (60, 6, true)] {
            let headers = [("limit", limit), ("remaining", remaining), ("reset", 1_767_226_200)]
                .map(|(name, value)| (format!("x-ratelimit-{name}").parse().unwrap(), value.into()));
            assert_eq!(refill(&HeaderMap::from_iter(headers)).is_some(), rests, "{remaining} of {limit}");
        }
        assert_eq!(refill(&HeaderMap::new()), None);
    }
}
