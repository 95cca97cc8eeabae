//! What the API server answers when it does not do as asked.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

/// One field that the server objects to.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub message: String,
    pub field: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub kind: String,
    pub causes: Vec<Cause>,
}

/// The server's `Status` for a failed request. Its text can quote the object that was sent.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub details: Details,
    /// Set if the request was not sent, as the server has asked for a wait until then.
    #[serde(skip)]
    pub retry_at: Option<Instant>,
}

impl Status {
    pub(super) fn parse(code: u16, body: &[u8]) -> Self {
        let mut status: Self = serde_json::from_slice(body).unwrap_or_default();
        if status.message.is_empty() {
            status.message = format!("the API server answered HTTP {code}");
        }
        Self { code, ..status }
    }

    /// The server answers 500, not 422, to a manifest that does not fit the kind's schema.
    pub fn is_schema_error(&self) -> bool {
        const WORDS: [&str; 2] = ["failed to create typed patch object", "failed to convert new object"];
        self.code == 500 && WORDS.iter().any(|words| self.message.contains(words))
    }

    pub fn is_over_quota(&self) -> bool {
        self.code == 403 && self.message.contains("is forbidden: exceeded quota") && !self.is_admission_denial()
    }

    /// Whether a policy or a webhook said no, and not the kind's own validation.
    pub fn is_admission_denial(&self) -> bool {
        self.message.contains("denied request") || self.message.contains("denied the request")
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Status(Box<Status>),
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    #[error("the API server did not answer within {0:?}")]
    Timeout(Duration),
    #[error("cannot read the API server's answer: {0}")]
    Decode(String),
    #[error("this is no longer the agent that syncs, so it does not write")]
    Fenced,
}

impl ApiError {
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Status(status) => Some(status),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// When the server takes requests for this kind again, if it has asked for a wait.
    pub fn retry_at(&self) -> Option<Instant> {
        self.status()?.retry_at
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// Whether the fault lies with the server or the way to it, and not with the request.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Status(status) => matches!(status.code, 401 | 410 | 429 | 500..) && !status.is_schema_error(),
            _ => true,
        }
    }

    /// Keeps only the position: serde's own text quotes the value, which may be a Secret's.
    pub(super) fn decode(error: &serde_json::Error) -> Self {
        Self::Decode(format!("{:?} error at byte {}", error.classify(), error.column()))
    }

    pub(super) fn transport(error: &dyn std::error::Error) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::Transport(root.to_string())
    }
}
