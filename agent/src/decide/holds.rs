//! Which deletions need a person's consent, decided on the set as a whole and before the first write.

use std::collections::{BTreeMap, HashSet};
use std::mem::discriminant;
use std::sync::Arc;

use croft_config::MaxDeletions;
use croft_manifests::app::AppName;

use super::{Direction, Plan, Situation, deletion, distrust};
use crate::desired::{Leavers, Placed};
use crate::model::key::{JOB, Key};
use crate::model::state::limits::{HOLD_APPS, HOLD_BLOCKERS, HOLD_OBJECTS, HOLDS};
use crate::model::state::{Backlog, Hold, HoldReason, Ledger, State, Token, Tokens};

/// A share never holds this many deletions or fewer.
const ALWAYS_PASS: usize = 10;

/// Makes and shrinks holds, within the bounds of the state.
pub(super) struct Holder<'a> {
    pub commit: &'a str,
    /// Keeps an old approval from covering the same set when it is held again.
    pub nonce: String,
    /// All that a hold may cover.
    pub pending: Vec<&'a Key>,
}

/// What is known before a pass writes.
pub(super) struct Review<'a> {
    pub holder: Holder<'a>,
    /// What no guard protects, and in recovery the Jobs that are absent.
    pub candidates: Vec<&'a Key>,
    /// Those of them that are only released, and so count against no limit.
    pub released: HashSet<&'a Key>,
    /// Those of them that would go because an app renders nothing.
    pub emptied: BTreeMap<&'a AppName, HashSet<&'a Key>>,
    /// What is no longer pending for certain. `None` if all collections were read, so that `pending` is whole.
    pub returned: Option<HashSet<Token>>,
    /// How many members there were before the commit's additions.
    pub members: usize,
    pub limit: MaxDeletions,
    /// Whether the commit has nothing that can be applied.
    pub is_empty: bool,
    pub approved: &'a [String],
    /// The commit after which a trailer could allow the deletions.
    pub trailers_since: Option<String>,
}

pub(super) fn review(state: &mut State, plan: &Plan, situation: &Situation, approved: &[String]) {
    let Situation { snapshot, desired, observed, .. } = situation;
    let (ledger, store) = (&mut state.deletions, &observed.objects);
    // A Job waits only in a recovery. Otherwise, to be in git is to have returned.
    let is_recovering = |key: &&Key| {
        ledger
            .distrust
            .iter()
            .any(|distrust| distrust.reason == HoldReason::Recovery && distrust::covers(distrust, key))
            || ledger.holds.iter().any(|hold| hold.reason == HoldReason::Recovery && hold.covers(key))
    };
    let absent_jobs: Vec<_> = distrust::absent_jobs(plan).filter(is_recovering).collect();
    // A Job that is skipped or waits is absent for all that, and must stay held.
    let is_no_job = |placed: &Arc<Placed>| !placed.key.is(JOB);
    let is_whole = state.collections.iter().all(|collection| store.is_listed(collection))
        && plan.unknown.iter().all(is_no_job)
        && (plan.direction == Direction::Forward || desired.objects.iter().all(is_no_job));
    let is_back = |key: &&Key| !key.is(JOB) || store.labelled(key).is_some();
    let mut holder = Holder::new(plan, situation);
    holder.pending.extend(&absent_jobs);
    let since = state.rollout.completed.as_ref().or(snapshot.parents().first());
    let released = plan.prunable.iter().filter(|live| deletion::is_to_be_released(live, situation));
    let mut emptied = BTreeMap::<_, HashSet<_>>::new();
    for live in &plan.prunable {
        if let Leavers::Held(app) = desired.apps.leavers(live) {
            emptied.entry(app).or_default().insert(&live.key);
        }
    }
    Review {
        holder,
        released: released.map(|live| &live.key).collect(),
        emptied,
        candidates: plan.prunable.iter().map(|live| &live.key).chain(absent_jobs).collect(),
        returned: (!is_whole).then(|| desired.mentioned.iter().filter(is_back).map(Token::of).collect()),
        members: store.members().count() + store.inherited.len(),
        limit: situation.settings.sync.max_deletions,
        is_empty: desired.objects.is_empty() && desired.withheld.is_empty() && !desired.apps.has_unknown(),
        approved,
        trailers_since: since.filter(|_| plan.direction != Direction::Back).cloned(),
    }
    .decide(ledger);
}

