//! Deleting what left git, once nothing speaks against it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::pass::Pass;
use super::{Engine, Progress, Role, Written};
use crate::api::AccessError;
use crate::apply::{Removed, WriteError};
use crate::desired::tier;
use crate::model::key::{AUTOSCALER, CONFIG_MAP, Collection, Key, SECRET};
use crate::model::live::Live;
use crate::model::problem::{Action, Problem, Reason};
use crate::model::state::Token;

impl Engine {
    pub(super) async fn prune(&mut self, pass: &mut Pass<'_>, is_through: bool) {
        self.weigh_failures(pass);
        if is_through {
            let ledger = &mut self.state.deletions;
            let mut free = pass.plan.doomed.clone();
            free.retain(|live| !ledger.holds(Token::of(&live.key)));
            ledger.cleared.extend(free.iter().map(|live| Token::of(&live.key)));
            let mut releases = pass.plan.releases.clone();
            [&mut free, &mut releases].into_iter().for_each(|all| all.retain(|live| self.failures.is_due(&live.key)));
            self.release_moved(pass, &mut free, &mut releases).await;
            free.sort_by_key(|live| std::cmp::Reverse(tier(&live.key.collection)));
            for group in free.chunk_by(|a, b| tier(&a.key.collection) == tier(&b.key.collection)) {
                let unused = self.unused(pass, group).await;
                self.remove(pass, &unused, Action::Deleted).await;
            }
            releases.retain(|live| live.is_member());
            self.remove(pass, &releases, Action::Released).await;
        }
        self.report_holds(pass.outcome);
    }

    /// Those of `doomed` that no workload needs. The others are looked at again later.
    async fn unused(&mut self, pass: &mut Pass<'_>, doomed: &[Arc<Live>]) -> Vec<Arc<Live>> {
        let mut mounted = BTreeMap::<_, HashSet<&Key>>::new();
        for live in doomed.iter().filter(|live| live.key.is(CONFIG_MAP) || live.key.is(SECRET)) {
            mounted.entry(live.key.namespace()).or_default().insert(&live.key);
        }
        let mut waiting = BTreeMap::new();
        for (namespace, candidates) in mounted {
            let all_wait =
                |problem: Problem| candidates.iter().map(|key| (Key::clone(key), problem.clone())).collect::<Vec<_>>();
            let in_use = |why: String| Problem::new(Reason::InUse, format!("left git, and is waiting: {why}"));
            let found = match crate::observe::users_of(&self.cluster, namespace, &candidates).await {
                Ok(users) => {
                    users.into_iter().map(|(key, user)| (key, in_use(format!("{user} still uses it")))).collect()
                }
                Err(AccessError::Denied(_)) => match self.unfinished_workload(pass, namespace).await {
                    Some(workload) => {
                        all_wait(in_use(format!("croft may not list pods, and {workload} has not rolled out")))
                    }
                    None => Vec::new(),
                },
                Err(error) => all_wait(error.problem(false)),
            };
            waiting.extend(found.into_iter().rev());
        }
        // The pods of a workload that was just deleted go within moments.
        let has_deleted = pass.outcome.written.iter().any(|written| written.change.action == Action::Deleted);
        for (key, problem) in &waiting {
            pass.outcome.is_worth_waiting |=
                !self.is_dry_run() && self.failures.get(key).map_or(has_deleted, |known| known.backoff.failures < 2);
            self.failures.fail(key, problem.clone().about(key), None);
        }
        doomed.iter().filter(|live| !waiting.contains_key(&live.key)).cloned().collect()
    }

    async fn remove(&mut self, pass: &mut Pass<'_>, objects: &[Arc<Live>], action: Action) {
        let cluster = self.cluster.clone();
        let (writer, previews) = (self.writer(&cluster, false), self.role == Role::Preview);
        let resource_of = |collection: &Collection| {
            self.resources.get(collection).filter(|_| self.store.is_listed(collection)).cloned()
        };
        let objects: Vec<_> =
            objects.iter().filter_map(|live| Some((live, resource_of(&live.key.collection)?))).collect();
        (pass.progress)(Progress::Planned(objects.len()));
        let results = stream::iter(&objects).map(async |(live, resource)| {
            let before = if previews { cluster.get(resource, &live.key).await.ok().flatten() } else { None };
            let left: Result<_, WriteError> = match action {
                Action::Released => writer.release(resource, live).await.map(Some),
                _ => writer.delete(resource, live).await.map(|removed| match removed {
                    Removed::Gone => None,
                    Removed::Terminating(live) => Some(*live),
                }),
            };
            (live, resource, before, left)
        });
        let mut results = std::pin::pin!(results.buffer_unordered(self.concurrency()));
        while let Some((live, resource, before, left)) = results.next().await {
            let key = &live.key;
            let left = match left {
                Ok(left) => left,
                Err(error) => {
                    (pass.progress)(Progress::Done(None));
                    if !self.is_worth_a_new_look(pass, key, &error) {
                        let Problem { reason, message, .. } = error.problem(key.is(SECRET));
                        let problem = Problem::new(reason, format!("left git, but could not be {action}: {message}"));
                        self.failures.fail(key, problem.about(key), None);
                    }
                    continue;
                }
            };
            let mut written = Written::new(key, &resource.api_version, &live.uid, action);
            // What SOPS decrypted into it can no longer be told.
            written.secret |= self.setup.settings.sops.secret_name.is_some() || crate::source::own_age_keys().is_some();
            written.before = before.filter(|_| action == Action::Deleted);
            self.failures.succeed(key);
            match left {
                _ if writer.dry_run => {}
                Some(left) => {
                    if action == Action::Deleted {
                        pass.plan.notes.push(crate::decide::terminating(&left));
                        self.pass_again_at(Instant::now() + std::time::Duration::from_secs(1));
                    }
                    self.store.record(key, Some(left));
                }
                None => self.store.record_deleted(live),
            }
            self.state.deletions.cleared.remove(&Token::of(key));
            if key.is(AUTOSCALER) && !writer.dry_run {
                self.autoscalers.targets.clear();
                pass.outcome.is_worth_waiting = true;
                self.pass_again_at(Instant::now());
            }
            self.announce(pass, written);
        }
    }
}
