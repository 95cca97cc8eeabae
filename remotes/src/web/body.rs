//! A reply's content, held to a size and a time.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use croft_manifests::RemoteError;
use flate2::read::MultiGzDecoder;

use super::{Source, shown};
use crate::failure::{too_large, unavailable};

/// Each error of reading it holds a [`RemoteError`]: see [`failure_of`].
pub(crate) struct Body {
    reader: Box<dyn Read>,
    name: String,
    limit: u64,
    received: u64,
    timeout: Duration,
    /// The caller's work between two reads counts too: a reply can be made slow to parse.
    start: Instant,
}

impl Body {
    pub(super) fn new(reader: impl Read + 'static, source: &Source, timeout: Duration) -> Self {
        let (name, limit) = (shown(&source.url), source.limit);
        Self { reader: Box::new(reader), name, limit, received: 0, timeout, start: Instant::now() }
    }

    /// The timeout has been running since `start`.
    pub(super) fn since(self, start: Instant) -> Self {
        Self { start, ..self }
    }

    /// The limits hold on both sides of the decoder, which could read for ever without giving a byte.
    pub(super) fn gunzipped(self, source: &Source) -> Self {
        Self::new(MultiGzDecoder::new(self), source, Duration::MAX)
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.reader.read(buffer);
        self.received += *result.as_ref().unwrap_or(&0) as u64;
        Err(io::Error::other(match result {
            Err(error) if error.get_ref().is_some_and(|inner| inner.is::<RemoteError>()) => return Err(error),
            _ if self.received > self.limit => too_large(&self.name, self.limit),
            _ if self.start.elapsed() >= self.timeout => too_slow(&self.name, self.timeout),
            Ok(length) => return Ok(length),
            Err(error) => unavailable(
                format!(
                    "the download of {} broke off after {} bytes: {}",
                    self.name,
                    self.received,
                    croft_http::cause(&error)
                ),
                "check the server and the network",
            ),
        }))
    }
}

pub(super) fn too_slow(name: &str, timeout: Duration) -> RemoteError {
    unavailable(
        format!("{name} did not arrive within {timeout:?}"),
        "check the server and the network, or raise git.timeout",
    )
}

pub(crate) fn failure_of(error: io::Error) -> RemoteError {
    error.downcast().unwrap_or_else(|error| unavailable(error, "check the server and the network"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allow::AllowList;
    use crate::location::Location;
    use crate::policy::Allowed;

    #[test]
    fn a_reply_that_is_always_ready_ends_at_the_timeout_however_slowly_it_is_parsed() {
        let url = Location::parse("https://charts.example/index.yaml").unwrap();
        let route = AllowList::new(&[Allowed { url: "*".into(), ..Allowed::default() }]).route(&url, &url).unwrap();
        let timeout = Duration::from_millis(200);
        let mut body = Body::new(io::repeat(b'#'), &Source::new(&route, &url, u64::MAX).unwrap(), timeout);
        std::thread::sleep(timeout);
        assert!(failure_of(body.read(&mut [0]).unwrap_err()).message.contains("did not arrive within 200ms"));
    }
}
