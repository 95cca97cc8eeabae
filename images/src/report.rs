//! What a round found and did.

use croft_registry::scan::MAX_DATED;
use croft_registry::{Image, RegistryError};

/// The outcome of one round.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// One for each automated container, in the order of the objects.
    pub rows: Vec<Row>,
    /// The commit that the round pushed.
    pub commit: Option<String>,
}

/// One automated container.
#[derive(Debug, Clone)]
pub struct Row {
    /// As `namespace/Kind/name`.
    pub object: String,
    /// As `path:line`.
    pub source: String,
    pub container: String,
    /// As written in the annotation.
    pub policy: String,
    /// Absent if the manifest's image could not be read.
    pub current: Option<Image>,
    pub candidate: Option<Image>,
    /// The reason for the candidate, or for none.
    pub reason: Reason,
    /// What else a person should know, such as a newer tag that was passed over.
    pub remarks: Vec<Reason>,
}

/// How much a [`Reason`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// Nothing to say.
    Fine,
    /// Worth showing, but automation works.
    Note,
    /// Automation does not work for this container until something changes.
    Problem,
}

/// Why a container has a candidate or has none. The text names the remedy where there is one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    #[error("no newer tag matches the policy")]
    UpToDate,
    #[error("{tag} is the newest tag that matches the policy")]
    Available { tag: String },
    #[error("{tag} is available, but {why}")]
    NotPushed { tag: String, why: String },
    #[error("{tag} is the newest tag that matches the policy, and was committed")]
    Committed { tag: String },
    #[error("{tag} waits on the branch {branch}; merge it")]
    Proposed { tag: String, branch: String },
    #[error("not updated: {0}")]
    Held(String),
    #[error("{tag} was reverted in git and is not written again; set it by hand, or publish a newer tag")]
    Reverted { tag: String },
    #[error(
        "the registry does not list the current tag {tag}, and an older one is never taken; push it or a newer one"
    )]
    CurrentMissing { tag: String },
    #[error("{tag} is listed, but its manifest is not there yet")]
    ManifestMissing { tag: String },
    #[error("{tag} has no build time and is never taken; use a `semver:` policy, or build with a real time")]
    NoBuildTime { tag: String },
    #[error("no tag in the registry matches the policy; check the policy and the image's name")]
    NoMatch,
    #[error(
        "matching tags such as {tag} follow another scheme than {current}; set the image to one of them by hand, once"
    )]
    OtherScheme { tag: String, current: String },
    #[error("{0} and {1} have the same build time, so neither is newer; narrow the policy, or use `semver:`")]
    SameBuildTime(String, String),
    #[error("the age of {current} is unknown, so any update could be a downgrade; set the tag by hand, once")]
    CurrentUnknown { current: String },
    #[error("{0}")]
    InvalidPolicy(String),
    #[error("{0}")]
    InvalidImage(String),
    #[error("{0}")]
    PullSecretUnreadable(String),
    #[error("cannot scan {repository}: {error}")]
    ScanFailed { repository: String, error: RegistryError },
    #[error("{tag} is available, but cannot be written: {cause}")]
    NotWritable { tag: String, cause: String },
    #[error("{tag} is available, but was not pushed: {cause}")]
    PushFailed { tag: String, cause: String },
    #[error("{tag} is available, but {cause}")]
    PushDenied { tag: String, cause: String },
    #[error(
        "no candidate yet: more than {MAX_DATED} tags match, and one scan looks up only {MAX_DATED} build times, as each \
         costs a pull; run `croft images --all-tags` to look up all. The agent goes on in its next scans"
    )]
    TagsPending,
}

impl Reason {
    /// A stable CamelCase word, for programs.
    pub fn word(&self) -> &'static str {
        self.class().0
    }

    /// Whether this is a problem, a note or neither.
    pub fn severity(&self) -> Severity {
        self.class().1
    }

    fn class(&self) -> (&'static str, Severity) {
        use Severity::{Fine, Note, Problem};
        match self {
            Self::UpToDate => ("UpToDate", Fine),
            Self::Committed { .. } => ("Committed", Fine),
            Self::Held(_) => ("Held", Fine),
            Self::Available { .. } | Self::NotPushed { .. } => ("UpdateAvailable", Note),
            Self::Proposed { .. } => ("UpdateProposed", Note),
            Self::Reverted { .. } => ("TagReverted", Note),
            Self::CurrentMissing { .. } => ("CurrentTagMissing", Note),
            Self::ManifestMissing { .. } => ("ManifestMissing", Note),
            Self::NoBuildTime { .. } => ("NoBuildTime", Note),
            Self::PullSecretUnreadable(_) => ("PullSecretUnreadable", Note),
            Self::TagsPending => ("TagsPending", Note),
            Self::NoMatch => ("NoMatchingTag", Note),
            Self::OtherScheme { .. } => ("OtherTagScheme", Problem),
            Self::SameBuildTime(..) => ("SameBuildTime", Note),
            Self::CurrentUnknown { .. } => ("CurrentTagUnknown", Problem),
            Self::InvalidPolicy(_) => ("InvalidImagePolicy", Problem),
            Self::InvalidImage(_) => ("InvalidImage", Problem),
            Self::ScanFailed { .. } => ("ImageScanFailed", Problem),
            Self::NotWritable { .. } => ("ImageNotWritable", Problem),
            Self::PushFailed { .. } => ("ImagePushFailed", Problem),
            Self::PushDenied { .. } => ("ImagePushDenied", Problem),
        }
    }
}

impl Report {
    /// Each reason and remark of the given severity, with its row.
    pub fn findings(&self, severity: Severity) -> impl Iterator<Item = (&Row, &Reason)> {
        let all =
            self.rows.iter().flat_map(|row| [&row.reason].into_iter().chain(&row.remarks).map(move |it| (row, it)));
        all.filter(move |(_, reason)| reason.severity() == severity)
    }

    /// Whether the round had no problem.
    pub fn succeeded(&self) -> bool {
        self.findings(Severity::Problem).next().is_none()
    }
}
