//! Feeding the rules on holds with what a pass knows.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::pass::Pass;
use super::{Engine, Outcome};
use crate::decide::holds::{self, Failing, Review};
use crate::desired::Placed;
use crate::model::key::{Collection, JOB, Key};
use crate::model::problem::{Problem, Reason};
use crate::model::state::{Distrust, HoldReason, Token};

/// How many failures the state remembers. One that it does not remember counts as new, and so holds deletions.
const MOST_KNOWN_FAILURES: usize = 500;

const RECOVERY: &str = "the state was lost or damaged, so this is a recovery. Lost are the history, pauses, holds, \
    which Jobs have run, and the members of kinds that git no longer has: look for those by their label";

impl Engine {
    /// Takes note of a recovery or a new source, and of all that is outside git at that moment.
    fn update_distrust(&mut self, pass: &mut Pass, absent_jobs: &[&Key]) {
        let (source, plan) = (self.source_of(&pass.target.revision), &pass.plan);
        let changed = self.state.source.as_ref().map(|stored| stored.differences(&source)).unwrap_or_default();
        self.state.source = Some(source);
        let reason = if std::mem::take(&mut self.state.recovering) {
            pass.outcome.notes.push(Problem::new(Reason::Recovery, RECOVERY));
            Some(HoldReason::Recovery)
        } else {
            (!changed.is_empty())
                .then(|| HoldReason::SourceChanged { settings: changed.into_iter().map(str::to_owned).collect() })
        };
        let ledger = &mut self.state.deletions;
        if let Some(reason) = reason {
            self.state.rollout.healthy = None;
            let objects = ledger.distrust.take().map(|earlier| earlier.objects).unwrap_or_default();
            ledger.distrust = Some(Distrust { reason, unseen: self.state.collections.clone(), objects });
        }
        let Some(Distrust { reason, unseen, objects }) = &mut ledger.distrust else { return };
        let jobs = absent_jobs.iter().copied().filter(|_| *reason == HoldReason::Recovery);
        let outside = plan.orphans.iter().map(|live| &live.key).chain(jobs);
        objects.extend(outside.filter(|key| unseen.contains(&key.collection)).map(Token::of));
        let has_unknown_jobs = |collection: &Collection| {
            plan.unknown.iter().any(|job| job.key.is(JOB) && job.key.collection == *collection)
        };
        unseen.retain(|collection| {
            self.state.collections.contains(collection)
                && (!self.store.is_listed(collection) || has_unknown_jobs(collection))
        });
    }

