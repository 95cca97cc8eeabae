//! Gathering what the choice of a commit rests on, and placing the commit that is chosen.

use std::sync::Arc;

use tokio::time::Instant;

use super::Halt;
use super::controls::Answers;
use crate::decide::{Candidate, Event, Obeyed, Pick, Rollout, advance, deferral, obey};
use crate::desired::{Desired, Placer, Resolver, render_token};
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::evidence::Evidence;
use crate::model::key::JOB;
use crate::model::marks::Instance;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::{CommitInfo, Controls, EndedRequests, SourceId, State, Token, Wait};
use crate::model::text::short_id;
use crate::observe::Observer;
use crate::source::{Archive, Head, Lineage, Relation, Snapshot};

/// The commit that a pass works on.
pub(super) struct Target {
    pub snapshot: Arc<Snapshot>,
    pub desired: Arc<Desired>,
    /// As it will be once the commit is in force.
    pub rollout: Rollout,
    pub ended_requests: EndedRequests,
    pub is_head: bool,
    /// Whether the last pass worked on something else.
    pub is_new: bool,
    /// Why git could not tell whether the commit is older than what has run.
    pub lineage_failure: Option<Problem>,
}

#[derive(Default)]
pub(super) struct Selection {
    /// Absent if there is no commit to work on.
    pub target: Option<Target>,
    /// The head of the branch, if that is not the target.
    pub passed_over: Option<CommitInfo>,
    /// Why that waits, if it does.
    pub wait: Option<Wait>,
    pub problems: Vec<Problem>,
}

/// One round's choice.
struct Chosen {
    pick: Pick,
    /// The token of the head's render, if that was needed.
    render: Option<Token>,
    /// As they are once a control has had its way, and before the pick is in force.
    rollout: Rollout,
    ended_requests: EndedRequests,
}

/// A head that loaded and yet is not applied: it defines an object twice, or has failed its dry run.
struct Obstructed {
    snapshot: Arc<Snapshot>,
    problems: Vec<Problem>,
    /// When to try it again, if that can help.
    retry: Option<Backoff>,
}

/// What a [`Selector`] is lent for one selection.
pub(super) struct Selecting<'a> {
    pub setup: &'a Arc<Setup>,
    pub instance: &'a Instance,
    pub state: &'a mut State,
    pub observer: &'a mut Observer,
    pub controls: &'a Controls,
    /// Whether `git.require` counts.
    pub obeys: bool,
    /// What a new commit waits for, besides that.
    pub wait: Option<Wait>,
    /// Whether the head may be from before a control was set.
    pub polls: bool,
    /// Whether to go on with the last good commit while the head is broken or unknown.
    pub falls_back: bool,
    /// Whether a commit's ancestors are stored, and so worth a fetch even when no Job depends on them.
    pub keeps_ancestors: bool,
}

pub(super) struct Selector {
    pub archive: Archive,
    pub placer: Placer,
    /// The key that the placed digests were made with. Another croft can store another.
    digest_key: String,
    obstructed: Option<Obstructed>,
    render: Option<(Arc<Snapshot>, Token)>,
    /// The number of the last approval that gave an obstructed head another try.
    tried_approval: Option<u64>,
    /// The number of a request whose commit could not be had.
    pub failed_rollback: Option<u64>,
}

impl Selector {
    pub fn new(archive: Archive) -> Self {
        Self {
            archive,
            placer: Placer::default(),
            digest_key: String::new(),
            obstructed: None,
            render: None,
            tried_approval: None,
            failed_rollback: None,
        }
    }

    /// For new settings.
    pub fn forget(&mut self) {
        self.placer.forget();
        (self.obstructed, self.render) = (None, None);
    }

