//! Gathering the evidence that deletions need, and carrying out the rulings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Syncer;
use super::pass::Pass;
use crate::api::AccessError;
use crate::decide::{self, Grounds, Plan, Ruling, Users};
use crate::desired::tier;
use crate::model::change::Action;
use crate::model::evidence::Evidence;
use crate::model::key::{AUTOSCALER, Key};
use crate::model::live::Live;
use crate::model::state::Token;
use crate::observe::users_of;
use crate::source::Handovers;

impl Pass<'_> {
    /// Workloads go before what they use.
    pub async fn prune(&mut self, plan: &Plan, is_through: bool) {
        let handovers = self.read_handovers(plan, is_through).await;
        self.decide(|situation, state| decide::review_after_applies(state, plan, situation, &handovers, is_through));
        let mut orphans = Vec::from_iter(&plan.orphans);
        orphans.sort_by_key(|live| Reverse(tier(&live.key.collection)));
        let mut released = Vec::new();
        for group in orphans.chunk_by(|a, b| tier(&a.key.collection) == tier(&b.key.collection)) {
            let rulings = self.rule(group, is_through, &handovers, &Users::new());
            let asked = rulings
                .iter()
                .filter(|(live, ruling)| *ruling == Ruling::AskForUsers && self.syncer.retries.is_due(&live.key));
            let users = self.read_users(plan, asked.map(|(live, _)| &live.key).collect()).await;
            let mut deleted = Vec::new();
            for (live, ruling) in self.rule(group, is_through, &handovers, &users) {
                match ruling {
                    Ruling::Delete => deleted.push(live),
                    Ruling::Release => released.push(live),
                    other => self.report_ruling(&live.key, other),
                }
            }
            self.executor().0.remove(&deleted, Action::Deleted).await;
        }
        self.executor().0.remove(&released, Action::Released).await;
        if !self.is_dry_run() {
            self.follow_up();
        }
    }

    /// For a pass that deletes nothing, and still says what would stay.
    pub fn rule_on_orphans_unpruned(&mut self, plan: &Plan) {
        for (live, ruling) in self.rule(&Vec::from_iter(&plan.orphans), false, &Evidence::PENDING, &Users::new()) {
            self.report_ruling(&live.key, ruling);
        }
    }

    fn rule<'l>(
        &mut self,
        orphans: &[&'l Arc<Live>],
        is_through: bool,
        handovers: &Evidence<Handovers>,
        users: &Users,
    ) -> Vec<(&'l Arc<Live>, Ruling)> {
        self.decide(|situation, state| {
            let grounds = Grounds { situation, ledger: &state.deletions, is_through, handovers, users };
            orphans.iter().map(|live| (*live, decide::deletion(live, &grounds))).collect()
        })
    }

    fn report_ruling(&mut self, key: &Key, ruling: Ruling) {
        match ruling {
            Ruling::Keep(note) => self.findings.notes.push(note),
            Ruling::Stuck(problem) => self.findings.problems.push(problem),
            Ruling::Postpone(problem) => {
                // The pods of a workload that was just deleted go within moments.
                let is_fresh = match self.syncer.retries.attempts(key) {
                    0 => self.changes.deleted().next().is_some(),
                    attempts => attempts < 2,
                };
                self.report.is_worth_waiting |= is_fresh && !self.is_dry_run();
                self.syncer.retries.fail(key, problem, None);
            }
            Ruling::Delete | Ruling::Release | Ruling::Wait | Ruling::AskForUsers => {}
        }
    }

    async fn read_handovers(&mut self, plan: &Plan, is_through: bool) -> Evidence<Handovers> {
        if !is_through || !self.decide(|situation, _| decide::needs_handovers(plan, situation)) {
            return Evidence::PENDING;
        }
        let Syncer { cluster, setup, keeper, selector, observer, siblings, .. } = &mut *self.syncer;
        let handovers = siblings
            .handovers(
                (cluster, &mut selector.archive, observer.discovery(), setup),
                &self.target.snapshot,
                plan,
                &keeper.state,
            )
            .await;
        self.await_git(&handovers, "deletions wait until it is known whether the files have moved to another instance");
        self.report.is_unfinished |= handovers.is_pending();
        handovers
    }

    /// What uses each of `keys`, which are ConfigMaps and Secrets.
    async fn read_users(&mut self, plan: &Plan, keys: Vec<&Key>) -> Users {
        let mut by_namespace = BTreeMap::<_, HashSet<&Key>>::new();
        for key in keys {
            by_namespace.entry(key.namespace()).or_default().insert(key);
        }
        let mut users = Users::new();
        for (namespace, keys) in by_namespace {
            let (found, of_the_rest) = match users_of(&self.syncer.cluster, namespace, &keys).await {
                Ok(found) => (found, Evidence::Known(None)),
                Err(AccessError::Denied(_)) => {
                    self.read_health().await;
                    let with_orphans = !self.is_dry_run();
                    let workload = self.decide(|situation, state| {
                        decide::unfinished_workload(namespace, plan, situation, state, with_orphans).cloned()
                    });
                    (
                        Vec::new(),
                        Evidence::Known(
                            workload.map(|key| format!("croft may not list pods, and {key} has not rolled out")),
                        ),
                    )
                }
                Err(error) => (Vec::new(), Evidence::failed(error.problem(false))),
            };
            users.extend(keys.into_iter().map(|key| (key.clone(), of_the_rest.clone())));
            users.extend(
                found
                    .into_iter()
                    .rev()
                    .map(|(key, user)| (key, Evidence::Known(Some(format!("{user} still uses it"))))),
            );
        }
        users
    }

    /// What the deletions have changed that no watch will report.
    fn follow_up(&mut self) {
        let (ledger, timer) = (&mut self.syncer.keeper.state.deletions, &mut self.syncer.timer);
        for key in self.changes.deleted() {
            ledger.cleared.remove(&Token::of(key));
            ledger.allowed.remove(&Token::of(key));
            // Without its autoscaler a workload gets git's `replicas` back, and with room a backlog gets its hold.
            if key.is(AUTOSCALER) || ledger.backlog.is_some() {
                self.report.is_worth_waiting = true;
                timer.at_once();
            }
        }
        // A hold that covered what has moved is smaller now.
        if self
            .changes
            .written
            .iter()
            .any(|written| written.change.action == Action::Released && ledger.holds(Token::of(&written.change.object)))
        {
            self.report.is_worth_waiting = true;
            timer.at_once();
        }
        if !self.changes.terminating.is_empty() {
            timer.at(Instant::now() + Duration::from_secs(1));
        }
    }
}