impl Review<'_> {
    /// Ends, shrinks and adds holds. This is stored before the commit's additions can change the count of members.
    pub fn decide(&self, ledger: &mut Ledger) {
        let pending: HashSet<_> = self.holder.pending.iter().map(|key| Token::of(key)).collect();
        let is_pending =
            |token: &Token| pending.contains(token) || self.returned.as_ref().is_some_and(|back| !back.contains(token));
        for hold in ledger.holds.extract_if(.., |hold| self.approved.contains(&hold.id)) {
            ledger.cleared.extend(hold.objects.iter());
        }
        ledger.cleared.retain(is_pending);
        ledger.allowed.retain(|token| is_pending(token) && !ledger.cleared.contains(token));
        self.holder.shrink(ledger, |_, token| is_pending(token));
        if let Some(distrust) = &mut ledger.distrust {
            distrust.objects.retain(|token| is_pending(token) && !ledger.cleared.contains(token));
        }
        ledger.distrust.take_if(|distrust| distrust.unseen.is_empty() && distrust.objects.is_empty());
        if let Some(distrust) = ledger.distrust.clone() {
            let mut distrusted = self.free(ledger);
            distrusted.retain(|key| distrust::covers(&distrust, key));
            self.holder.hold(ledger, Backlog { reason: distrust.reason, trailers_since: None }, &distrusted);
        }
        if let Some(backlog) = ledger.backlog.take() {
            let mut queued = self.fresh(ledger);
            queued.retain(|key| !ledger.holds(Token::of(key)));
            self.holder.hold(ledger, backlog.clone(), &queued);
            // What cannot be listed may belong to it too.
            ledger.backlog = ledger.backlog.take().or(self.returned.as_ref().map(|_| backlog));
        }
        for (app, keys) in &self.emptied {
            let fresh: Vec<_> = self.fresh(ledger).into_iter().filter(|key| keys.contains(key)).collect();
            let reason = HoldReason::EmptyApp { app: (*app).clone() };
            self.holder.hold(ledger, Backlog { reason, trailers_since: self.trailers_since.clone() }, &fresh);
        }
        // What is already held counts too, or a large deletion could pass in slices.
        let mut fresh = self.fresh(ledger);
        fresh.retain(|key| self.is_empty || !self.released.contains(key));
        let excess = || excess(self.limit, fresh.len() + awaiting_consent(ledger), self.members);
        if let Some(reason) = self.is_empty.then_some(HoldReason::Empty).or_else(excess) {
            self.holder.hold(ledger, Backlog { reason, trailers_since: self.trailers_since.clone() }, &fresh);
        }
    }

    /// The candidates that would go with no further consent.
    fn free(&self, ledger: &Ledger) -> Vec<&Key> {
        let needs_consent =
            |token| ledger.holds.iter().any(|hold| !hold.reason.ends_by_itself() && hold.objects.contains(&token));
        let is_decided = |token| needs_consent(token) || ledger.cleared.contains(&token);
        self.candidates.iter().copied().filter(|key| !is_decided(Token::of(key))).collect()
    }

    /// Those of them that no trailer allows.
    fn fresh(&self, ledger: &Ledger) -> Vec<&Key> {
        self.free(ledger).into_iter().filter(|key| !ledger.allowed.contains(&Token::of(key))).collect()
    }
}

impl<'a> Holder<'a> {
    pub fn new(plan: &'a Plan, situation: &Situation<'a>) -> Self {
        let pending = plan.orphans.iter().map(|live| &live.key).collect();
        Self { commit: situation.snapshot.id(), nonce: situation.now.to_string(), pending }
    }

    /// Holds as many of `keys` as there is room for. The others become the backlog.
    pub fn hold(&self, ledger: &mut Ledger, why: Backlog, keys: &[&Key]) {
        if keys.is_empty() {
            return;
        }
        let tokens: Tokens = keys.iter().map(|key| Token::of(key)).collect();
        // A trailer may yet lift this hold, and must not take an earlier one with it.
        let is_provisional = why.trailers_since.is_some();
        self.shrink(ledger, |hold, token| !tokens.contains(token) || (is_provisional && hold.reason.ends_by_itself()));
        let objects: Tokens = keys.iter().take(ledger.room().min(HOLD_OBJECTS)).map(|key| Token::of(key)).collect();
        if objects.len() < tokens.len() {
            // A backlog that needs consent must not turn into one that ends by itself.
            ledger.backlog.take_if(|backlog| backlog.reason.ends_by_itself());
            ledger.backlog.get_or_insert_with(|| why.clone());
        }
        if !objects.is_empty() {
            ledger.holds.push(self.make(why, objects));
        }
        while ledger.holds.len() > HOLDS && self.merge_newest(&mut ledger.holds) {}
    }

    fn make(&self, Backlog { reason, trailers_since }: Backlog, objects: Tokens) -> Hold {
        let mut hold = Hold { trailers_since, ..Hold::new(reason, self.commit, objects, &self.nonce) };
        hold.name(self.pending.iter().copied());
        hold
    }

