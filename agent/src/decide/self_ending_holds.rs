//! The holds that are decided after the applies, and end when their cause does.

use std::collections::{BTreeSet, HashSet};

use croft_manifests::app::AppName;

use super::holds::Holder;
use super::{Event, Plan, Situation, advance, apps, gaps, needs_handovers};
use crate::model::evidence::Evidence;
use crate::model::key::Key;
use crate::model::problem::Class;
use crate::model::state::limits::{CAUSE_CHARS, HOLD_APPS, HOLD_BLOCKERS, KNOWN_COLLECTIONS, KNOWN_FAILURES};
use crate::model::state::{Backlog, Hold, HoldReason, Ledger, State, Token, Tokens};
use crate::model::text::{one_line, some_of};
use crate::source::Handovers;

/// Leaves the ledger room for holds, however many deletions are under way.
const MOST_CLEARED_UNASKED: usize = 2000;

/// An object that could not be applied.
pub(super) struct Failing<'a> {
    pub key: &'a Key,
    /// Stands for what failed: the manifest, or all of a collection that could not be read.
    pub token: Token,
}

/// Holds the deletions that came with a new failure or may be a move, and clears the others. If every wave was reached
/// and nothing about them is unknown, that completes the commit.
pub fn review_after_applies(
    state: &mut State,
    plan: &Plan,
    situation: &Situation,
    handovers: &Evidence<Handovers>,
    is_through: bool,
) {
    let Situation { desired, observed, .. } = situation;
    let refused = desired.refused.iter().map(|refusal| Failing { key: &refusal.key, token: refusal.manifest_token() });
    let failed = situation.failures.iter().filter_map(|(key, failure)| Some(Failing { key, token: failure.change? }));
    let unread = plan.unknown.iter().filter(|placed| observed.unreadable.contains_key(&placed.key.collection));
    let unread = unread.filter_map(|placed| {
        Some(Failing { key: &placed.key, token: *desired.collections.get(&placed.key.collection)? })
    });
    let mut failing: Vec<_> = refused.chain(failed).chain(unread).collect();
    failing.sort_by_key(|failure| failure.key);
    let changes = plan.possible_changes().map(|step| &step.placed).chain(&plan.unknown);
    let unapplied: Vec<_> =
        changes.filter(|placed| !observed.objects.is_current(placed)).map(|placed| &placed.key).collect();
    let prunable: Vec<_> = plan.prunable.iter().map(|live| &live.key).collect();
    let unsettled = apps::unsettled_apps(&state.apps, situation);
    let (ledger, holder) = (&mut state.deletions, Holder::new(plan, situation));

    end_failure_holds(ledger, &failing, &unapplied);
    if let Evidence::Known(handovers) = handovers {
        weigh_handovers(ledger, &holder, &prunable, handovers);
    }
    hold_for_apps(ledger, &holder, &prunable, unsettled, situation);
    hold_what_gaps_lost(ledger, &holder, &prunable, situation);
    hold_for_failures(ledger, &holder, &prunable, &failing);
    let failures = failing.iter().map(|failure| failure.token).take(KNOWN_FAILURES);
    ledger.known = failures.chain(desired.collections.values().copied().take(KNOWN_COLLECTIONS)).collect();

    let knows_handovers = handovers.known().is_some() || !needs_handovers(plan, situation);
    if is_through && knows_handovers && gaps::is_traced(ledger, situation) {
        let free: Tokens = prunable.iter().map(|key| Token::of(key)).filter(|token| !ledger.stops(*token)).collect();
        let most = MOST_CLEARED_UNASKED.min(ledger.cleared.len() + ledger.room());
        ledger.cleared.fill(free.iter().copied(), most);
        // Once it is complete, the commit's orphans wait for no wave, and what it did to a sibling no longer shows.
        let may_hide_orphans = observed.unreadable.values().any(|problem| problem.class == Class::Interruption);
        if !may_hide_orphans && !may_lose_a_handover(ledger, handovers) {
            advance(state, Event::Completed { content: desired.content() });
            state.deletions.gaps.since = None;
            apps::settle_inputs(&mut state.apps, situation);
        }
    }
}

/// Whether deletions that may be a move are stopped only by a hold that can end before the sibling loads.
fn may_lose_a_handover(ledger: &Ledger, handovers: &Evidence<Handovers>) -> bool {
    let may_end_first =
        |hold: &Hold| matches!(hold.reason, HoldReason::Failure { .. }) || hold.trailers_since.is_some();
    handovers.known().is_some_and(|known| known.unreadable.iter().any(|sibling| sibling.is_changed))
        && (ledger.holds.iter().any(may_end_first) || ledger.backlog.is_some())
}

