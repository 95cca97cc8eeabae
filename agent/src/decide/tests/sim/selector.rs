//! The choice of a commit, in the order of `sync/selector.rs`.

use std::rc::Rc;

use super::repository::number;
use super::{Outcome, Question, Sim};
use crate::decide::tests::manifest::Rendered;
use crate::decide::{Candidate, Event, Pick, Rollout, advance};
use crate::desired::render_token;
use crate::model::evidence::Evidence;
use crate::model::problem::Problem;
use crate::model::state::Token;

pub struct Target {
    pub number: usize,
    pub commit: Rc<Rendered>,
    /// As it will be once the commit is in force.
    pub rollout: Rollout,
    pub is_head: bool,
}

pub fn render_of(commit: &Rendered) -> Token {
    render_token(&commit.snapshot.objects, "key")
}

/// `obstacles` are those of the head's dry run.
pub(super) fn select(sim: &mut Sim, obstacles: &[Problem], outcome: &mut Outcome) -> Option<Target> {
    let head = sim.repository.head();
    let (newest, state) = (rendered(sim, head), &sim.memory.state);
    let rollout = Rollout::of(state);
    let is_same_source = state.source.iter().all(|stored| stored.differences(&newest.snapshot.source).is_empty());
    let is_judged = sim.setup.settings.health.rollback && rollout.has_rejections() && is_same_source;
    let render = is_judged.then(|| render_of(&newest));
    let candidate = Candidate { commit: &newest.snapshot.commit, render, obstacles };
    let is_retried = rollout.retry_question(&candidate).map_or(Evidence::PENDING, |since| {
        sim.ask(Question::EmptyCommit, |git| git.has_empty_commit(head, number(since)))
    });
    let choice = rollout.choose(Some(&candidate), &is_retried);
    choice.event.into_iter().for_each(|event| advance(&mut sim.memory.state, event));
    outcome.problems.extend(choice.problems);

    let (chosen, is_head) = match choice.pick {
        Pick::Head => (head, true),
        Pick::RolledBackTo(id) | Pick::LastGood(id) => (number(&id), false),
        Pick::Nothing => return None,
    };
    let (target, rollout) = (rendered(sim, chosen), Rollout::of(&sim.memory.state));
    let (commit, parents) = (&target.snapshot.commit, &sim.repository.parents(chosen));
    let rollout = if is_head || rollout.rollback().is_none() {
        let render = render.filter(|_| is_head);
        let lineage = rollout.comparison_needed(&commit.id, parents).map_or(Evidence::PENDING, |furthest| {
            sim.ask(Question::Lineage, |git| git.lineage(chosen, number(&furthest.id)))
        });
        rollout.step(Event::HeadSelected { commit, parents, render, lineage: lineage.known() })
    } else {
        rollout.step(Event::FallbackSelected { commit, parents })
    };
    Some(Target { number: chosen, commit: target, rollout, is_head })
}

fn rendered(sim: &mut Sim, commit: usize) -> Rc<Rendered> {
    let render = || Rendered::new(&commit.to_string(), sim.repository.commits[commit].objects.values(), &sim.setup);
    sim.renders.entry(commit).or_insert_with(|| render().into()).clone()
}
