//! What a pass has written.

use serde_json::Value;

use crate::model::change::{Action, Change};
use crate::model::key::Key;
use crate::model::problem::Problem;

/// One write, or in a dry run one that would be made.
#[derive(Debug, Clone)]
pub struct Written {
    pub change: Change,
    pub api_version: String,
    /// Absent for an object that a dry run could not create.
    pub uid: Option<String>,
    /// In a preview: the live object, and what the server would make of it. They may hold secret values.
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Written {
    pub(super) fn new(key: &Key, api_version: &str, uid: Option<&str>, action: Action) -> Self {
        let change = Change { object: key.clone(), source: None, action, detail: None };
        Self { change, api_version: api_version.to_owned(), uid: uid.map(str::to_owned), before: None, after: None }
    }
}

#[derive(Debug, Default)]
pub struct ChangeSet {
    pub written: Vec<Written>,
    /// A note for each object that was deleted and is not gone yet.
    pub terminating: Vec<Problem>,
    /// Whether a write found its object changed, so that the plan must be made again.
    pub lost_a_race: bool,
}

impl ChangeSet {
    pub fn deleted(&self) -> impl Iterator<Item = &Key> {
        self.written
            .iter()
            .filter(|written| written.change.action == Action::Deleted)
            .map(|written| &written.change.object)
    }
}

/// Told as it happens, so that nothing is lost with a pass that is dropped.
pub enum Progress<'a> {
    /// This many more writes are ahead.
    Planned(usize),
    /// One of them has ended, with a change or without.
    Done(Option<&'a Change>),
}
