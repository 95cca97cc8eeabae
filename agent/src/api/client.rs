//! The one way to the API server: a rate limit, deadlines, retries and the fence.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{ApiError, ConnectError, Fence, Request, Status, Target};

const PAGE_SIZE: &str = "500";
const THROTTLED_RETRIES: u32 = 8;
const OUTAGE_RETRIES: u32 = 2;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// The settings under `api`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub qps: u32,
    pub timeout: Duration,
    pub watch_timeout: Duration,
}

impl Limits {
    pub fn of(settings: &croft_config::Settings) -> Self {
        let api = &settings.api;
        Self { qps: api.qps, timeout: api.timeout, watch_timeout: api.watch_timeout }
    }
}

/// Told the verb of each request and its HTTP status, if it got one.
type Observer = Box<dyn Fn(&'static str, Option<u16>) + Send + Sync>;

/// A client for the API server. Clones share one limit and one fence.
#[derive(Clone)]
pub struct Api(Arc<Shared>);

struct Shared {
    target: Target,
    fence: Fence,
    observer: OnceLock<Observer>,
    link: Mutex<Link>,
}

struct Link {
    client: kube::Client,
    connected_at: Instant,
    limits: Limits,
    limiter: Arc<DefaultDirectRateLimiter>,
    /// `Retry-After` holds back every request, not only the one that was turned away.
    quiet_until: Instant,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    /// Parsed one at a time, so that a page never takes more memory than its text.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    r#continue: String,
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, ApiError> {
    serde_json::from_slice(json).map_err(|error| ApiError::decode(&error))
}

fn limiter(qps: u32) -> Arc<DefaultDirectRateLimiter> {
    Arc::new(RateLimiter::direct(Quota::per_second(NonZeroU32::new(qps).unwrap_or(NonZeroU32::MIN))))
}

impl Api {
    /// Reads the kubeconfig or the pod's account. Sends no request.
    pub async fn connect(target: &Target, limits: Limits) -> Result<Self, ConnectError> {
        let (client, now) = (target.client().await?, Instant::now());
        let link = Link { client, connected_at: now, limits, limiter: limiter(limits.qps), quiet_until: now };
        let (target, link) = (target.clone(), Mutex::new(link));
        Ok(Self(Arc::new(Shared { target, fence: Fence::default(), observer: OnceLock::new(), link })))
    }

    pub fn fence(&self) -> &Fence {
        &self.0.fence
    }

    /// Sets who is told of each request. Only the first call counts.
    pub fn observe(&self, observer: impl Fn(&'static str, Option<u16>) + Send + Sync + 'static) {
        let _ = self.0.observer.set(Box::new(observer));
    }

    pub fn limits(&self) -> Limits {
        self.link().limits
    }

    pub fn set_limits(&self, limits: Limits) {
        let mut link = self.link();
        if link.limits != limits {
            (link.limits, link.limiter) = (limits, limiter(limits.qps));
        }
    }

    /// Sends a request and reads its answer.
    pub async fn send<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ApiError> {
        parse(&self.call(request).await?)
    }

    /// As [`send`](Self::send), with `None` for 404.
    pub async fn find<T: DeserializeOwned>(&self, request: &Request) -> Result<Option<T>, ApiError> {
        match self.send(request).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Lists in pages, holding on to only what `keep` returns. Gives the whole list and its version, or an error.
    pub async fn list<T: DeserializeOwned, U>(
        &self,
        request: &Request,
        mut keep: impl FnMut(T) -> Option<U>,
    ) -> Result<(Vec<U>, String), ApiError> {
        let first = request.clone().query("limit", PAGE_SIZE);
        let (mut kept, mut next, mut restarts) = (Vec::new(), first.clone(), 0);
        loop {
            let body = match self.call(&next).await {
                Err(error) if error.code() == Some(410) && restarts < OUTAGE_RETRIES => {
                    (kept, next, restarts) = (Vec::new(), first.clone(), restarts + 1);
                    continue;
                }
                other => other?,
            };
            let page: Page = parse(&body)?;
            for item in page.items.into_iter().flatten() {
                kept.extend(keep(parse(item.get().as_bytes())?));
            }
            if page.metadata.r#continue.is_empty() {
                return Ok((kept, page.metadata.resource_version));
            }
            next = first.clone().query("continue", &page.metadata.r#continue);
        }
    }

    /// Sends a request, again after a passing fault, and gives the answer's bytes.
    pub async fn call(&self, request: &Request) -> Result<Bytes, ApiError> {
        let mut retries = 0;
        loop {
            let error = match self.call_once(request).await {
                Ok(body) => return Ok(body),
                Err(error) => error,
            };
            let allowed = match (&error, error.code()) {
                (_, Some(429)) => THROTTLED_RETRIES,
                (ApiError::Transport(_), _) | (_, Some(401 | 502..=504)) => OUTAGE_RETRIES,
                // For a write, 500 is mostly a webhook that is down, and slow to say so.
                (_, Some(500)) if request.is_read() => OUTAGE_RETRIES,
                _ => 0,
            };
            if retries >= allowed {
                return Err(error);
            }
            sleep(Duration::from_millis(50 << retries.min(5))).await;
            retries += 1;
        }
    }

    async fn call_once(&self, request: &Request) -> Result<Bytes, ApiError> {
        let body = self.open(request).await?;
        self.within_deadline(body.collect_bytes()).await?.map_err(|error| ApiError::transport(&error))
    }

    /// Sends a request once, and gives the body of a successful answer unread.
    pub(super) async fn open(&self, request: &Request) -> Result<Body, ApiError> {
        let client = self.wait_for_turn().await;
        if request.fenced && !self.0.fence.is_open() {
            return Err(ApiError::Fenced);
        }
        let sent = request.to_http().map_err(|error| ApiError::transport(&error))?;
        let answer = self.within_deadline(client.send(sent)).await;
        let answer = answer.and_then(|answer| answer.map_err(|error| ApiError::transport(&error)));
        if let Some(observer) = self.0.observer.get() {
            observer(request.verb, answer.as_ref().ok().map(|answer| answer.status().as_u16()));
        }
        let (head, body) = answer?.into_parts();
        request.warnings.iter().for_each(|sink| sink.fill(&head.headers));
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head.headers.get(http::header::RETRY_AFTER).and_then(|s| s.to_str().ok()?.parse().ok());
        if let Some(seconds) = retry_after {
            self.link().quiet_until = Instant::now() + Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER);
        }
        if head.status == http::StatusCode::UNAUTHORIZED {
            self.reconnect().await;
        }
        let text = self.within_deadline(body.collect_bytes()).await?.unwrap_or_default();
        Err(ApiError::Status(Box::new(Status::parse(head.status.as_u16(), &text))))
    }

    async fn wait_for_turn(&self) -> kube::Client {
        let limiter = self.link().limiter.clone();
        limiter.until_ready().await;
        let quiet_until = self.link().quiet_until;
        if quiet_until > Instant::now() {
            sleep_until(quiet_until).await;
        }
        self.link().client.clone()
    }

    async fn within_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        let limit = self.limits().timeout;
        match timeout(limit, work).await {
            Ok(done) => Ok(done),
            Err(_) => {
                self.reconnect().await;
                Err(ApiError::Timeout(limit))
            }
        }
    }

    /// Reads the credentials again and drops pooled connections: when one has gone silent, the others may have too.
    pub(super) async fn reconnect(&self) {
        if self.link().connected_at.elapsed() < Duration::from_secs(1) {
            return;
        }
        if let Ok(client) = self.0.target.client().await {
            let mut link = self.link();
            (link.client, link.connected_at) = (client, Instant::now());
        }
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        self.0.link.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
