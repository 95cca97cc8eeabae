//! Why a write failed, in words that are safe to show.

use crate::api::{AccessError, ApiError, Status};
use crate::model::problem::{Problem, Reason};
use crate::model::text::some_of;

#[derive(Debug, Clone)]
pub enum WriteError {
    /// The object is no longer as the plan saw it. Look again, and plan again.
    Stale,
    Access(AccessError),
    /// The manifest is valid, but the live object cannot become it.
    Immutable {
        status: Box<Status>,
        remedy: String,
    },
    /// A quota has no room for the new object beside the old. These are the server's words, which quote no value.
    NoRoom(String),
    /// To replace it would delete data. This says which, and the remedy.
    TakesData(String),
    /// The old object must go first, and has not yet.
    Replacing,
    /// The hook's last run is not cut short.
    AtWork,
    /// Something between croft and the store removes its marks.
    MarksDropped,
    /// Too many writes of its kind have just met an outage.
    NotTried,
}

impl From<AccessError> for WriteError {
    fn from(error: AccessError) -> Self {
        Self::Access(error)
    }
}

impl From<ApiError> for WriteError {
    fn from(error: ApiError) -> Self {
        Self::Access(error.into())
    }
}

impl WriteError {
    pub fn api(&self) -> Option<&ApiError> {
        match self {
            Self::Access(AccessError::Api(error)) => Some(error),
            _ => None,
        }
    }

    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Access(AccessError::Denied(_)))
    }

    /// For a request with preconditions on an object that existed.
    pub(super) fn or_stale(self) -> Self {
        let is_stale = |status: &Status| {
            matches!(status.code, 404 | 409) || status.details.causes.iter().any(|cause| cause.field == "metadata.uid")
        };
        if self.api().and_then(ApiError::status).is_some_and(is_stale) { Self::Stale } else { self }
    }

    /// `secret` says whether the object holds values that no output may show.
    pub fn problem(&self, secret: bool) -> Problem {
        match self {
            Self::Stale => Problem::new(
                Reason::Unavailable,
                "another writer changes it too often to get a write in. croft tries again",
            ),
            Self::Access(error) => error.problem(secret),
            Self::Immutable { status, remedy } => {
                let fields = some_of(status.details.causes.iter().map(|cause| &cause.field), 5);
                // Further lines compare the old value with the new.
                let words = status.details.causes.iter().filter_map(|cause| cause.message.lines().next());
                let words = words.filter_map(|line| line.rsplit(": ").next());
                let words = if secret {
                    String::new()
                } else {
                    format!(" ({})", crate::model::text::one_line(&some_of(words, 2), 300))
                };
                Problem::new(Reason::Immutable, format!("{fields} cannot be changed in place{words}. {remedy}"))
            }
            Self::NoRoom(refusal) => Problem::new(
                Reason::Forbidden,
                format!(
                    "is not replaced, as the new object must first pass a dry run beside the old one: {}. \
                     Raise that quota, or free room under it",
                    crate::model::text::one_line(refusal, 600)
                ),
            ),
            Self::TakesData(why) => Problem::new(Reason::Immutable, format!("cannot be changed in place, and {why}")),
            Self::NotTried => {
                Problem::new(Reason::Unavailable, "not tried, as writes of this kind keep failing. croft tries again")
            }
            Self::Replacing => {
                Problem::new(Reason::Terminating, "is being replaced, and the old object is not gone yet")
            }
            Self::AtWork => Problem::new(
                Reason::Waiting,
                "the hook is still running for the release's last change. It runs again once that has ended, or after health.timeout",
            ),
            Self::MarksDropped => Problem::new(
                Reason::Invalid,
                "a mutating webhook or policy removes croft's label or annotations. Exempt them there",
            ),
        }
    }
}