    pub async fn select(
        &mut self,
        head: &Head,
        with: &mut Selecting<'_>,
        selection: &mut Selection,
    ) -> Result<(), Halt> {
        if self.digest_key != with.state.digest_key {
            self.forget();
            self.digest_key.clone_from(&with.state.digest_key);
        }
        let tip = self.newest_that_loads(head, with).await;
        let answers = Answers::gather(self, head, tip.as_ref(), with).await;
        let newest = answers.earlier.clone().or(tip.clone());
        if answers.approval.is_some()
            && std::mem::replace(&mut self.tried_approval, answers.approval) != answers.approval
        {
            self.obstructed = None;
        }
        self.obstructed.take_if(|known| newest.as_ref().is_none_or(|newest| !Arc::ptr_eq(newest, &known.snapshot)));
        loop {
            let Chosen { pick, render, rollout, ended_requests } =
                self.choose(head, newest.as_ref(), &answers, with, selection).await;
            // The commits after one that was approved or promoted go on waiting.
            if let Some((tip, wait)) =
                tip.as_ref().filter(|tip| answers.passes_over(tip)).zip(answers.wait_of_tip(with))
            {
                let waits = deferral(&tip.commit, None, wait, &answers.orders(with));
                if pick == Pick::Head {
                    selection.problems.push(waits);
                    selection.passed_over.get_or_insert_with(|| tip.commit.clone());
                    selection.wait = head.rejected.is_none().then_some(wait);
                } else {
                    selection.problems.push(waits.classed(Class::Unrelated));
                }
            }
            let falls_back = with.falls_back || selection.wait.is_some();
            let (snapshot, as_head) = match (pick, &newest) {
                (Pick::Head, Some(newest)) => (newest.clone(), Some(render)),
                (Pick::RolledBackTo(id), _) => (self.fallback(&id, with, selection).await?, None),
                (Pick::LastGood(id), _) if falls_back => (self.fallback(&id, with, selection).await?, None),
                _ => return Ok(()),
            };
            let is_new = !self.placer.knows(&snapshot);
            let (settings, scope) = (&with.setup.settings, &with.setup.scope);
            let resolver = Resolver { settings, scope, instance: with.instance, digest_key: &self.digest_key };
            let desired = self.placer.place(&snapshot, &resolver, with.observer.discovery()).await;
            if !desired.duplicates.is_empty() && as_head.is_some() {
                self.obstructed = Some(Obstructed { snapshot, problems: desired.duplicates.clone(), retry: None });
                continue;
            }
            if desired.duplicates.is_empty() {
                // The last good commit may itself still have to be compared with what ran before it.
                let (rollout, lineage_failure) = if as_head.is_some() || rollout.rollback().is_none() {
                    self.with_head(&snapshot, &desired, as_head.flatten(), with).await
                } else {
                    let selected = Event::FallbackSelected { commit: &snapshot.commit, parents: snapshot.parents() };
                    (rollout.step(selected), None)
                };
                let is_head = as_head.is_some();
                selection.target =
                    Some(Target { snapshot, desired, rollout, ended_requests, is_head, is_new, lineage_failure });
            }
            return Ok(());
        }
    }

    /// The head's snapshot. While no newer one can come from the branch, new settings are rendered here.
    async fn newest_that_loads(&mut self, head: &Head, with: &Selecting<'_>) -> Option<Arc<Snapshot>> {
        let snapshot = head.snapshot.as_ref()?;
        let is_stale = (head.unreachable.is_some() || head.tip() != head.id())
            && !snapshot.is_rendered_with(with.setup)
            && snapshot.source.differences(&SourceId::of(with.setup)).is_empty();
        let rendered = self.archive.rerender(with.setup, is_stale.then_some(snapshot)).await;
        // Until that is there, the last render stays, which may be newer than the head's own.
        let last = self.archive.kept(snapshot.id()).filter(|_| is_stale);
        Some(rendered.unwrap_or_else(|| last.unwrap_or(snapshot).clone()))
    }

    async fn choose(
        &mut self,
        head: &Head,
        newest: Option<&Arc<Snapshot>>,
        answers: &Answers,
        with: &mut Selecting<'_>,
        selection: &mut Selection,
    ) -> Chosen {
        let rollout = Rollout::of(with.state);
        let is_same_source = |snapshot: &&Arc<Snapshot>| {
            with.state.source.as_ref().is_none_or(|stored| stored.differences(&snapshot.source).is_empty())
        };
        let is_judged = with.setup.settings.health.rollback && rollout.has_rejections();
        let render = newest.filter(|_| is_judged).filter(is_same_source).map(|newest| self.render_of(newest));
        let obstructed = self.obstructed.as_ref().filter(|known| known.retry.is_none_or(|retry| !retry.is_due()));
        let obstacles = obstructed.map_or(&[][..], |known| &known.problems);
        // No earlier rollback counts against a commit that a person wants tried.
        let judged = render.filter(|_| answers.approval.is_none());
        let candidate = newest.map(|newest| Candidate { commit: &newest.commit, render: judged, obstacles });
        let is_retried = match newest.zip(candidate.as_ref().and_then(|candidate| rollout.retry_question(candidate))) {
            Some((newest, since)) => self.archive.has_empty_commit(with.setup, newest, since).await,
            None => Evidence::PENDING,
        };
        let choice = rollout.choose(candidate.as_ref(), &is_retried);
        let Obeyed { choice, wait, begins, ends_rollback } =
            obey(&rollout, choice, newest.map(|newest| &newest.commit), &answers.orders(with));
        choice.event.into_iter().for_each(|event| advance(with.state, event));
        // Behind a tip that does not load, what is said of an earlier head is no verdict on it.
        let class =
            |problem: Problem| if head.rejected.is_some() { problem.classed(Class::Unrelated) } else { problem };
        selection.problems = head.problems().cloned().chain(choice.problems.into_iter().map(class)).collect();
        selection.passed_over = head.rejected.as_ref().map(|(commit, _)| commit.clone()).or(choice.passed_over);
        selection.problems.extend(answers.problems());
        selection.wait = wait.filter(|_| head.rejected.is_none());
        let ended_requests = match choice.pick {
            Pick::Head => answers.ended_by_head(ends_rollback, with),
            _ => with.state.ended_requests,
        };
        let rollout = begins.into_iter().fold(Rollout::of(with.state), Rollout::step);
        Chosen { pick: choice.pick, render, rollout, ended_requests }
    }

