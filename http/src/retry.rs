//! How long a server asks to be left alone.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{HeaderMap, RETRY_AFTER};

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// From `Retry-After`, or else from the end of a GitHub rate limit that is used up. Between a second and a day.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    wait_from(Timestamp::now(), headers)
}

fn wait_from(now: Timestamp, headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let until = |time: Timestamp| Duration::try_from(time.duration_since(now)).unwrap_or_default();
    let wait = match header(RETRY_AFTER.as_str()) {
        Some(value) => match value.parse() {
            Ok(seconds) => Duration::from_secs(seconds),
            Err(_) => until(jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?),
        },
        None if header("x-ratelimit-remaining")? == "0" => {
            until(Timestamp::from_second(header("x-ratelimit-reset")?.parse().ok()?).ok()?)
        }
        None => return None,
    };
    Some(wait.clamp(SHORTEST, LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(headers: &[(&'static str, &str)]) -> Option<u64> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        wait_from("2026-01-01T00:00:00Z".parse().unwrap(), &headers).map(|wait| wait.as_secs())
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_bounded() {
        for (value, expected) in [
            ("7", Some(7)),
            ("0", Some(1)),
            ("18446744073709551615", Some(86_400)),
            ("Thu, 01 Jan 2026 00:02:00 GMT", Some(120)),
            ("Wed, 31 Dec 2025 00:00:00 GMT", Some(1)),
            ("soon", None),
        ] {
            assert_eq!(seconds(&[("retry-after", value)]), expected, "{value}");
        }
    }

    #[test]
    fn githubs_reset_counts_only_when_nothing_remains() {
        for (remaining, expected) in [("0", Some(600)), ("1", None)] {
            let headers = [("x-ratelimit-remaining", remaining), ("x-ratelimit-reset", "1767226200")];
            assert_eq!(seconds(&headers), expected);
        }
    }
}
