//! Holds connections to a [`Confinement`].

use std::{
    io::{self, Read},
    net::SocketAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::{Confinement, GitError};

pub(super) struct Fence {
    pub confinement: Confinement,
    limit: AtomicU64,
    received: AtomicU64,
    /// gix passes a reader's error on as text alone, so it is kept here.
    breach: OnceLock<GitError>,
}

impl Fence {
    pub fn new(confinement: Confinement) -> Self {
        let limit = AtomicU64::new(confinement.largest_listing);
        Self { confinement, limit, received: AtomicU64::new(0), breach: OnceLock::new() }
    }

    pub fn expect_pack(&self) {
        self.received.store(0, Ordering::Relaxed);
        self.limit.store(self.confinement.largest_pack, Ordering::Relaxed);
    }

    pub fn breach(&self) -> Option<GitError> {
        self.breach.get().cloned()
    }

    /// Ends the operation with `error`.
    pub fn stop(&self, error: GitError) -> io::Error {
        io::Error::other(self.breach.get_or_init(|| error).to_string())
    }

    pub fn names(&self, host: &str, port: u16) -> bool {
        self.confinement.named_hosts.iter().any(|named| named.replace(['[', ']'], "") == format!("{host}:{port}"))
    }

    /// Checks the very addresses that will be connected to.
    pub fn admit(&self, host: &str, addresses: &[SocketAddr]) -> Result<(), GitError> {
        let mut unnamed = addresses.iter().filter(|address| !self.names(host, address.port()));
        match unnamed.find_map(|address| Some((croft_http::non_public(address.ip())?, address.port()))) {
            Some((kind, port)) => Err(GitError::NotAllowed {
                cause: croft_http::Refusal { host: host.to_owned(), kind }.to_string(),
                server: format!("git://{host}:{port}"),
            }),
            None => Ok(()),
        }
    }
}

/// What a server sends, up to the fence's limit.
pub(super) struct Metered<R>(pub R, pub Option<Arc<Fence>>);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        if let Some(fence) = &self.1 {
            let limit = fence.limit.load(Ordering::Relaxed);
            if fence.received.fetch_add(length as u64, Ordering::Relaxed) + length as u64 > limit {
                return Err(fence.stop(GitError::TooLarge(limit)));
            }
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_private_address_among_public_ones_needs_its_host_and_port_named() {
        let fence = Fence::new(Confinement { named_hosts: vec!["git.corp:9418".into()], ..Default::default() });
        let admits = |host, addresses: &[&str]| {
            fence.admit(host, &addresses.iter().map(|address| address.parse().unwrap()).collect::<Vec<_>>()).is_ok()
        };
        assert!(admits("git.example", &["8.8.8.8:9418"]));
        assert!(!admits("git.example", &["8.8.8.8:9418", "10.0.0.1:9418"]));
        assert!(admits("git.corp", &["10.0.0.1:9418"]));
        assert!(!admits("git.corp", &["10.0.0.1:6379"]));
    }
}
