//! HTTP to one registry: TLS, the rate limit, `Retry-After` and redirects.

use std::io::Read;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use reqwest::blocking::{Client, Response};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Certificate, Method, StatusCode, Url};

use super::RegistryError;
use crate::reference::{DOCKER_HUB, split_port};
use crate::settings::RegistrySettings;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: u64 = 8 << 20;
const MAX_REDIRECTS: usize = 5;
/// How long one round may wait for a host that is limiting requests. A longer wait is served between rounds.
const PATIENCE: Duration = Duration::from_secs(15);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
const ACCEPTED: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, \
    application/json";

pub(super) struct Reply {
    /// Where the reply came from, after redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub(crate) struct Host {
    name: String,
    settings: RegistrySettings,
    limiter: DefaultDirectRateLimiter,
    not_before: Option<Instant>,
    /// Whether the present spell of 429s is in the log.
    throttling_logged: bool,
    round: Round,
}

/// A client holds a thread and the root certificates, so none is kept between rounds.
#[derive(Default)]
struct Round {
    verifying: Option<Client>,
    trusting: Option<Client>,
    scheme: Option<&'static str>,
    throttled: bool,
    waited: Duration,
    /// Why the host could not be reached: its other repositories need not wait for the same timeout.
    down: Option<RegistryError>,
}

impl Host {
    pub fn new(name: &str, settings: &RegistrySettings) -> Self {
        let period = Duration::try_from_secs_f64(settings.rps.recip().clamp(1e-6, 3600.0)).ok();
        let quota = period.and_then(Quota::with_period).unwrap_or(Quota::per_second(NonZeroU32::MIN));
        let quota = quota.allow_burst(NonZeroU32::new(settings.burst.min(100_000)).unwrap_or(NonZeroU32::MIN));
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            limiter: RateLimiter::direct(quota),
            not_before: None,
            throttling_logged: false,
            round: Round::default(),
        }
    }

    pub(super) fn end_round(&mut self) {
        self.throttling_logged &= std::mem::take(&mut self.round).throttled;
    }

    /// The URL of a path under `/v2/`. An insecure host is tried with TLS first.
    pub(super) fn url(&mut self, path: &str) -> Result<Url, RegistryError> {
        let name = if self.name == DOCKER_HUB { "registry-1.docker.io".to_owned() } else { self.name.clone() };
        let url = |scheme: &str, path: &str| {
            Url::parse(&format!("{scheme}://{name}/v2/{path}"))
                .map_err(|_| RegistryError::Malformed("has no valid URL"))
        };
        let known = self.round.scheme.or((!self.is_insecure(&self.name)).then_some("https"));
        let scheme = match known {
            Some(scheme) => scheme,
            None => self.once(&Method::GET, &url("https", "")?, None).map_or("http", |_| "https"),
        };
        self.round.scheme = Some(scheme);
        url(scheme, path)
    }

    /// Follows redirects. `authorization` goes to the origin of `url` and to no other.
    pub(super) fn send(
        &mut self,
        method: &Method,
        url: &Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<Reply, RegistryError> {
        let mut next = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            if next.scheme() != "https" && !self.is_insecure(&self.name) {
                return Err(RegistryError::Malformed(
                    "points to a URL without TLS, and is not in `images.insecureHosts`",
                ));
            }
            let reply =
                self.send_with_retries(method, &next, authorization.filter(|_| next.origin() == url.origin()))?;
            match reply.header(LOCATION.as_str()).filter(|_| reply.status.is_redirection()) {
                Some(to) => next = next.join(to).map_err(|_| RegistryError::Malformed("redirects to no valid URL"))?,
                None => return Ok(reply),
            }
        }
        Err(RegistryError::Malformed("redirects too often"))
    }

    fn send_with_retries(
        &mut self,
        method: &Method,
        url: &Url,
        auth: Option<&HeaderValue>,
    ) -> Result<Reply, RegistryError> {
        loop {
            if let Some(wait) = self.not_before.and_then(|time| time.checked_duration_since(Instant::now())) {
                self.round.throttled = true;
                if self.round.waited + wait > PATIENCE {
                    return Err(RegistryError::Throttled);
                }
                self.round.waited += wait;
                std::thread::sleep(wait);
            }
            if let Some(error) = &self.round.down {
                return Err(error.clone());
            }
            let own = url.authority() == self.name;
            let response =
                self.once(method, url, auth).inspect_err(|error| self.round.down = own.then(|| error.clone()))?;
            let reply = read(url, response)?;
            let asked = reply.header(RETRY_AFTER.as_str()).and_then(|value| retry_after(value, Timestamp::now()));
            let wait = match (reply.status, asked) {
                (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE, Some(wait)) => wait,
                (StatusCode::TOO_MANY_REQUESTS, None) => Duration::from_secs(60),
                _ => return Ok(reply),
            };
            if !std::mem::replace(&mut self.throttling_logged, true) {
                tracing::warn!(registry = self.name, seconds = wait.as_secs(), "rate limited: obeying Retry-After");
            }
            self.not_before = Some(Instant::now() + wait);
        }
    }

    fn once(&mut self, method: &Method, url: &Url, auth: Option<&HeaderValue>) -> Result<Response, RegistryError> {
        while let Err(denied) = self.limiter.check() {
            std::thread::sleep(denied.wait_time_from(self.limiter.clock().now()));
        }
        // Set on the request, the timeout covers the whole body and not each read.
        let mut request =
            self.client(url)?.request(method.clone(), url.clone()).header(ACCEPT, ACCEPTED).timeout(TIMEOUT);
        if let Some(value) = auth {
            request = request.header(AUTHORIZATION, value);
        }
        let response = request.send().map_err(|error| unreachable(&error.without_url()))?;
        if self.settings.trace {
            // A query may hold a signed token.
            let (host, path, status) = (url.host_str(), url.path(), response.status().as_u16());
            tracing::info!(%method, host, path, status, "registry request");
        }
        Ok(response)
    }

    fn client(&mut self, url: &Url) -> Result<Client, RegistryError> {
        let host = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(443));
        let trusting = url.scheme() == "http" || self.is_insecure(&host);
        let slot = if trusting { &mut self.round.trusting } else { &mut self.round.verifying };
        if let Some(client) = slot {
            return Ok(client.clone());
        }
        // An error means that the program has installed a provider already.
        #[expect(deprecated, reason = "ring is the one provider that the program is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let roots = match self.settings.ca.as_deref().filter(|_| !trusting) {
            Some(pem) => Certificate::from_pem_bundle(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(pem))
                .ok()
                .filter(|roots| !roots.is_empty())
                .ok_or(RegistryError::BadCa)?,
            None => Vec::new(),
        };
        let client = Client::builder()
            .user_agent(concat!("croft/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(TIMEOUT / 3)
            .tls_certs_merge(roots)
            .tls_danger_accept_invalid_certs(trusting)
            .build()
            .map_err(|error| unreachable(&error))?;
        Ok(slot.insert(client).clone())
    }

    fn is_insecure(&self, host: &str) -> bool {
        let names = [host, split_port(host).0];
        self.settings.insecure_hosts.iter().any(|listed| names.iter().any(|name| listed.eq_ignore_ascii_case(name)))
    }
}

