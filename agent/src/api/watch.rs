//! A watch that reconnects by itself, and ends when events may have been missed.

use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::parse;
use super::{Api, ApiError, Request, Resource, Status};
use crate::model::key::Key;

/// How long after the server should have closed a watch it counts as silent.
const GRACE: Duration = Duration::from_secs(5);
/// Keeps a server that ends each watch at once from causing a busy loop.
const SHORTEST_ROUND: Duration = Duration::from_secs(1);

/// What happened to a watched object.
#[derive(Debug)]
pub enum Seen<T> {
    Present(T),
    /// Deleted, or no longer matching the selector.
    Gone(T),
}

impl<T> Seen<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Seen<U> {
        match self {
            Self::Present(object) => Seen::Present(convert(object)),
            Self::Gone(object) => Seen::Gone(convert(object)),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Api {
    /// Follows a [`Request::watch`] from `version`. It returns only with the error after which a new list is needed.
    pub async fn watch<T: DeserializeOwned>(
        &self,
        request: &Request,
        mut version: String,
        mut on_event: impl FnMut(Seen<T>),
    ) -> ApiError {
        let mut on_object = |gone: bool, json: &[u8]| {
            on_event(if gone { Seen::Gone(parse(json)?) } else { Seen::Present(parse(json)?) });
            Ok(())
        };
        loop {
            let earliest_end = Instant::now() + SHORTEST_ROUND;
            let round = self.watch_round(request, &mut version, &mut on_object).await;
            sleep_until(earliest_end).await;
            if let Err(error) = round {
                return error;
            }
        }
    }

    /// Tells one object's version now and after each change, or `None` while it does not exist.
    pub async fn watch_one(
        &self,
        resource: &Resource,
        key: &Key,
        mut on_version: impl FnMut(Option<String>),
    ) -> ApiError {
        let path = resource.path_in(key.namespace());
        let narrow = |request: Request| request.named(&key.name).metadata_only();
        // The object's own version may be too old to watch from, and a watch with none needs a recent etcd.
        let listed =
            self.list(&narrow(Request::list(&path)), |object: Versioned| Some(object.metadata.resource_version)).await;
        let (mut found, version) = match listed {
            Ok(listed) => listed,
            Err(error) => {
                tokio::time::sleep(SHORTEST_ROUND).await;
                return error;
            }
        };
        on_version(found.pop());
        let on_event = |seen: Seen<Versioned>| match seen {
            Seen::Present(object) => on_version(Some(object.metadata.resource_version)),
            Seen::Gone(_) => on_version(None),
        };
        self.watch(&narrow(Request::watch(&path)), version, on_event).await
    }

    async fn watch_round(
        &self,
        request: &Request,
        version: &mut String,
        on_object: &mut impl FnMut(bool, &[u8]) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let longest = self.limits().watch_timeout.as_secs().max(1);
        let seconds = fastrand::u64(longest - longest / 5..=longest);
        let request = request.clone().query("resourceVersion", version).query("timeoutSeconds", &seconds.to_string());
        let mut body = self.open(&request).await?;
        let limit = Duration::from_secs(seconds) + GRACE;
        let (deadline, mut pending) = (Instant::now() + limit, Vec::new());
        loop {
            let Ok(frame) = timeout_at(deadline, body.frame()).await else {
                self.reconnect().await;
                return Err(ApiError::Timeout(limit));
            };
            let Some(frame) = frame else { return Ok(()) };
            let Ok(data) = frame.map_err(|error| ApiError::transport(&error))?.into_data() else { continue };
            for piece in data.split_inclusive(|&byte| byte == b'\n') {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n")
                    && let Some((gone, object)) = read_event(&std::mem::take(&mut pending), version)?
                {
                    on_object(gone, object)?;
                }
            }
        }
    }
}

/// Moves `version` past the event, and gives its object unless it is a bookmark.
fn read_event<'a>(line: &'a [u8], version: &mut String) -> Result<Option<(bool, &'a [u8])>, ApiError> {
    let event: Event = parse(line)?;
    let object = event.object.get().as_bytes();
    if matches!(event.r#type, EventType::Error) {
        return Err(ApiError::Status(Box::new(parse::<Status>(object)?)));
    }
    *version = parse::<Versioned>(object)?.metadata.resource_version;
    Ok(match event.r#type {
        EventType::Bookmark => None,
        kind => Some((matches!(kind, EventType::Deleted), object)),
    })
}
