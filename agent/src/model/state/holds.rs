//! Deletions that wait, and why.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Token, Tokens};
use crate::model::key::{Collection, Key};

/// How many objects a hold names. It covers the others by token.
const MOST_NAMES: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum HoldReason {
    /// More than `sync.maxDeletions`.
    TooMany {
        members: usize,
        limit: String,
    },
    /// The commit has no objects.
    Empty,
    SourceChanged {
        settings: Vec<String>,
    },
    /// The state was lost. This hold covers absent Jobs too.
    Recovery,
    /// Objects failed in the commit that made the deletions. This hold ends when they no longer fail.
    Failure {
        names: String,
        blockers: Tokens,
    },
}

/// A set of deletions that was stopped. It can shrink, but never grows: an approval covers what was shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub id: String,
    pub commit: String,
    pub reason: HoldReason,
    pub names: Vec<String>,
    pub objects: Tokens,
}

impl Hold {
    /// `nonce` keeps an old approval from covering the same set when it is held again.
    pub fn new(reason: HoldReason, commit: &str, keys: &[&Key], nonce: &str) -> Self {
        let objects: Tokens = keys.iter().map(|key| Token::of(key)).collect();
        let id = Token::of_parts([&String::from(objects.clone()), commit, nonce]).to_string();
        let mut hold = Self { id, commit: commit.to_owned(), reason, names: Vec::new(), objects };
        hold.name(keys.iter().copied());
        hold
    }

    pub fn is_for_a_failure(&self) -> bool {
        matches!(self.reason, HoldReason::Failure { .. })
    }

    /// Names those of `keys` that it covers.
    pub fn name<'a>(&mut self, keys: impl Iterator<Item = &'a Key>) {
        self.names = keys.filter(|key| self.objects.contains(&Token::of(key))).map(Key::to_string).collect();
        self.names.sort();
        self.names.truncate(MOST_NAMES);
    }

    /// The cause and the remedy.
    pub fn message(&self) -> String {
        const TRAILER: &str = "`croft approve`, or give the commit the trailer `Croft-Allow-Deletions: true`";
        let why = match &self.reason {
            HoldReason::TooMany { members, limit } => format!(
                "of {members} objects, that is more than sync.maxDeletions ({limit}) allows. Put them back in git, run {TRAILER}"
            ),
            HoldReason::Empty => format!("the commit is empty of objects. Put them back in git, run {TRAILER}"),
            HoldReason::SourceChanged { settings } => {
                format!("{} changed. Change it back, or run `croft approve`", settings.join(" and "))
            }
            HoldReason::Recovery => {
                "in recovery, deletions and absent Jobs wait: the state was lost, and with it which \
                Jobs have run and which deletions were held. Check the list, then run `croft approve`"
                    .to_owned()
            }
            HoldReason::Failure { names, .. } => {
                format!("{names} failed in the same commit. Fix that, or run `croft approve`")
            }
        };
        let (count, shown) = (self.objects.len(), self.names.len().min(10));
        let more = if count > shown { format!(" and {} more", count - shown) } else { String::new() };
        let what = if self.reason == HoldReason::Recovery { "object" } else { "deletion" };
        let what = if count == 1 { format!("{what} is") } else { format!("{what}s are") };
        format!("{count} {what} held ({}{more}): {why}", self.names[..shown].join(", "))
    }
}

/// After a change of source or the loss of the state, nothing that was then outside git is deleted without consent:
/// also not what a guard protected at the time, or what could not be listed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Distrust {
    pub reason: HoldReason,
    /// The collections that have not been listed since.
    pub unseen: BTreeSet<Collection>,
    pub objects: Tokens,
}

/// All that is remembered about deletions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub holds: Vec<Hold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distrust: Option<Distrust>,
    /// Allowed, but not yet done: in use, refused, or waiting on a finalizer.
    pub cleared: Tokens,
    /// Failures as of the last pass, and the content of each collection.
    pub known: Tokens,
    /// What was known before the current commit. These failures hold nothing.
    pub standing: Tokens,
}

impl Ledger {
    pub fn holds(&self, object: Token) -> bool {
        self.holds.iter().any(|hold| hold.objects.contains(&object))
    }

    pub fn held(&self) -> usize {
        self.holds.iter().map(|hold| hold.objects.len()).sum()
    }
}