fn read(url: &Url, response: Response) -> Result<Reply, RegistryError> {
    let (status, headers) = (response.status(), response.headers().clone());
    let mut body = Vec::new();
    let length = response.take(MAX_REPLY_BYTES + 1).read_to_end(&mut body).map_err(|error| unreachable(&error))?;
    if length as u64 > MAX_REPLY_BYTES {
        return Err(RegistryError::Malformed("sent a reply of more than 8 MiB"));
    }
    Ok(Reply { url: url.clone(), status, headers, body })
}

/// The innermost error is the one that says what happened.
fn unreachable(error: &(dyn std::error::Error + 'static)) -> RegistryError {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    RegistryError::Unreachable(cause.to_string())
}

/// Seconds or an HTTP date.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    let wait = match value.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
            Duration::try_from(time.duration_since(now)).unwrap_or_default()
        }
    };
    Some(wait.clamp(Duration::from_secs(1), MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_bounded() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        for (value, seconds) in [
            ("7", Some(7)),
            ("0", Some(1)),
            ("18446744073709551615", Some(86_400)),
            ("Thu, 01 Jan 2026 00:02:00 GMT", Some(120)),
            ("Wed, 31 Dec 2025 00:00:00 GMT", Some(1)),
            ("soon", None),
        ] {
            assert_eq!(retry_after(value, now), seconds.map(Duration::from_secs), "{value}");
        }
    }

    #[test]
    fn docker_hub_has_its_own_api_host() {
        let url = Host::new(DOCKER_HUB, &RegistrySettings::default()).url("library/nginx/tags/list").unwrap();
        assert_eq!(url.as_str(), "https://registry-1.docker.io/v2/library/nginx/tags/list");
    }
}