    /// Joins the newest two holds of one kind under a new id, so that no earlier approval covers the result.
    fn merge_newest(&self, holds: &mut Vec<Hold>) -> bool {
        let kind = |index: usize| discriminant(&holds[index].reason);
        let pair = (0..holds.len()).rev().find_map(|new| Some(((0..new).rfind(|old| kind(*old) == kind(new))?, new)));
        let Some((old, new)) = pair else { return false };
        let (new, mut old) = (holds.remove(new), holds.remove(old));
        match (&mut old.reason, new.reason) {
            (HoldReason::Failure { blockers, .. }, HoldReason::Failure { blockers: more, .. }) => {
                blockers.fill(more.iter().copied(), HOLD_BLOCKERS);
            }
            (HoldReason::Handover { instances, .. }, HoldReason::Handover { instances: more, .. }) => {
                instances.extend(more)
            }
            (HoldReason::Apps { apps }, HoldReason::Apps { apps: more }) => {
                let waits_for_all = apps.is_empty() || more.is_empty();
                apps.extend(more);
                if waits_for_all || apps.len() > HOLD_APPS {
                    apps.clear();
                }
            }
            _ => {}
        }
        old.objects.extend(new.objects.iter());
        holds.push(self.make(
            Backlog { reason: old.reason, trailers_since: old.trailers_since.or(new.trailers_since) },
            old.objects,
        ));
        true
    }

    pub fn shrink(&self, ledger: &mut Ledger, stays: impl Fn(&Hold, &Token) -> bool) {
        for hold in &mut ledger.holds {
            let staying: Tokens = hold.objects.iter().copied().filter(|token| stays(hold, token)).collect();
            if staying.len() < hold.objects.len() {
                hold.objects = staying;
                hold.name(self.pending.iter().copied());
            }
        }
        ledger.holds.retain(|hold| !hold.objects.is_empty());
    }
}

fn awaiting_consent(ledger: &Ledger) -> usize {
    ledger.holds.iter().filter(|hold| !hold.reason.ends_by_itself()).map(|hold| hold.objects.len()).sum()
}

fn excess(limit: MaxDeletions, count: usize, members: usize) -> Option<HoldReason> {
    let limit = match limit {
        MaxDeletions::Count(most) => (count > most).then(|| most.to_string()),
        MaxDeletions::Share(percent) => {
            (count > ALWAYS_PASS && count * 100 > members * percent as usize).then(|| format!("{percent}%"))
        }
    };
    limit.map(|limit| HoldReason::TooMany { members, limit })
}

/// The commit after which git must be asked for trailers, if a hold waits for that answer.
pub fn unread_trailers(ledger: &Ledger) -> Option<&str> {
    ledger.holds.iter().find_map(|hold| hold.trailers_since.as_deref())
}

/// Takes git's answer to [`unread_trailers`]. What is left of a hold stays held only if it is too much by itself.
pub fn lift_by_trailers(ledger: &mut Ledger, allowed: &HashSet<Key>, plan: &Plan, situation: &Situation) {
    let allowed: HashSet<_> = allowed.iter().map(Token::of).collect();
    let mut lifted = HashSet::new();
    for hold in ledger.holds.iter_mut().filter(|hold| hold.trailers_since.is_some()) {
        let before = ledger.allowed.len();
        ledger.allowed.extend(hold.objects.iter().filter(|token| allowed.contains(token)));
        lifted.extend((ledger.allowed.len() > before).then(|| hold.id.clone()));
        hold.trailers_since = None;
    }
    let holder = Holder::new(plan, situation);
    holder.shrink(ledger, |hold, token| !(lifted.contains(&hold.id) && allowed.contains(token)));
    let (count, is_whole) = (awaiting_consent(ledger), ledger.backlog.is_none());
    ledger.holds.retain(|hold| match hold.reason {
        HoldReason::TooMany { members, .. } if is_whole && lifted.contains(&hold.id) => {
            excess(situation.settings.sync.max_deletions, count, members).is_some()
        }
        _ => true,
    });
    let lasting = ledger.holds.iter().filter(|hold| !hold.reason.ends_by_itself());
    let lasting: HashSet<_> = lasting.flat_map(|hold| hold.objects.iter().copied()).collect();
    holder.shrink(ledger, |hold, token| !(hold.reason.ends_by_itself() && lasting.contains(token)));
}

/// A new head may be the commit that caused a hold, amended with the trailer.
pub(super) fn ask_for_trailers_again(ledger: &mut Ledger, since: Option<&String>) {
    let liftable = ledger.holds.iter_mut().filter(|hold| {
        matches!(hold.reason, HoldReason::TooMany { .. } | HoldReason::Empty | HoldReason::EmptyApp { .. })
    });
    liftable.for_each(|hold| hold.trailers_since = hold.trailers_since.take().or(since.cloned()));
}
