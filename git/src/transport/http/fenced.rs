//! Requests under a confinement. gix would follow a redirect to any address, so this follows them itself.

use std::{
    io::{self, BufReader, ErrorKind},
    sync::Arc,
    time::Duration,
};

use croft_http::{Guard, GuardedClient, Refusal, RequestError, Trust};
use reqwest::{Method, StatusCode, Url, header};

use super::client::{Reply, Request};
use crate::{
    GitError,
    transport::fence::{Fence, Metered},
};

/// The parent keeps the deadline.
const NO_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

pub(super) struct FencedClient {
    client: GuardedClient,
    fence: Arc<Fence>,
}

pub(super) enum Answer {
    Reply(Reply),
    /// The repository's new URL.
    Moved(String),
}

impl FencedClient {
    pub fn new(trust: &Trust, fence: &Arc<Fence>) -> Self {
        let client = GuardedClient::new(trust, &Guard::except(&fence.confinement.named_hosts));
        Self { client, fence: Arc::clone(fence) }
    }

    pub fn exchange(&self, base: &str, login: Option<&str>, request: &Request) -> io::Result<Answer> {
        let tail = format!("/{}", request.tail.trim_start_matches('/'));
        let url = Url::parse(&format!("{}{tail}", base.trim_end_matches('/'))).map_err(io::Error::other)?;
        let method = if request.body.is_some() { Method::POST } else { Method::GET };
        let mut builder = self.client.request(method, url.clone()).map_err(|error| match error {
            RequestError::Refused(refusal) => self.refuse(&refusal, &url),
            error => io::Error::other(error),
        })?;
        let headers = request.headers.iter().filter_map(|line| line.split_once(':'));
        for (name, value) in headers.chain(login.map(|login| ("authorization", login))) {
            builder = builder.header(name, value.trim());
        }
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        let response = builder.timeout(NO_TIMEOUT).send().map_err(|error| match Refusal::within(&error) {
            Some(refusal) => self.refuse(&refusal, &url),
            None => io::Error::other(croft_http::cause(&error)),
        })?;
        let text = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        match response.status() {
            StatusCode::UNAUTHORIZED => Err(ErrorKind::PermissionDenied.into()),
            // As with git, only the listing of refs may be redirected.
            status if status.is_redirection() && request.body.is_none() => {
                new_base(&url, text(header::LOCATION), &tail).map(Answer::Moved).map_err(io::Error::other)
            }
            status if !status.is_success() => Err(io::Error::other(format!("the answer was HTTP {status}"))),
            _ => {
                let media_type = text(header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim().to_lowercase();
                let body = Box::new(BufReader::new(Metered(response, Some(Arc::clone(&self.fence)))));
                Ok(Answer::Reply(Reply { media_type, body }))
            }
        }
    }

    fn refuse(&self, refusal: &Refusal, url: &Url) -> io::Error {
        let server = url.origin().ascii_serialization();
        self.fence.stop(GitError::NotAllowed { cause: refusal.to_string(), server })
    }
}

fn new_base(from: &Url, location: &str, tail: &str) -> Result<String, &'static str> {
    let mut to = from.join(location).map_err(|_| "it redirects to something that is not a URL")?;
    if to.scheme() != "https" && to.scheme() != from.scheme() {
        return Err("it redirects away from https");
    }
    let _ = (to.set_username(""), to.set_password(None));
    to.as_str().strip_suffix(tail).map(str::to_owned).ok_or("it redirects to something that is not a repository")
}
