//! One request and its reply.

use std::io::Read;

use croft_http::{Guard, GuardedClient, Refusal, Trust};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use url::Url;

use crate::RegistryError;
use crate::throttle::Cost;

const MAX_REPLY_BYTES: u64 = 8 << 20;

/// An HTTP client that follows no redirect.
#[derive(Clone)]
pub(crate) enum Connection {
    Open(Client),
    Guarded(GuardedClient),
}

impl Connection {
    pub fn new(trust: &Trust, guard: Option<&Guard>) -> Result<Self, RegistryError> {
        if let Some(guard) = guard {
            return Ok(Self::Guarded(GuardedClient::new(trust, guard)));
        }
        let client = croft_http::blocking_client(trust).redirect(Policy::none()).build();
        client.map(Self::Open).map_err(|error| unreachable(&error))
    }

    pub fn request(&self, method: &Method, url: &Url) -> Result<RequestBuilder, RegistryError> {
        match self {
            Self::Open(client) => Ok(client.request(method.clone(), url.clone())),
            Self::Guarded(client) => client.request(method.clone(), url.clone()).map_err(|error| unreachable(&error)),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub cost: Cost,
    /// A body that holds a credential.
    pub form: Option<String>,
    /// Whether the body of a successful reply is left for the caller to read.
    pub is_streamed: bool,
}

impl Request {
    pub fn new(method: Method, url: Url, cost: Cost) -> Self {
        Self { method, url, cost, form: None, is_streamed: false }
    }
}

pub(crate) struct Reply {
    /// Where the reply came from, after redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// In the place of `body`, if the request asked for that.
    pub stream: Option<Response>,
}

impl Reply {
    pub fn read(request: &Request, response: Response) -> Result<Self, RegistryError> {
        let (url, status, headers) = (request.url.clone(), response.status(), response.headers().clone());
        let mut body = Vec::new();
        if request.is_streamed && status.is_success() {
            return Ok(Self { url, status, headers, body, stream: Some(response) });
        }
        let length = response.take(MAX_REPLY_BYTES + 1).read_to_end(&mut body).map_err(|error| unreachable(&error))?;
        if length as u64 > MAX_REPLY_BYTES {
            return Err(RegistryError::Malformed("sent a reply of more than 8 MiB"));
        }
        Ok(Self { url, status, headers, body, stream: None })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub(crate) fn unreachable(error: &(dyn std::error::Error + 'static)) -> RegistryError {
    Refusal::within(error)
        .map_or_else(|| RegistryError::Unreachable(croft_http::cause(error)), RegistryError::NotPublic)
}
