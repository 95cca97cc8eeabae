//! Which commit is in force, and what it asks for.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Engine, Halt, Outcome, Role};
use crate::desired::{Desired, Resolver};
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::{Key, group_of};
use crate::model::problem::{Problem, Reason};
use crate::model::state::{OverallHealth, Phase, SourceId, Status};
use crate::model::text::short_id;
use crate::source::{Head, Kept, Snapshot, source_id};

/// A commit, with what it asks for under the settings in force.
#[derive(Clone)]
pub(super) struct Target {
    pub revision: Arc<Snapshot>,
    pub desired: Arc<Desired>,
}

/// A head that loaded and yet is not applied: it defines an object twice, or failed its dry run.
pub(super) struct SetAside {
    pub revision: Arc<Snapshot>,
    pub problems: Vec<Problem>,
    pub retry: Option<Backoff>,
}

#[derive(Default)]
pub(super) struct Revisions {
    resolved: Option<Target>,
    /// Counts how often some kind of `resolved` could not be found.
    pub rediscovery: Backoff,
    /// The commit in force and the last healthy one.
    known: Vec<Arc<Snapshot>>,
    /// Why an earlier commit could not be loaded.
    unloadable: Option<(String, String, Backoff)>,
    pub set_aside: Option<SetAside>,
    /// What trailers allow to be deleted, as of this commit.
    pub allowed: Option<(String, HashSet<Key>)>,
    /// What this commit has under the paths of other instances.
    pub elsewhere: Option<(String, HashSet<Key>)>,
}

impl Revisions {
    pub fn forget_wanted(&mut self) {
        (self.resolved, self.set_aside, self.unloadable, self.allowed) = (None, None, None, None);
    }
}

impl Engine {
    /// The head, unless it is broken or was rolled back.
    pub(super) async fn choose(&mut self, head: &Head, outcome: &mut Outcome) -> Result<Option<Target>, Halt> {
        outcome.problems.extend(head.problems().cloned());
        outcome.head = head.rejected.as_ref().map(|(commit, _)| commit.clone());
        let rollout = &mut self.state.rollout;
        let is_superseded = |id: &str| head.revision.as_ref().is_some_and(|revision| revision.commit.id != id);
        rollout.rolled_back.take_if(|back| is_superseded(&back.commit.id) || !self.setup.settings.health.rollback);
        let fallback = if let Some(back) = &rollout.rolled_back {
            let (commit, to) = (short_id(&back.commit.id), short_id(&back.to));
            let message = format!(
                "commit {commit} was rolled back to {to}: {}. Push a fix: the next commit is tried",
                back.cause
            );
            outcome.problems.push(Problem::new(Reason::RolledBack, message));
            outcome.head.get_or_insert_with(|| back.commit.clone());
            Some(back.to.clone())
        } else {
            if let Some(revision) = &head.revision {
                match self.resolve_head(revision).await {
                    Ok(target) => return Ok(Some(target)),
                    Err(problems) => outcome.problems.extend(problems),
                }
                outcome.head.get_or_insert_with(|| revision.commit.clone());
            }
            self.state.status.revision_id().filter(|_| self.role == Role::Agent).map(str::to_owned)
        };
        let Some(id) = fallback else { return Ok(None) };
        match self.earlier(&id).await {
            Ok(revision) => {
                Ok(Some(self.resolve(&revision).await).filter(|target| target.desired.duplicates.is_empty()))
            }
            Err(why) => {
                let message = format!(
                    "nothing is repaired meanwhile, as the last good commit {} cannot be read: {why}",
                    short_id(&id)
                );
                Err(Problem::new(Reason::FetchFailed, message).into())
            }
        }
    }

    async fn resolve_head(&mut self, revision: &Arc<Snapshot>) -> Result<Target, Vec<Problem>> {
        self.revisions.set_aside.take_if(|earlier| !Arc::ptr_eq(&earlier.revision, revision));
        if let Some(SetAside { problems, retry, .. }) = &self.revisions.set_aside
            && retry.is_none_or(|retry| !retry.is_due())
        {
            let (problems, retry) = (problems.clone(), *retry);
            retry.into_iter().for_each(|retry| self.pass_again_at(retry.due));
            return Err(problems);
        }
        let target = self.resolve(revision).await;
        if target.desired.duplicates.is_empty() {
            return Ok(target);
        }
        let problems = target.desired.duplicates.clone();
        self.revisions.set_aside =
            Some(SetAside { revision: revision.clone(), problems: problems.clone(), retry: None });
        Err(problems)
    }

    /// A commit that was in force before, or why it cannot be had.
    pub(super) async fn earlier(&mut self, id: &str) -> Result<Arc<Snapshot>, String> {
        if let Some(known) = self.revisions.known.iter().find(|known| known.commit.id == id) {
            return Ok(known.clone());
        }
        let changed =
            self.state.source.as_ref().map(|stored| stored.differences(&source_id(&self.setup))).unwrap_or_default();
        if !changed.is_empty() {
            return Err(format!("{} changed since", changed.join(" and ")));
        }
        let failed = self.revisions.unloadable.take().filter(|(failed, ..)| failed == id);
        let (why, backoff) = match failed {
            Some((_, why, backoff)) if !backoff.is_due() => (why, backoff),
            failed => match self.archive.fork().revision(&self.setup, id).await {
                Ok(revision) => {
                    let revision = Arc::new(revision);
                    self.revisions.known.push(revision.clone());
                    return Ok(revision);
                }
                Err(problems) => {
                    let mut backoff = failed.map(|(.., backoff)| backoff).unwrap_or_default();
                    backoff.fail(5 * MINUTE);
                    (problems.first().map(ToString::to_string).unwrap_or_default(), backoff)
                }
            },
        };
        self.pass_again_at(backoff.due);
        self.revisions.unloadable = Some((id.to_owned(), why.clone(), backoff));
        Err(why)
    }

