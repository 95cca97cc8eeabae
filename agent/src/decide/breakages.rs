//! Which objects have broken after they were healthy, and which of those have recovered.

use std::collections::HashMap;

use jiff::Timestamp;

use super::Situation;
use super::health::{self, ObjectHealth};
use crate::desired::Placed;
use crate::model::problem::{Problem, Reason};
use crate::model::state::limits::{BREAKAGE_NAME_CHARS, BREAKAGES};
use crate::model::state::{Breakage, State, Token, Tokens};
use crate::model::text::one_line;

/// Each object that had been healthy with the manifest that it has, and has failed.
pub fn broken<'a>(situation: &Situation<'a>, state: &State) -> Vec<(&'a Placed, Problem)> {
    let is_broken =
        |placed: &&Placed| situation.observed.health.lapse(&placed.key).is_some_and(|lapse| lapse.is_broken);
    let with_problem = |placed: &'a Placed| match health::of(placed, situation, state) {
        ObjectHealth::Failed(what) => Some((placed, placed.problem(Reason::Unhealthy, what))),
        _ => None,
    };
    situation.desired.objects.iter().map(AsRef::as_ref).filter(is_broken).filter_map(with_problem).collect()
}

/// Adds `broken` to the stored list. An object leaves that only when it is seen healthy, or the commit in force lacks it.
/// Gives those that left for the second reason.
pub fn record_breakages(state: &mut State, situation: &Situation, broken: &[&Placed]) -> Tokens {
    let (mut list, mut removed) = (std::mem::take(&mut state.status.broken), Tokens::default());
    if !list.is_empty() {
        let Situation { desired, snapshot, .. } = situation;
        let mut in_git: HashMap<_, _> = desired.mentioned.iter().map(|key| (Token::of(key), None)).collect();
        in_git.extend(desired.objects.iter().map(|placed| (placed.token(), Some(placed))));
        list.retain(|breakage| match in_git.get(&breakage.token) {
            Some(placed) => placed.is_none_or(|placed| health::of(placed, situation, state) != ObjectHealth::Healthy),
            None => state.status.revision_id() != Some(snapshot.id()) || !removed.insert(breakage.token),
        });
    }
    let since = Timestamp::from_second(situation.now.as_second()).unwrap_or_default();
    for placed in broken {
        if list.len() < BREAKAGES && list.iter().all(|breakage| breakage.token != placed.token()) {
            let object = one_line(&placed.key.to_string(), BREAKAGE_NAME_CHARS);
            list.push(Breakage { object, token: placed.token(), since });
        }
    }
    state.status.broken = list;
    removed
}
