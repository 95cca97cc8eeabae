//! Marks against deletion that are in git and not on the live object, since croft did not apply it or could not.

use std::collections::HashSet;

use super::Situation;
use crate::model::key::Key;
use crate::model::live::Live;
use crate::model::marks::PRUNE;
use crate::model::problem::{Problem, Reason};
use crate::model::state::limits::MARKED_IN_GIT;
use crate::model::state::{State, Token};

/// Remembers them for when the object leaves git, and its mark with it. Gives a note for each that finds no room.
///
/// Only the head takes a mark back: an older commit may be in force because the marked object failed.
pub fn remember_git_marks(state: &mut State, situation: &Situation, is_head: bool) -> Vec<Problem> {
    let Situation { desired, observed, .. } = situation;
    let (store, marked) = (&observed.objects, &mut state.marked_in_git);
    if marked.is_empty() && desired.marked_to_stay.is_empty() {
        return Vec::new();
    }
    let is_unmarked = |live: &Live| live.facts.prune != Some(false);
    let unmarked = store.members().chain(&store.inherited).filter(|live| is_unmarked(live));
    let unmarked: HashSet<_> = unmarked.map(|live| &live.key).collect();
    if !marked.is_empty() {
        let withdrawn = desired.mentioned.difference(&desired.marked_to_stay).filter(|_| is_head);
        withdrawn.for_each(|key| _ = marked.remove(&Token::of(key)));
        if state.collections.iter().all(|collection| store.is_listed(collection)) {
            let in_need: HashSet<_> = unmarked.iter().map(|key| Token::of(key)).collect();
            marked.retain(|token| in_need.contains(token));
        }
    }
    let is_unknown = |key: &Key| state.collections.contains(&key.collection) && !store.is_listed(&key.collection);
    let mut keys =
        Vec::from_iter(desired.marked_to_stay.iter().filter(|key| unmarked.contains(key) || is_unknown(key)));
    keys.sort();
    keys.retain(|key| !marked.fill([Token::of(key)], MARKED_IN_GIT));
    let message = format!(
        "its mark against deletion is only in git, and croft's state has no room to remember it. \
         Annotate it in the cluster with {PRUNE}: \"false\""
    );
    keys.into_iter().map(|key| Problem::new(Reason::Warning, &message).about(key)).collect()
}
