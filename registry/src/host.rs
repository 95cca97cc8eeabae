//! HTTP to one registry: TLS, the rate limit and redirects.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use croft_http::{Guard, TIMEOUT, Trust};
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use reqwest::blocking::Response;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Method, StatusCode};
use url::{Origin, Url};

use crate::RegistryError;
use crate::exchange::{Connection, Reply, Request, unreachable};
use crate::reference::{DOCKER_HUB, canonical_host, split_port};
use crate::throttle::{Cost, Throttle};

pub(crate) const MAX_REDIRECTS: usize = 5;
/// After a 429 that names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
const ACCEPTED: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, \
    application/json";

/// The `Authorization` header for each origin. None goes to another.
pub(crate) type Authorizations = HashMap<Origin, HeaderValue>;

/// How registries are reached.
#[derive(Debug, Clone)]
pub struct HostSettings {
    /// Hosts, with or without a port, whose certificates are not checked and which may speak plain HTTP.
    pub insecure_hosts: Vec<String>,
    /// PEM certificates that are trusted besides the system's.
    pub ca: Option<Vec<u8>>,
    /// Requests a second.
    pub rps: f64,
    pub burst: u32,
    /// Log each request.
    pub trace: bool,
    /// Without one, any address is contacted.
    pub guard: Option<Guard>,
}

impl Default for HostSettings {
    fn default() -> Self {
        Self { insecure_hosts: Vec::new(), ca: None, rps: 200.0, burst: 125, trace: false, guard: None }
    }
}

pub(crate) struct Host {
    name: String,
    settings: HostSettings,
    limiter: DefaultDirectRateLimiter,
    pub(crate) throttle: Throttle,
    /// No request is begun after this.
    pub(crate) deadline: Option<Instant>,
    round: Round,
}

/// A client holds a thread and the root certificates, so none is kept between rounds.
#[derive(Default)]
struct Round {
    verifying: Option<Connection>,
    trusting: Option<Connection>,
    scheme: Option<&'static str>,
    /// Why the host could not be reached: its other repositories need not wait for the same timeout.
    down: Option<RegistryError>,
}

