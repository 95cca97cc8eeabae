//! Typed outcomes. Logs, events, summaries and the stored status are all made from these.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why something needs attention. The names are part of the JSON output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reason {
    // The source.
    FetchFailed,
    CommitRejected,
    BadSignature,
    BadSettings,
    Skipped,
    Warning,
    // An object that was refused before any write.
    OutOfScope,
    UnknownKind,
    BadAnnotation,
    Reserved,
    OwnedByOther,
    MissingRights,
    NamespaceNotEmpty,
    // An object that the server turned down.
    Invalid,
    Immutable,
    Forbidden,
    Unavailable,
    // Live changes.
    Drifted,
    Fight,
    Autoscaled,
    Paused,
    // Deletions.
    Held,
    Kept,
    InUse,
    Terminating,
    LeftBehind,
    Recovery,
    // The rollout.
    Stopped,
    DryRun,
    Waiting,
    Progressing,
    Unhealthy,
    RolledBack,
    RollbackFailed,
    // Beside the sync.
    BadState,
    OtherLeader,
    AgentLost,
    CommitStatusFailed,
    ImagePolicy,
    ImageScanFailed,
    ImageAvailable,
    PushFailed,
    /// A reason that a later version stored.
    #[serde(other)]
    Other,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Something that was not done, or that a person should know. The message has the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Problem {
    /// `namespace/Kind/name`.
    pub object: Option<String>,
    /// `path:line`.
    pub source: Option<String>,
    pub reason: Reason,
    pub message: String,
}

impl Problem {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { object: None, source: None, reason, message: message.into() }
    }

    pub fn about(self, object: impl fmt::Display) -> Self {
        Self { object: Some(object.to_string()), ..self }
    }

    pub fn at(self, source: impl fmt::Display) -> Self {
        Self { source: Some(source.to_string()), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in [&self.source, &self.object].into_iter().flatten() {
            write!(f, "{place}: ")?;
        }
        write!(f, "{}", self.message)
    }
}

/// What a write did to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Updated,
    Adopted,
    Repaired,
    Replaced,
    Released,
    Deleted,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One object that a pass wrote, or in a dry run would write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub object: String,
    pub source: Option<String>,
    pub action: Action,
    pub detail: Option<String>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action, self.object)?;
        self.detail.as_ref().map_or(Ok(()), |detail| write!(f, ": {detail}"))
    }
}

/// The first few of `names`, and how many more there are.
pub fn some_of<T: fmt::Display>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(most).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// As `3 created, 1 deleted`.
pub fn tally<'a>(changes: impl Iterator<Item = &'a Change>) -> String {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    changes.for_each(|change| *counts.entry(change.action).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(action, count)| format!("{count} {action}")).collect();
    if counts.is_empty() { "no changes".to_owned() } else { counts.join(", ") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_troubleshooting_page_has_every_reason() {
        let variants = include_str!("problem.rs").split("pub enum Reason {").nth(1).unwrap().split('}').next().unwrap();
        let reasons: Vec<_> = variants.lines().filter_map(|line| line.trim().strip_suffix(',')).collect();
        assert!(reasons.len() > 30);
        for reason in reasons.into_iter().filter(|reason| *reason != "Other") {
            assert!(include_str!("../../../docs/troubleshooting.md").contains(&format!("`{reason}`")), "{reason}");
        }
    }
}