    async fn resolve(&mut self, revision: &Arc<Snapshot>) -> Target {
        let known = self.revisions.resolved.clone().filter(|known| Arc::ptr_eq(&known.revision, revision));
        match known {
            Some(known) if !(lacks_kinds(&known.desired) && self.revisions.rediscovery.is_due()) => {
                return self.expect_kinds(known);
            }
            Some(_) => {}
            None => {
                self.failures.reset_backoff();
                self.unreadable.values_mut().for_each(|(_, backoff)| *backoff = Backoff::default());
                self.revisions.rediscovery = Backoff::default();
            }
        }
        let kinds: BTreeSet<_> = revision.objects.iter().map(|object| (object.api_version(), object.kind())).collect();
        for (version, kind) in &kinds {
            if !matches!(self.discovery.find(version, kind), Ok(Some(_))) {
                self.discovery.forget_version(version);
            }
        }
        self.discovery.learn(kinds.iter().map(|(version, _)| *version).collect::<BTreeSet<_>>()).await;
        let resolver = Resolver {
            settings: &self.setup.settings,
            scope: &self.setup.scope,
            instance: &self.cluster.instance,
            digest_key: &self.state.digest_key,
        };
        let desired = resolver.resolve(&revision.objects, |object| {
            let (version, kind) = (object.api_version(), object.kind());
            let found = self.discovery.find(version, kind).map_err(|error| {
                Problem::new(Reason::Unavailable, format!("cannot discover {version}: {error}. croft tries again"))
            })?;
            let remedy = if group_of(version).contains('.') { ", or have its CRD installed" } else { "" };
            found.ok_or_else(|| {
                Problem::new(
                    Reason::UnknownKind,
                    format!("the cluster has no kind {kind} in {version}. Correct the apiVersion or the kind{remedy}"),
                )
            })
        });
        self.revisions.rediscovery.fail(MINUTE);
        let target = Target { revision: revision.clone(), desired: Arc::new(desired) };
        self.revisions.resolved = Some(target.clone());
        self.expect_kinds(target)
    }

    fn expect_kinds(&mut self, target: Target) -> Target {
        if lacks_kinds(&target.desired) {
            self.pass_again_at(self.revisions.rediscovery.due);
        }
        target
    }

    /// The source that `revision` is applied under.
    pub(super) fn source_of(&self, revision: &Snapshot) -> SourceId {
        let stored = self.state.source.clone().filter(|_| revision.git.is_none());
        let loaded = stored.unwrap_or_else(|| revision.source.clone());
        SourceId { default_namespace: self.setup.scope.default_namespace().to_owned(), ..loaded }
    }

    /// Makes `revision` the commit in force.
    pub(super) fn put_in_force(&mut self, revision: &Arc<Snapshot>) {
        let (state, id) = (&mut self.state, &revision.commit.id);
        let previous = state.status.revision.replace(revision.commit.clone()).map(|commit| commit.id);
        if previous.as_ref() != Some(id) {
            let parents = revision.git.as_ref().map(|commit| commit.parents.clone()).unwrap_or_default();
            let older = std::mem::replace(&mut state.status.ancestors, parents);
            if previous.is_some_and(|previous| state.status.ancestors.contains(&previous)) {
                state.status.ancestors.extend(older);
                state.status.ancestors.truncate(Status::MOST_ANCESTORS);
            }
            // The intent is stored with this, and must not pass for the commit's result.
            (state.status.phase, state.status.health, state.status.head) =
                (Phase::Applying, OverallHealth::Unknown, None);
            state.retired.clear();
            state.deletions.standing = state.deletions.known.clone();
            (state.status.problems, state.status.problem_count) = Default::default();
            (state.status.notes, state.status.note_count) = Default::default();
        }
        if let Some(branch) = revision.git.as_ref().and_then(|commit| commit.branch.as_ref()) {
            state.branch = Some(branch.clone());
        }
        let healthy = state.rollout.healthy.as_ref().filter(|_| self.setup.settings.health.rollback);
        self.revisions.known.retain(|known| known.commit.id != *id && Some(&known.commit.id) == healthy);
        self.revisions.known.push(revision.clone());
        self.keep_commits();
    }

    pub(super) fn keep_commits(&self) {
        let healthy = self.state.rollout.healthy.clone().filter(|_| self.setup.settings.health.rollback);
        self.archive.keep(Kept { in_force: self.state.status.revision_id().map(str::to_owned), healthy });
    }
}

pub(super) fn lacks_kinds(desired: &Desired) -> bool {
    desired.refused.iter().any(|refusal| matches!(refusal.problem.reason, Reason::UnknownKind | Reason::Unavailable))
}
