//! Which deletions must wait, decided on the set as a whole.

use std::collections::HashSet;

use croft_config::MaxDeletions;

use crate::model::key::Key;
use crate::model::problem::some_of;
use crate::model::state::{Distrust, Hold, HoldReason, Ledger, Token, Tokens};

/// A share never holds this many deletions or fewer.
const ALWAYS_PASS: usize = 10;

/// What is known before a pass writes.
pub struct Review<'a> {
    pub commit: &'a str,
    pub nonce: &'a str,
    /// What no guard protects, and in recovery the Jobs that are absent.
    pub candidates: Vec<&'a Key>,
    /// All that a hold may go on covering: the orphans and the absent Jobs.
    pub pending: Vec<&'a Key>,
    /// What is no longer pending for certain. `None` if all collections were read, so that `pending` is whole.
    pub returned: Option<HashSet<Token>>,
    /// How many members there were before the commit's additions.
    pub members: usize,
    pub limit: MaxDeletions,
    /// Whether the commit has nothing that can be applied.
    pub is_empty: bool,
    pub approved: &'a [String],
    /// What commits with the trailer removed.
    pub allowed: &'a HashSet<Key>,
}

impl Review<'_> {
    /// Ends, shrinks and adds holds. This is stored before the commit's additions can change the count of members.
    pub fn decide(&self, ledger: &mut Ledger) {
        let pending: HashSet<_> = self.pending.iter().map(|key| Token::of(key)).collect();
        let is_pending =
            |token: &Token| pending.contains(token) || self.returned.as_ref().is_some_and(|back| !back.contains(token));
        let allowed: HashSet<_> = self.allowed.iter().map(Token::of).collect();
        for hold in ledger.holds.extract_if(.., |hold| self.approved.contains(&hold.id)) {
            ledger.cleared.extend(hold.objects.iter());
        }
        ledger.cleared.retain(is_pending);
        self.shrink(ledger, |hold, token| {
            let is_lifted =
                matches!(hold.reason, HoldReason::TooMany { .. } | HoldReason::Empty) && allowed.contains(token);
            is_pending(token) && !is_lifted
        });
        if let Some(distrust) = &mut ledger.distrust {
            distrust.objects.retain(|token| is_pending(token) && !ledger.cleared.contains(token));
        }
        ledger.distrust.take_if(|distrust| distrust.unseen.is_empty() && distrust.objects.is_empty());
        if let Some(Distrust { reason, objects, .. }) = ledger.distrust.clone() {
            let mut distrusted = self.free(ledger);
            distrusted.retain(|key| objects.contains(&Token::of(key)));
            self.hold(ledger, reason, &distrusted);
        }

        let mut fresh = self.free(ledger);
        fresh.retain(|key| !self.allowed.contains(*key));
        // What is already held counts too, or a large deletion could pass in slices.
        let held: usize =
            ledger.holds.iter().filter(|hold| !hold.is_for_a_failure()).map(|hold| hold.objects.len()).sum();
        if let Some(reason) = self.is_empty.then_some(HoldReason::Empty).or_else(|| self.excess(fresh.len() + held)) {
            self.hold(ledger, reason, &fresh);
        }
    }

    /// The candidates that would go with no further consent. A hold for a failure ends by itself, so it does not count.
    fn free(&self, ledger: &Ledger) -> Vec<&Key> {
        let needs_consent =
            |token| ledger.holds.iter().any(|hold| !hold.is_for_a_failure() && hold.objects.contains(&token));
        let is_decided = |token| needs_consent(token) || ledger.cleared.contains(&token);
        self.candidates.iter().copied().filter(|key| !is_decided(Token::of(key))).collect()
    }

    fn hold(&self, ledger: &mut Ledger, reason: HoldReason, keys: &[&Key]) {
        if !keys.is_empty() {
            let new = Hold::new(reason, self.commit, keys, self.nonce);
            self.shrink(ledger, |_, token| !new.objects.contains(token));
            ledger.holds.push(new);
        }
    }

    fn shrink(&self, ledger: &mut Ledger, stays: impl Fn(&Hold, &Token) -> bool) {
        for hold in &mut ledger.holds {
            let staying: Tokens = hold.objects.iter().copied().filter(|token| stays(hold, token)).collect();
            if staying.len() < hold.objects.len() {
                hold.objects = staying;
                hold.name(self.pending.iter().copied());
            }
        }
        ledger.holds.retain(|hold| !hold.objects.is_empty());
    }

    fn excess(&self, count: usize) -> Option<HoldReason> {
        let limit = match self.limit {
            MaxDeletions::Count(most) => (count > most).then(|| most.to_string()),
            MaxDeletions::Share(percent) => {
                (count > ALWAYS_PASS && count * 100 > self.members * percent as usize).then(|| format!("{percent}%"))
            }
        };
        limit.map(|limit| HoldReason::TooMany { members: self.members, limit })
    }
}

/// An object that could not be applied.
pub struct Failing<'a> {
    pub key: &'a Key,
    /// Stands for what failed: the manifest, or all of a collection that could not be read.
    pub token: Token,
}

/// After the applies: holds the deletions that came with a new failure, and frees those whose failure has ended.
/// `unapplied` is all that still differs from git: not to have been tried is not to have succeeded.
pub fn weigh_failures(
    ledger: &mut Ledger,
    doomed: &[&Key],
    failing: &[Failing],
    unapplied: &[&Key],
    commit: &str,
    nonce: &str,
) {
    let blocking: HashSet<_> =
        failing.iter().map(|failure| failure.key).chain(unapplied.iter().copied()).map(Token::of).collect();
    ledger.holds.retain(|hold| match &hold.reason {
        HoldReason::Failure { blockers, .. } => blockers.iter().any(|blocker| blocking.contains(blocker)),
        _ => true,
    });
    let new: Vec<_> =
        failing.iter().filter(|failure| !ledger.standing.contains(&failure.token)).map(|f| f.key).collect();
    let is_decided = |token| ledger.holds(token) || ledger.cleared.contains(&token);
    let passing: Vec<_> = doomed.iter().copied().filter(|key| !is_decided(Token::of(key))).collect();
    if !new.is_empty() && !passing.is_empty() {
        let blockers: Tokens = new.iter().map(|key| Token::of(key)).collect();
        let reason = HoldReason::Failure { names: some_of(&new, 3), blockers };
        ledger.holds.push(Hold::new(reason, commit, &passing, nonce));
    }
}
