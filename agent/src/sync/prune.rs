//! Gathering the evidence that deletions need, and carrying out the rulings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Syncer;
use super::pass::Pass;
use crate::decide::{self, Dependents, Grounds, Plan, Ruling, Users};
use crate::desired::tier;
use crate::model::change::Action;
use crate::model::evidence::Evidence;
use crate::model::key::{AUTOSCALER, Key};
use crate::model::live::Live;
use crate::model::state::Token;
use crate::observe::{Usage, owned_data, users_of};
use crate::source::Handovers;

/// What the guards have asked of the cluster.
#[derive(Default)]
struct Answers {
    users: Users,
    dependents: Dependents,
}

impl Pass<'_> {
    /// Workloads go before what they use.
    pub async fn prune(&mut self, plan: &Plan, is_through: bool) {
        self.trace_gaps(plan).await;
        let handovers = self.read_handovers(plan, is_through).await;
        self.decide(|situation, state| decide::review_after_applies(state, plan, situation, &handovers, is_through));
        let mut orphans = Vec::from_iter(&plan.orphans);
        orphans.sort_by_key(|live| Reverse(tier(&live.key.collection)));
        let (mut released, mut answers) = (Vec::new(), Answers::default());
        for group in orphans.chunk_by(|a, b| tier(&a.key.collection) == tier(&b.key.collection)) {
            // The workloads have gone by the first such question, so one round of lists serves the later tiers too.
            if !self.asking(&Ruling::AskForUsers, group, is_through, &handovers, &answers).is_empty() {
                let asked = self.asking(&Ruling::AskForUsers, &orphans, is_through, &handovers, &answers);
                answers.users.extend(self.read_users(plan, &asked).await);
            }
            let asked = self.asking(&Ruling::AskForDependents, group, is_through, &handovers, &answers);
            answers.dependents = self.read_dependents(&asked).await;
            let mut deleted = Vec::new();
            for (live, ruling) in self.rule(group, is_through, &handovers, &answers) {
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
        for (live, ruling) in self.rule(&Vec::from_iter(&plan.orphans), false, &Evidence::PENDING, &Answers::default())
        {
            self.report_ruling(&live.key, ruling);
        }
    }

    fn rule<'l>(
        &mut self,
        orphans: &[&'l Arc<Live>],
        is_through: bool,
        handovers: &Evidence<Handovers>,
        Answers { users, dependents }: &Answers,
    ) -> Vec<(&'l Arc<Live>, Ruling)> {
        self.decide(|situation, state| {
            let grounds = Grounds { situation, ledger: &state.deletions, is_through, handovers, users, dependents };
            orphans.iter().map(|live| (*live, decide::deletion(live, &grounds))).collect()
        })
    }

    /// Those of `orphans` whose ruling is this question, and whose next try is due.
    fn asking<'l>(
        &mut self,
        question: &Ruling,
        orphans: &[&'l Arc<Live>],
        is_through: bool,
        handovers: &Evidence<Handovers>,
        answers: &Answers,
    ) -> Vec<&'l Live> {
        let rulings = self.rule(orphans, is_through, handovers, answers).into_iter();
        let asking = rulings.filter(|(live, ruling)| ruling == question && self.syncer.retries.is_due(&live.key));
        asking.map(|(live, _)| &**live).collect()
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
            Ruling::Delete | Ruling::Release | Ruling::Wait | Ruling::AskForUsers | Ruling::AskForDependents => {}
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

    /// What uses each of `asked`.
    async fn read_users(&mut self, plan: &Plan, asked: &[&Live]) -> Users {
        let mut users = Users::new();
        for (namespace, asked) in by_namespace(asked) {
            let keys: HashSet<_> = asked.iter().map(|live| &live.key).collect();
            let rehearsed = self.changes.written.iter().filter(|_| self.is_dry_run());
            let outdated = rehearsed.map(|written| &written.change.object).collect();
            let usage = users_of(&self.syncer.cluster, namespace, &keys, &self.target.desired, &outdated).await;
            let (found, of_the_rest) = match usage {
                Ok(Usage { users, is_blind: false }) => (users, Evidence::Known(None)),
                Ok(Usage { users, is_blind: true }) => {
                    self.read_health().await;
                    let with_orphans = !self.is_dry_run();
                    let workload = self.decide(|situation, state| {
                        decide::unfinished_workload(namespace, plan, situation, state, with_orphans).cloned()
                    });
                    let doubt = workload.map(|key| format!("croft may not list pods, and {key} has not rolled out"));
                    (users, Evidence::Known(doubt))
                }
                Err(error) => (HashMap::new(), Evidence::failed(error.problem(false))),
            };
            users.extend(keys.into_iter().map(|key| (key.clone(), of_the_rest.clone())));
            users.extend(
                found.into_iter().map(|(key, user)| (key, Evidence::Known(Some(format!("{user} still uses it"))))),
            );
        }
        users
    }

    /// What would go with each of `asked`: data, or a member that git still has.
    async fn read_dependents(&self, asked: &[&Live]) -> Dependents {
        let mut dependents = Dependents::new();
        for (namespace, asked) in by_namespace(asked) {
            let keys: Vec<_> = asked.iter().map(|live| &live.key).collect();
            let data = owned_data(&self.syncer.cluster, namespace, &keys).await;
            let members = self.syncer.observer.observed().objects.members();
            let in_git = members.filter(|live| self.target.desired.mentioned.contains(&live.key));
            let owning: HashMap<_, _> =
                in_git.flat_map(|live| live.facts.owners.iter().map(|owner| (owner, &live.key))).collect();
            for live in asked {
                let member = owning.get(&live.uid).map(|key| format!("{key}, which git still has"));
                let found = match &data {
                    Ok(data) => Evidence::Known(data.get(&live.uid).cloned().or(member)),
                    Err(error) => Evidence::failed(error.problem(false)),
                };
                dependents.insert(live.key.clone(), found);
            }
        }
        dependents
    }

    /// Finds out which objects the commit's gaps have lost.
    async fn trace_gaps(&mut self, plan: &Plan) {
        let commit = self.decide(|situation, state| decide::commit_before_gaps(state, plan, situation));
        let mut before = self.syncer.selector.archive.before_gaps(&self.syncer.setup, commit.as_deref()).await;
        // A folder can be compared with no access to git. That shows the most that a commit of it could delete.
        if self.target.snapshot.git.is_none() && before.failure().is_some() {
            before = Evidence::Known(None);
        }
        if before.is_pending() {
            self.await_git(&before, "deletions wait for git to tell what the files that are now skipped had in them");
            self.report.is_unfinished = true;
        }
        self.decide(|situation, state| decide::trace_gaps(state, plan, situation, &before));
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

fn by_namespace<'l>(objects: &[&'l Live]) -> BTreeMap<Option<&'l str>, Vec<&'l Live>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    objects.iter().for_each(|live| groups.entry(live.key.namespace()).or_default().push(*live));
    groups
}
