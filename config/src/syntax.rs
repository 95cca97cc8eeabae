//! The small languages that values are written in.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::MaxDeletions;

/// A Go duration such as `1h30m` or `1.5s`, if it is above zero and within Go's 292 years.
pub(crate) fn duration(text: &str) -> Option<Duration> {
    croft_syntax::duration::parse(text).filter(|length| (1..i64::MAX as u128).contains(&length.as_nanos()))
}

pub(crate) fn share(text: &str) -> Option<MaxDeletions> {
    match text.strip_suffix('%') {
        Some(percent) => percent.trim_end().parse().ok().filter(|percent| *percent <= 100).map(MaxDeletions::Share),
        None => text.parse().ok().map(MaxDeletions::Count),
    }
}

/// `host:port`, where no host means every IPv4 address.
pub(crate) fn listen_address(text: &str) -> Option<SocketAddr> {
    match text.rsplit_once(':')? {
        ("", port) => Some((Ipv4Addr::UNSPECIFIED, port.parse().ok()?).into()),
        ("localhost", port) => Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into()),
        _ => text.parse().ok(),
    }
}

fn is_dns_word(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

pub(crate) fn is_namespace(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

pub(crate) fn is_object_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

/// The rules of `git check-ref-format --branch`.
pub(crate) fn is_ref_name(text: &str) -> bool {
    !text.starts_with('-')
        && !text.ends_with('.')
        && !text.contains("..")
        && !text.contains("@{")
        && !text.contains(|character: char| character.is_control() || " ~^:?*[\\".contains(character))
        && text.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock"))
}

/// A path inside the repository without `.`, `..` or spare slashes; the root is `""`.
pub(crate) fn repository_path(text: &str) -> Option<String> {
    if text.starts_with('/') || text.contains(char::is_control) {
        return None;
    }
    let mut parts = Vec::new();
    for part in text.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
