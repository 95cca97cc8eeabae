//! The keys and passwords of a git Secret.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use crate::text;

/// What proves who the client and the server are. The default is none.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    pub(crate) identity: Option<String>,
    pub(crate) known_hosts: String,
    #[serde(default)]
    pub(crate) allows_ssh_rsa: bool,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<String>,
    pub(crate) bearer_token: Option<String>,
    pub(crate) ca: Option<Vec<u8>>,
}

impl Credentials {
    /// Reads a Secret's data: the ssh key under `identity_key`, `known_hosts`, `username`, `password`, `bearerToken`
    /// and `ca.crt`. Line ends and byte order marks do not matter, and an empty value counts as missing.
    pub fn from_secret(data: &BTreeMap<String, Vec<u8>>, identity_key: &str) -> Self {
        let file = |key: &str| data.get(key).map(|value| text::lines(value)).filter(|value| !value.is_empty());
        // Spaces may be part of a password; a final line break comes from `echo` or an editor.
        let word = |key: &str| {
            data.get(key)
                .map(|value| text::decode(value).trim_end_matches(['\r', '\n']).to_owned())
                .filter(|value| !value.is_empty())
        };
        // It may be binary, so it is kept as it is.
        let certificates = |key: &str| file(key).and(data.get(key)).cloned();
        Self {
            identity: file(identity_key),
            known_hosts: file("known_hosts").unwrap_or_default(),
            allows_ssh_rsa: false,
            username: word("username"),
            password: word("password"),
            bearer_token: word("bearerToken").map(|token| token.trim().to_owned()),
            ca: certificates("ca.crt").or_else(|| certificates("caFile")),
        }
    }

    /// Trusts these ssh host keys too.
    #[must_use]
    pub fn with_known_hosts(mut self, known_hosts: &str) -> Self {
        self.known_hosts.push_str(&text::lines(known_hosts.as_bytes()));
        self
    }

    /// With the ssh key, also allows `ssh-rsa`, which signs with SHA-1, if the server has nothing better.
    #[must_use]
    pub fn with_ssh_rsa(mut self) -> Self {
        self.allows_ssh_rsa = true;
        self
    }

    /// Whether this is the password.
    pub fn has_password(&self, password: &str) -> bool {
        self.password.as_deref() == Some(password)
    }

    /// The value of an `Authorization` header for the token or the password, if there is one.
    pub fn authorization(&self) -> Option<String> {
        let pair = |password| format!("{}:{password}", self.username.as_deref().unwrap_or("git"));
        let basic = || self.password.as_ref().map(|password| format!("Basic {}", STANDARD.encode(pair(password))));
        self.bearer_token.as_ref().map(|token| format!("Bearer {token}")).or_else(basic)
    }

    /// The certificates to trust besides the system's, as they were saved.
    pub fn ca(&self) -> Option<&[u8]> {
        self.ca.as_deref()
    }

    /// Whether there is an ssh key.
    pub fn has_identity(&self) -> bool {
        self.identity.is_some()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
