//! What to do, as a pure value made from what is wanted and what is live.

mod drift;
mod guards;
pub mod holds;
mod object;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use croft_config::{FluxMark, Settings};
pub use drift::{Drift, added_by_hand, settled_token};
pub use guards::terminating;
use jiff::Timestamp;

use crate::desired::{Desired, Placed};
use crate::model::key::Key;
use crate::model::live::{Live, Pause};
use crate::model::marks::{IDENTITY, Instance};
use crate::model::problem::{Problem, Reason};
use crate::model::state::State;
use crate::observe::Store;

/// Why an object is written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    New,
    /// Git has another manifest for it.
    Commit,
    /// It exists, but is no member yet.
    Adopt,
    /// Someone deleted it.
    Deleted,
    Drift(Drift),
    /// Someone removed a mark, and all other hand edits are tolerated.
    Marks,
}

impl Cause {
    /// Whether the write only restores what was there before.
    pub fn is_repair(&self) -> bool {
        matches!(self, Self::Deleted | Self::Drift(_) | Self::Marks)
    }
}

/// One object to apply.
#[derive(Debug, Clone)]
pub struct Step {
    pub placed: Arc<Placed>,
    pub live: Option<Arc<Live>>,
    pub cause: Cause,
    /// Whether `replicas` is left to an autoscaler.
    pub autoscaled: bool,
    /// Whether a prune guard forbids deleting it in order to replace it.
    pub is_own: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// In the order of applying.
    pub steps: Vec<Step>,
    /// Wanted, but it is not known whether they exist.
    pub unknown: Vec<Arc<Placed>>,
    pub refused: Vec<(Arc<Placed>, Problem)>,
    /// Members that left git, whatever becomes of them.
    pub orphans: Vec<Arc<Live>>,
    /// The orphans that no guard protects. Holds are still to be decided.
    pub doomed: Vec<Arc<Live>>,
    /// The orphans that stay, without croft's marks.
    pub releases: Vec<Arc<Live>>,
    pub problems: Vec<Problem>,
    pub notes: Vec<Problem>,
    /// When the plan may change with no other news.
    pub expires: Option<Timestamp>,
    /// Objects whose `replicas` another writer has set, in namespaces whose autoscalers are not known.
    pub scaled_by_others: Vec<Key>,
}

/// What is known of autoscalers that are not in git.
#[derive(Debug, Default)]
pub struct Autoscalers {
    pub targets: HashSet<Key>,
    /// The namespaces whose autoscalers have just been listed.
    pub listed: HashSet<Option<Arc<str>>>,
}

/// All that a plan depends on.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// The commit's id.
    pub revision: &'a str,
    pub desired: &'a Desired,
    pub store: &'a Store,
    pub state: &'a State,
    pub settings: &'a Settings,
    pub instance: &'a Instance,
    pub flux_mark: Option<&'a FluxMark>,
    pub autoscalers: &'a Autoscalers,
    /// What the agent itself runs on.
    pub own: &'a HashSet<Key>,
    /// Drift that only a full comparison showed.
    pub suspects: &'a HashMap<Key, Drift>,
    pub now: Timestamp,
}

impl Plan {
    pub fn new(situation: &Situation) -> Self {
        let mut plan = Self::default();
        for placed in &situation.desired.objects {
            object::decide(&mut plan, placed, situation);
        }
        plan.orphans = orphans(situation.desired, situation.store);
        for live in plan.orphans.clone() {
            guards::decide(&mut plan, live, situation);
        }
        for live in situation.store.stripped().filter(|live| !situation.desired.mentioned.contains(&live.key)) {
            let message = format!(
                "left git, but stays: without {IDENTITY}, nothing proves that it is croft's. Delete it by hand"
            );
            plan.notes.push(Problem::new(Reason::Kept, message).about(&live.key));
        }
        plan
    }

    fn expire_at(&mut self, time: Timestamp) {
        self.expires = Some(self.expires.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `live` is paused, and until when in words.
    fn pause_of(&mut self, live: &Live, now: Timestamp) -> Option<String> {
        Some(match live.facts.pause.filter(|pause| pause.holds_at(now))? {
            Pause::Forever => "its pause or ignore annotation is removed".to_owned(),
            Pause::Until(end) => {
                self.expire_at(end);
                end.to_string()
            }
        })
    }
}

/// What croft, or Flux v1 before it, provably applied and git no longer names.
pub fn orphans(desired: &Desired, store: &Store) -> Vec<Arc<Live>> {
    let applied = store.members().chain(&store.inherited);
    let mut orphans: Vec<_> = applied.filter(|live| !desired.mentioned.contains(&live.key)).cloned().collect();
    orphans.sort_by(|a, b| a.key.cmp(&b.key));
    orphans
}
