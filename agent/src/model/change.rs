//! What croft did to an object, and what others did.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::key::Key;
use super::text::some_of;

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
    pub object: Key,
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

/// As `3 created, 1 deleted`.
pub fn tally<'a>(changes: impl Iterator<Item = &'a Change>) -> String {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    changes.for_each(|change| *counts.entry(change.action).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(action, count)| format!("{count} {action}")).collect();
    if counts.is_empty() { "no changes".to_owned() } else { counts.join(", ") }
}

/// What others did to an object. It names fields, never values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Drift {
    pub fields: Vec<String>,
    /// Empty if the fields were removed: that leaves no trace of who did it.
    pub managers: BTreeSet<String>,
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = some_of(&self.fields, 5);
        if self.managers.is_empty() {
            write!(f, "{fields} changed or removed")
        } else {
            write!(f, "{fields} changed by {}", some_of(&self.managers, 3))
        }
    }
}