impl Host {
    pub fn new(name: &str, settings: &HostSettings) -> Self {
        let period = Duration::try_from_secs_f64(settings.rps.recip().clamp(1e-6, 3600.0)).ok();
        let quota = period.and_then(Quota::with_period).unwrap_or(Quota::per_second(NonZeroU32::MIN));
        let quota = quota.allow_burst(NonZeroU32::new(settings.burst.min(100_000)).unwrap_or(NonZeroU32::MIN));
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            limiter: RateLimiter::direct(quota),
            throttle: Throttle::default(),
            deadline: None,
            round: Round::default(),
        }
    }

    pub(crate) fn end_round(&mut self) {
        self.throttle.end_round();
        self.round = Round::default();
    }

    /// The URL of a path under `/v2/`. An insecure host is tried with TLS first.
    pub(crate) fn url(&mut self, path: &str) -> Result<Url, RegistryError> {
        let known = self.round.scheme.or((!self.is_insecure(&self.name)).then_some("https"));
        let scheme = match known {
            Some(scheme) => scheme,
            None => {
                let url = self.url_with("https", "")?;
                let probe = Request::new(Method::GET, url, Cost::Listing);
                self.once(&probe, None).map_or("http", |_| "https")
            }
        };
        self.round.scheme = Some(scheme);
        self.url_with(scheme, path)
    }

    fn url_with(&self, scheme: &str, path: &str) -> Result<Url, RegistryError> {
        let name = if self.name == DOCKER_HUB { "registry-1.docker.io" } else { &self.name };
        Url::parse(&format!("{scheme}://{name}/v2/{path}")).map_err(|_| RegistryError::Malformed("has no valid URL"))
    }

    /// Follows redirects.
    pub(crate) fn send(&mut self, request: &Request, authorizations: &Authorizations) -> Result<Reply, RegistryError> {
        let mut next = request.clone();
        for _ in 0..=MAX_REDIRECTS {
            if next.url.scheme() != "https" && !self.is_insecure(&self.name) {
                return Err(RegistryError::Malformed(
                    "points to a URL without TLS, and is not in `images.insecureHosts`",
                ));
            }
            if next.form.is_some() && next.url.origin() != request.url.origin() {
                return Err(RegistryError::Malformed("has a token service that redirects a login to another host"));
            }
            let reply = self.send_with_retries(&next, authorizations.get(&next.url.origin()))?;
            let Some(to) = reply.header(LOCATION.as_str()).filter(|_| reply.status.is_redirection()) else {
                return Ok(reply);
            };
            next.url = next.url.join(to).map_err(|_| RegistryError::Malformed("redirects to no valid URL"))?;
        }
        Err(RegistryError::Malformed("redirects too often"))
    }

    fn send_with_retries(&mut self, request: &Request, auth: Option<&HeaderValue>) -> Result<Reply, RegistryError> {
        loop {
            self.throttle.wait(request.cost)?;
            if let Some(error) = &self.round.down {
                return Err(error.clone());
            }
            let own = self.is_own(&request.url);
            let response =
                self.once(request, auth).inspect_err(|error| self.round.down = own.then(|| error.clone()))?;
            let reply = Reply::read(request, response)?;
            let is_busy = reply.status == StatusCode::SERVICE_UNAVAILABLE && reply.headers.contains_key(RETRY_AFTER);
            if reply.status != StatusCode::TOO_MANY_REQUESTS && !is_busy {
                return Ok(reply);
            }
            let wait = croft_http::retry_after(&reply.headers).unwrap_or(DEFAULT_WAIT);
            self.throttle.stop(&self.name, request.cost, wait);
        }
    }

    fn once(&mut self, request: &Request, auth: Option<&HeaderValue>) -> Result<Response, RegistryError> {
        let Request { method, url, form, is_streamed, .. } = request;
        while let Err(denied) = self.limiter.check() {
            std::thread::sleep(denied.wait_time_from(self.limiter.clock().now()));
        }
        let left = self.deadline.map_or(TIMEOUT, |deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            return Err(RegistryError::Unreachable("it took too long".to_owned()));
        }
        let mut request = self.connection(url)?.request(method, url)?.header(ACCEPT, ACCEPTED);
        // Set on the request, the timeout covers the whole body. Otherwise it covers each read.
        if !is_streamed || left <= TIMEOUT {
            request = request.timeout(left.min(TIMEOUT));
        }
        if let Some(value) = auth {
            request = request.header(AUTHORIZATION, value);
        }
        if let Some(form) = form {
            request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.clone());
        }
        let response = request.send().map_err(|error| unreachable(&error.without_url()))?;
        if self.settings.trace {
            // A query may hold a signed token.
            let (host, path, status) = (url.host_str(), url.path(), response.status().as_u16());
            tracing::info!(%method, host, path, status, "registry request");
        }
        Ok(response)
    }

    fn connection(&mut self, url: &Url) -> Result<Connection, RegistryError> {
        let host = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(443));
        let trusting = url.scheme() == "http" || self.is_insecure(&host);
        let slot = if trusting { &mut self.round.trusting } else { &mut self.round.verifying };
        if let Some(connection) = slot {
            return Ok(connection.clone());
        }
        let ca = self.settings.ca.as_deref().unwrap_or_default();
        let trust = if trusting { Trust::anyone() } else { Trust::system_and(ca).map_err(|_| RegistryError::BadCa)? };
        Ok(slot.insert(Connection::new(&trust, self.settings.guard.as_ref())?).clone())
    }

    fn is_own(&self, url: &Url) -> bool {
        self.url_with(url.scheme(), "").is_ok_and(|own| own.origin() == url.origin())
    }

    fn is_insecure(&self, host: &str) -> bool {
        let names = [host, split_port(host).0].map(canonical_host);
        self.settings.insecure_hosts.iter().any(|listed| names.contains(&canonical_host(listed)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_knows_its_own_urls_under_each_of_its_names() {
        for name in [DOCKER_HUB, "reg.example:443", "reg.example:5000"] {
            let mut host = Host::new(name, &HostSettings::default());
            let url = host.url("app/tags/list").unwrap();
            assert!(host.is_own(&url), "{name}");
            assert!(!host.is_own(&"https://reg.example:5001/token".parse().unwrap()), "{name}");
        }
    }

    #[test]
    fn docker_hub_is_insecure_under_each_of_its_names_or_none() {
        for listed in ["docker.io", DOCKER_HUB, "registry-1.docker.io"] {
            let settings = HostSettings { insecure_hosts: vec![listed.into()], ..Default::default() };
            let host = Host::new(DOCKER_HUB, &settings);
            let verdicts =
                [DOCKER_HUB, "registry-1.docker.io:443", "auth.docker.io:443"].map(|it| host.is_insecure(it));
            assert_eq!(verdicts, [true, true, false], "{listed}");
        }
    }

    #[test]
    fn docker_hub_has_its_own_api_host() {
        let url = Host::new(DOCKER_HUB, &HostSettings::default()).url("library/nginx/tags/list").unwrap();
        assert_eq!(url.as_str(), "https://registry-1.docker.io/v2/library/nginx/tags/list");
    }
}