/// `unapplied` is all that still differs from git: not to have been tried is not to have succeeded.
pub(super) fn end_failure_holds(ledger: &mut Ledger, failing: &[Failing], unapplied: &[&Key]) {
    let blocking: HashSet<_> =
        failing.iter().map(|failure| failure.key).chain(unapplied.iter().copied()).map(Token::of).collect();
    end_holds(
        ledger,
        |reason| matches!(reason, HoldReason::Failure { blockers, .. } if !blockers.iter().any(|blocker| blocking.contains(blocker))),
    );
}

pub(super) fn hold_for_failures(ledger: &mut Ledger, holder: &Holder, prunable: &[&Key], failing: &[Failing]) {
    let new: Vec<_> =
        failing.iter().filter(|failure| !ledger.standing.contains(&failure.token)).map(|failure| failure.key).collect();
    if !new.is_empty() {
        let blockers = new.iter().take(HOLD_BLOCKERS).map(|key| Token::of(key)).collect();
        let reason = HoldReason::Failure { names: one_line(&some_of(&new, 3), CAUSE_CHARS), blockers };
        hold_undecided(ledger, holder, prunable, reason);
    }
}

/// This comes before the hold for failures: when that ends, it may be too late to tell that a sibling was changed.
fn weigh_handovers(ledger: &mut Ledger, holder: &Holder, prunable: &[&Key], handovers: &Handovers) {
    let unreadable: BTreeSet<_> = handovers.unreadable.iter().map(|sibling| sibling.name.clone()).collect();
    end_holds(
        ledger,
        |reason| matches!(reason, HoldReason::Handover { instances, .. } if instances.is_disjoint(&unreadable)),
    );
    let changed: Vec<_> = handovers.unreadable.iter().filter(|sibling| sibling.is_changed).collect();
    if let Some(first) = changed.first() {
        let instances = changed.iter().map(|sibling| sibling.name.clone()).collect();
        let unclaimed: Vec<_> = prunable.iter().copied().filter(|key| !handovers.claimed.contains(key)).collect();
        hold_undecided(
            ledger,
            holder,
            &unclaimed,
            HoldReason::Handover { instances, cause: one_line(&first.cause, CAUSE_CHARS) },
        );
    }
}

/// This too comes before the hold for failures, as only this commit shows which apps it has changed.
fn hold_for_apps(
    ledger: &mut Ledger,
    holder: &Holder,
    prunable: &[&Key],
    mut apps: BTreeSet<AppName>,
    situation: &Situation,
) {
    let courses = &situation.desired.apps;
    let waits_for = |named: &BTreeSet<AppName>| {
        courses
            .0
            .iter()
            .any(|(app, course)| course.standing.stands_still() && (named.is_empty() || named.contains(app)))
    };
    end_holds(ledger, |reason| matches!(reason, HoldReason::Apps { apps } if !waits_for(apps)));
    if apps.is_empty() {
        return;
    }
    if apps.len() > HOLD_APPS {
        apps.clear();
    }
    hold_undecided(ledger, holder, prunable, HoldReason::Apps { apps });
}

fn hold_what_gaps_lost(ledger: &mut Ledger, holder: &Holder, prunable: &[&Key], situation: &Situation) {
    let is_gap = |reason: &HoldReason| matches!(reason, HoldReason::Gap { .. });
    let record = ledger.gaps.clone();
    if gaps::is_traced(ledger, situation) {
        holder.shrink(ledger, |hold, token| !is_gap(&hold.reason) || record.may_have_lost(*token));
    }
    let lost: Vec<_> = prunable.iter().copied().filter(|key| gaps::is_lost(ledger, Token::of(key))).collect();
    if lost.is_empty() {
        ledger.backlog.take_if(|backlog| is_gap(&backlog.reason));
    } else {
        let unheld: Vec<_> = lost.into_iter().filter(|key| !ledger.stops(Token::of(key))).collect();
        let cause = gaps::cause(&record, &unheld, situation.snapshot);
        hold_undecided(ledger, holder, &unheld, HoldReason::Gap { cause });
    }
}

fn hold_undecided(ledger: &mut Ledger, holder: &Holder, prunable: &[&Key], reason: HoldReason) {
    let is_decided = |token| ledger.stops(token) || ledger.cleared.contains(&token);
    let undecided: Vec<_> = prunable.iter().copied().filter(|key| !is_decided(Token::of(key))).collect();
    holder.hold(ledger, Backlog { reason, trailers_since: None }, &undecided);
}

fn end_holds(ledger: &mut Ledger, is_over: impl Fn(&HoldReason) -> bool) {
    ledger.holds.retain(|hold| !is_over(&hold.reason));
    ledger.backlog.take_if(|backlog| is_over(&backlog.reason));
}
