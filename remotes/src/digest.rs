//! SHA-256 digests, written `sha256:HEX`.

use std::io::{self, Write};

use ring::digest::{Context, SHA256};

pub(crate) const PREFIX: &str = "sha256:";

pub(crate) fn of(bytes: &[u8]) -> String {
    let mut hasher = Hasher::default();
    hasher.0.update(bytes);
    hasher.finish()
}

/// The usual form of a digest that may lack its prefix or be in upper case.
pub(crate) fn parse(text: &str) -> Option<String> {
    let hex = text.strip_prefix(PREFIX).unwrap_or(text);
    (hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| format!("{PREFIX}{}", hex.to_lowercase()))
}

pub(crate) struct Hasher(Context);

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    pub fn finish(self) -> String {
        self.0.finish().as_ref().iter().fold(PREFIX.to_owned(), |text, byte| format!("{text}{byte:02x}"))
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
