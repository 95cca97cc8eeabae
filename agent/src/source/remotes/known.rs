//! Which pins a load starts from. For each request, the first that fits counts.

use croft_remotes::Pin;

use super::Latest;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{State, is_same_request, pin_token};
use crate::model::text::{commit_of, short_id};

/// A snapshot that was deployed gets exactly what it had.
pub fn known_for_snapshot(state: &State, id: &str) -> Result<Vec<Pin>, Problem> {
    let lost =
        || Problem::new(Reason::FetchFailed, format!("the pins of commit {} are no longer stored", short_id(id)));
    Ok([state.pins.of(id).ok_or_else(lost)?, state.pins.of_newest()].concat())
}

/// Any other commit gets the newest that are known, but for those that were rolled back. `is_retried` says whether
/// there has been an empty commit since the one that it is given.
pub fn known_for_head(state: &State, latest: &Latest, commit: &str, is_retried: impl Fn(&str) -> bool) -> Vec<Pin> {
    let ledger = &state.pins;
    let used = latest.used.clone().unwrap_or_default();
    let newest = [latest.resolved.clone(), used, ledger.of_newest()].concat();
    let first_for = |pin: &Pin| newest.iter().find(|known| is_same_request(known, pin));
    // While nothing has moved, the head stays the snapshot that was rolled back, and is shown as that.
    let failed = state.rollout.rolled_back.as_ref().map(|back| &back.commit.id).filter(|id| commit_of(id) == commit);
    if failed.and_then(|id| ledger.of(id)).is_some_and(|pins| pins.iter().all(|pin| first_for(pin) == Some(pin))) {
        return newest;
    }
    let mut rejected = ledger.rejected.clone();
    rejected.retain(|rejected| rejected.commit == commit || !is_retried(&rejected.commit));
    let kept = |pin: &Pin| ledger.pin(rejected.iter().find(|rejected| rejected.pin == pin_token(pin))?.kept);
    newest.iter().map(|pin| kept(pin).unwrap_or(pin).clone()).collect()
}
