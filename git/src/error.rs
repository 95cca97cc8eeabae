//! Why git could not be read or written.

use std::{fmt::Display, io, path::Path, time::Duration};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// Why an operation failed. The text never holds a credential or the remote's URL.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum GitError {
    /// The URL cannot be used.
    #[error("git.url {0}")]
    Url(String),
    /// A name or id is not one that git allows.
    #[error("{0}")]
    Invalid(String),
    /// The branch, tag or commit is not there.
    #[error("the remote has no {0}")]
    NotFound(String),
    /// The server answers, and has no repository at the URL's path, or shows none to these credentials.
    #[error("there is no repository at that path: {0}")]
    NoRepository(String),
    /// The server could not be reached, or the conversation broke off.
    #[error("cannot talk to the git server: {0}")]
    Transfer(String),
    /// The server wants other credentials.
    #[error("the git server refused access: {0}")]
    Denied(String),
    /// The ssh server's key is not a known one.
    #[error("the ssh server's host key is not trusted: {0}")]
    HostKey(String),
    /// The ssh server and ssh have no algorithm in common.
    #[error("the ssh server offers only algorithms that are switched off: {0}")]
    SshAlgorithms(String),
    /// The https server's certificate is not trusted.
    #[error("the git server's certificate is not trusted: {0}")]
    Certificate(String),
    /// A value in the Secret cannot be used.
    #[error("the git credentials cannot be used: {0}")]
    Credentials(String),
    /// The server lacks something that is needed.
    #[error("the git server is not supported: {0}")]
    Unsupported(String),
    /// The deadline passed.
    #[error("git did not finish within {0:?}")]
    Timeout(Duration),
    /// [`cancel_all`](crate::cancel_all) ended the operation.
    #[error("the git operation was cancelled")]
    Cancelled,
    /// The cache cannot be written.
    #[error("cannot write the git cache: {0}")]
    Storage(String),
    /// The cache's disk has no room, even without the packs that could go.
    #[error("the disk of the git cache is full: {0}")]
    DiskFull(String),
    /// The cache cannot be read.
    #[error("the git cache is damaged: {0}")]
    Damaged(String),
    /// A program is missing or failed.
    #[error("{0}")]
    Program(String),
    /// The child process ended with no answer.
    #[error("the git process ended unexpectedly ({0})")]
    Crashed(String),
    /// The [`Confinement`](crate::Confinement) does not allow the address, so it was not connected to.
    #[error("{cause}")]
    NotAllowed {
        /// What kind of address it is.
        cause: String,
        /// Its scheme, host and port, as a URL.
        server: String,
    },
    /// The server sent more than the confinement allows, in bytes.
    #[error("the git server sent more than {} MiB", .0 >> 20)]
    TooLarge(u64),
}

impl GitError {
    /// What a person can do about it.
    pub fn remedy(&self) -> &str {
        match self {
            Self::Url(_) => "use https://, http://, ssh://, user@host:path, git://, file:// or a path",
            Self::Invalid(_) => "correct the value",
            Self::NotFound(_) => "check git.branch, git.tag or git.commit, and that it has been pushed",
            Self::NoRepository(_) => {
                "check the path in git.url; a private repository also needs credentials that may read it"
            }
            Self::Transfer(_) => "check git.url, the network and the server",
            Self::Denied(_) => "check git.url, and that the key or token has access to the repository",
            Self::HostKey(_) => {
                "compare the fingerprint with the one that the server's owner publishes; if they are equal, \
                 add the key (from ssh-keyscan) to known_hosts in the Secret that git.secretName names"
            }
            Self::SshAlgorithms(_) => {
                "have the server's owner turn on current ones, or use an https URL; with a deploy key, \
                 compat: flux-v1 also allows ssh-rsa"
            }
            Self::Certificate(_) => {
                "check the host name, or add the server's CA to the Secret that git.secretName names, as ca.crt"
            }
            Self::Credentials(_) => "correct the Secret that git.secretName names",
            Self::Unsupported(_) => "use a SHA-1 repository on a server that speaks git's smart protocol",
            Self::Timeout(_) => "check the server and the network, or raise git.timeout",
            Self::Cancelled => "run it again",
            Self::Storage(_) => "free some space, or set cacheDir to a folder that can be written",
            Self::DiskFull(_) => {
                "free some space there, enlarge the volume, or set cacheDir to a folder with more room"
            }
            Self::Damaged(_) => "none is needed: the next fetch rebuilds the cache",
            Self::Program(_) => "check that the program is installed and on PATH, and that TMPDIR can be written",
            Self::Crashed(_) => "if it was killed, raise the memory limit",
            Self::NotAllowed { .. } => "name the server in remotes",
            Self::TooLarge(_) => "use a smaller repository",
        }
    }

    pub(crate) fn storage(path: &Path, cause: impl Display) -> Self {
        // gix passes the system's error on as text alone.
        let cause = cause.to_string();
        let of_full_disk = [Errno::NOSPC, Errno::DQUOT].map(|errno| io::Error::from(errno).to_string());
        match of_full_disk.iter().find(|text| cause.contains(*text)) {
            Some(text) => Self::DiskFull(format!("{}: {text}", path.display())),
            None => Self::Storage(format!("{}: {cause}", path.display())),
        }
    }

    pub(crate) fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    pub(crate) fn program(name: &str, cause: impl Display) -> Self {
        Self::Program(format!("cannot run {name}: {cause}"))
    }

    /// Passes every text through `clean`.
    pub(crate) fn map_text(mut self, clean: impl Fn(&str) -> String) -> Self {
        match &mut self {
            Self::Url(text)
            | Self::Invalid(text)
            | Self::NotFound(text)
            | Self::NoRepository(text)
            | Self::Transfer(text)
            | Self::Denied(text)
            | Self::HostKey(text)
            | Self::SshAlgorithms(text)
            | Self::Certificate(text)
            | Self::Credentials(text)
            | Self::Unsupported(text)
            | Self::Storage(text)
            | Self::DiskFull(text)
            | Self::Damaged(text)
            | Self::Program(text)
            | Self::NotAllowed { cause: text, .. }
            | Self::Crashed(text) => *text = clean(text),
            Self::Timeout(_) | Self::Cancelled | Self::TooLarge(_) => {}
        }
        self
    }
}

/// The last causes of a gix error: the outer ones only name the step that failed.
pub(crate) fn causes(error: &gix::Error) -> String {
    let mut texts: Vec<String> = Vec::new();
    for cause in error.iter_errors() {
        let text = cause.to_string();
        if !text.is_empty() && !texts.iter().any(|earlier| earlier.contains(&text)) {
            texts.push(text);
        }
    }
    match &texts[texts.len().saturating_sub(2)..] {
        [step, cause] if step == "An IO error occurred when talking to the server" => cause.clone(),
        last => last.join(": "),
    }
}