    pub(super) async fn decide_holds(&mut self, pass: &mut Pass<'_>) {
        let is_absent_job = |step: &&crate::decide::Step| step.live.is_none() && step.placed.key.is(JOB);
        let absent_jobs: Vec<_> =
            pass.plan.steps.iter().filter(is_absent_job).map(|step| step.placed.clone()).collect();
        let mut absent_jobs: Vec<_> = absent_jobs.iter().map(|job| &job.key).collect();
        self.update_distrust(pass, &absent_jobs);
        let Pass { plan, target, .. } = pass;
        let (revision, desired) = (&target.revision, &target.desired);
        // A Job waits only in a recovery. Otherwise, to be in git is to have returned.
        let recovery =
            self.state.deletions.distrust.as_ref().filter(|distrust| distrust.reason == HoldReason::Recovery);
        let of_recovery = self
            .state
            .deletions
            .holds
            .iter()
            .filter(|hold| hold.reason == HoldReason::Recovery)
            .map(|hold| &hold.objects);
        let waiting: Vec<_> = of_recovery.chain(recovery.map(|distrust| &distrust.objects)).collect();
        absent_jobs.retain(|key| waiting.iter().any(|objects| objects.contains(&Token::of(key))));
        let is_whole = self.state.collections.iter().all(|collection| self.store.is_listed(collection))
            && plan.unknown.iter().all(|placed| !placed.key.is(JOB));
        let is_back = |key: &&Key| !key.is(JOB) || self.store.labelled(key).is_some();
        let (controls, nonce, nothing) = (self.controls.clone(), Timestamp::now().to_string(), HashSet::new());
        let mut review = Review {
            commit: &revision.commit.id,
            nonce: &nonce,
            candidates: plan.doomed.iter().map(|live| &live.key).chain(absent_jobs.iter().copied()).collect(),
            pending: plan.orphans.iter().map(|live| &live.key).chain(absent_jobs).collect(),
            returned: (!is_whole).then(|| desired.mentioned.iter().filter(is_back).map(Token::of).collect()),
            members: self.store.members().count() + self.store.inherited.len(),
            limit: self.setup.settings.sync.max_deletions,
            is_empty: desired.objects.is_empty(),
            approved: controls.approved(),
            allowed: &nothing,
        };
        let mut ledger = self.state.deletions.clone();
        review.decide(&mut ledger);
        // Trailers cost a look at history, so they are read only when they could matter.
        let may_be_lifted =
            ledger.holds.iter().any(|hold| matches!(hold.reason, HoldReason::TooMany { .. } | HoldReason::Empty));
        if may_be_lifted && self.state.rollout.rolled_back.is_none() {
            let since = self.state.rollout.completed.as_deref();
            let allowed = match self.revisions.allowed.take().filter(|(commit, _)| *commit == revision.commit.id) {
                Some((_, allowed)) => allowed,
                None => self.archive.fork().allowed_deletions(&self.setup, revision, since).await,
            };
            review.allowed = &self.revisions.allowed.insert((revision.commit.id.clone(), allowed)).1;
            ledger = self.state.deletions.clone();
            review.decide(&mut ledger);
        }
        self.state.deletions = ledger;
    }

    pub(super) fn weigh_failures(&mut self, pass: &Pass) {
        let (plan, desired) = (&pass.plan, &pass.target.desired);
        let refused = desired
            .refused
            .iter()
            .map(|refusal| Failing { key: &refusal.key, token: Token::of_manifest(&refusal.key, refusal.digest) });
        let failed = self.failures.iter().filter_map(|(key, failure)| Some(Failing { key, token: failure.change? }));
        let unread = plan.unknown.iter().filter(|placed| self.unreadable.contains_key(&placed.key.collection));
        let unread = unread.filter_map(|placed| {
            Some(Failing { key: &placed.key, token: *desired.collections.get(&placed.key.collection)? })
        });
        let mut failing: Vec<_> = refused.chain(failed).chain(unread).collect();
        failing.sort_by_key(|failure| failure.key);
        let doomed: Vec<_> = plan.doomed.iter().map(|live| &live.key).collect();
        let changes = plan.steps.iter().filter(|step| !step.cause.is_repair()).map(|step| &step.placed);
        let is_applied = |placed: &&Arc<Placed>| {
            self.store.labelled(&placed.key).is_some_and(|live| live.facts.digest == Some(placed.digest))
        };
        let unapplied: Vec<_> =
            changes.chain(&plan.unknown).filter(|placed| !is_applied(placed)).map(|placed| &placed.key).collect();
        let ledger = &mut self.state.deletions;
        holds::weigh_failures(
            ledger,
            &doomed,
            &failing,
            &unapplied,
            &pass.target.revision.commit.id,
            &Timestamp::now().to_string(),
        );
        ledger.known = failing
            .iter()
            .map(|failure| failure.token)
            .take(MOST_KNOWN_FAILURES)
            .chain(desired.collections.values().copied())
            .collect();
    }

    pub(super) fn report_holds(&self, outcome: &mut Outcome) {
        let ledger = &self.state.deletions;
        outcome.held = ledger.held();
        for hold in &ledger.holds {
            let object = hold.names.first().filter(|_| hold.objects.len() == 1).cloned();
            outcome.problems.push(Problem { object, ..Problem::new(Reason::Held, hold.message()) });
        }
    }
}
