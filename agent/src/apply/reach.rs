//! How much of a plan a rehearsal puts to the server.

use std::collections::HashSet;

use crate::decide::{Cause, Step};
use crate::model::key::Key;

#[derive(Debug, Clone, Default)]
pub enum Reach {
    #[default]
    All,
    /// For a pull request: only what it changes. Anyone who can see it will read the server's answers.
    Only(HashSet<Key>),
    /// For an account that may only read.
    Nothing,
}

impl Reach {
    pub(super) fn covers(&self, key: &Key) -> bool {
        !matches!(self, Self::Only(keys) if !keys.contains(key))
    }

    /// Whether the server's words on `step` are withheld. They may quote the live object, which may have values that git does not.
    pub(super) fn hides_errors(&self, step: &Step) -> bool {
        step.placed.hides_errors()
            || (matches!(self, Self::Only(_)) && (step.cause == Cause::Adopt || step.was_secret()))
    }
}