    /// Stands for all that `snapshot` renders.
    pub fn render_of(&mut self, snapshot: &Arc<Snapshot>) -> Token {
        let known = self.render.take().filter(|(known, _)| Arc::ptr_eq(known, snapshot));
        self.render
            .insert(known.unwrap_or_else(|| (snapshot.clone(), render_token(&snapshot.objects, &self.digest_key))))
            .1
    }

    /// The rollout with `head` in force, and why git could not tell the head's place, if so.
    async fn with_head(
        &mut self,
        head: &Snapshot,
        desired: &Desired,
        render: Option<Token>,
        with: &Selecting<'_>,
    ) -> (Rollout, Option<Problem>) {
        let (rollout, parents) = (Rollout::of(with.state), head.parents());
        let is_other_repository =
            with.state.source.as_ref().is_some_and(|stored| stored.url_fingerprint != head.source.url_fingerprint);
        let matters =
            || with.keeps_ancestors || desired.collections.keys().any(|collection| collection.group_kind() == JOB);
        let lineage = match rollout.comparison_needed(head.id(), parents) {
            Some(_) if is_other_repository => {
                Evidence::Known(Lineage { relation: Relation::Unrelated, ancestors: parents.to_vec() })
            }
            Some(furthest) if matters() => self.archive.lineage(with.setup, head, furthest).await,
            _ => Evidence::PENDING,
        };
        let selected = Event::HeadSelected { commit: &head.commit, parents, render, lineage: lineage.known() };
        (rollout.step(selected), lineage.failure().cloned())
    }

    /// A commit that was in force before, as the settings now render it. It is waited for if `is_needed`.
    pub async fn earlier(
        &mut self,
        id: &str,
        setup: &Arc<Setup>,
        state: &State,
        is_needed: bool,
    ) -> Evidence<Arc<Snapshot>> {
        let changed = state.source.as_ref().map(|stored| stored.differences(&SourceId::of(setup))).unwrap_or_default();
        if !changed.is_empty() {
            return Evidence::failed(Problem::new(
                Reason::FetchFailed,
                format!("it is from before {} changed", changed.join(" and ")),
            ));
        }
        self.archive.snapshot(setup, id, is_needed).await
    }

    /// While new settings are being rendered, or if they cannot be, repairs go on from the last render.
    async fn fallback(
        &mut self,
        id: &str,
        with: &Selecting<'_>,
        selection: &mut Selection,
    ) -> Result<Arc<Snapshot>, Halt> {
        let last = self.archive.kept(id).filter(|_| with.state.status.revision_id() == Some(id)).cloned();
        let rendered = self.earlier(id, with.setup, with.state, last.is_none()).await;
        let why = rendered.failure().map(|problem| match selection.problems.contains(problem) {
            true => "it cannot be fetched either",
            false => problem.message.as_str(),
        });
        let problem = |message| Problem::new(Reason::FetchFailed, message);
        match (rendered.known().cloned(), last) {
            (Some(snapshot), _) => Ok(snapshot),
            (None, Some(last)) => {
                let message = |why| format!("the new settings are not applied to commit {}: {why}", short_id(id));
                selection.problems.extend(why.map(message).map(|message| problem(message).classed(Class::Unrelated)));
                Ok(last)
            }
            (None, None) => {
                let (id, why) = (short_id(id), why.unwrap_or("git has not answered"));
                let message =
                    format!("nothing is repaired meanwhile, as the last good commit {id} is not at hand: {why}");
                Err(problem(message).classed(Class::Interruption).into())
            }
        }
    }

    /// Until its next dry run, a stopped head is treated as a broken one.
    pub fn stop(&mut self, snapshot: &Arc<Snapshot>, problems: Vec<Problem>) {
        let mut retry = self.obstructed.take().and_then(|earlier| earlier.retry).unwrap_or_default();
        retry.fail(2 * MINUTE);
        self.obstructed = Some(Obstructed { snapshot: snapshot.clone(), problems, retry: Some(retry) });
    }

    /// Whether a kind that is missing is likely to be served in a moment.
    pub fn expects_a_kind(&self) -> bool {
        self.placer.expects_a_kind()
    }

    pub fn due_times(&self) -> impl Iterator<Item = Instant> {
        let dry_run = self.obstructed.as_ref().and_then(|known| known.retry).map(|retry| retry.due);
        self.archive.retry_times().chain(self.placer.retry_at()).chain(dry_run)
    }
}
