//! What freezes, windows, approvals and a person's rollback make of the choice of a commit.

use super::{Choice, Event, Pick, Rollout};
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{CommitInfo, Controls, RollbackRequest, Wait, WaitCause};
use crate::model::text::{commit_of, short_id};

/// How the controls stand to the head.
#[derive(Clone, Copy)]
pub struct Orders<'a> {
    pub controls: &'a Controls,
    /// What a new commit waits for.
    pub wait: Option<Wait>,
    /// If that is `git.require`, the words that follow "waits".
    pub unmet: &'a str,
    /// Whether a person has let the head through.
    pub is_approved: bool,
    pub rollback: Option<StandingRollback<'a>>,
}

#[derive(Clone, Copy)]
pub struct StandingRollback<'a> {
    pub request: &'a RollbackRequest,
    /// Whether the head is known to have a commit that somebody pushed since.
    pub is_pushed: bool,
    /// Why the commit to go back to cannot be had.
    pub obstacle: Option<&'a Problem>,
    pub is_paused: bool,
}

pub struct Obeyed<'a> {
    pub choice: Choice<'a>,
    /// Why the head waits, if it does.
    pub wait: Option<Wait>,
    /// What the rollout takes note of once the pick is put in force.
    pub begins: Option<Event<'static>>,
    /// Whether that ends the rollback.
    pub ends_rollback: bool,
}

/// `choice` is what the rollout alone makes of `head`.
pub fn obey<'a>(rollout: &Rollout, choice: Choice<'a>, head: Option<&CommitInfo>, orders: &Orders) -> Obeyed<'a> {
    let mut obeyed = Obeyed { choice, wait: None, begins: None, ends_rollback: false };
    let new = head.filter(|head| obeyed.choice.pick == Pick::Head && rollout.in_force() != Some(&head.id));
    if let Some((head, wait)) = new.zip(orders.wait).filter(|_| !orders.is_approved) {
        obeyed.defer(rollout, head, wait, orders);
        obeyed.choice.problems.extend(rollout.rollback_problem().map(|problem| problem.classed(Class::Unrelated)));
    }
    if let Some(rollback) = orders.rollback {
        obeyed.roll_back(rollout, head, rollback, orders);
    }
    obeyed
}

impl Obeyed<'_> {
    fn defer(&mut self, rollout: &Rollout, head: &CommitInfo, wait: Wait, orders: &Orders) {
        let problems = vec![deferral(head, rollout.in_force(), wait, orders)];
        self.choice = Choice { pick: rollout.fallback(), passed_over: Some(head.clone()), problems, event: None };
        self.wait = Some(wait);
    }

    /// It lasts until a later commit is put in force, so one that is broken or waits does not bring the bad one back.
    fn roll_back(&mut self, rollout: &Rollout, head: Option<&CommitInfo>, rollback: StandingRollback, orders: &Orders) {
        let StandingRollback { request, is_pushed, obstacle, is_paused } = rollback;
        let awaits_resume = is_paused && rollout.in_force() != Some(&request.to);
        let is_outranked = is_pushed || orders.is_approved;
        if is_outranked && self.choice.pick == Pick::Head {
            self.ends_rollback = true;
            return;
        }
        let left = rollout.rollback().map(|rollback| &rollback.commit).or(rollout.in_force.as_ref()).or(head);
        let Some(left) = left else { return };
        let later = head.filter(|head| head.id != left.id);
        match later {
            Some(_) if is_outranked => self.choice.problems.retain(|problem| problem.class != Class::Unrelated),
            Some(head) => self.defer(rollout, head, Wait { cause: WaitCause::Rollback, until: None }, orders),
            None => {
                let goes_back = obstacle.is_none() && !awaits_resume;
                let passed_over = (goes_back || rollout.rollback().is_some()).then(|| left.clone());
                self.choice = Choice { pick: rollout.fallback(), passed_over, problems: Vec::new(), event: None };
                self.wait = None;
            }
        }
        let (RollbackRequest { by, reason, .. }, to) = (request, short_id(&request.to));
        if let Some(obstacle) = obstacle {
            let message = format!(
                "cannot roll back to {to}, as {by} asked: {}. Push a fix, roll back to another commit, or end this with `croft resume --rollback`",
                obstacle.message
            );
            return self.choice.problems.push(Problem::new(Reason::RollbackFailed, message));
        }
        if awaits_resume {
            let message = format!("the rollback to {to} waits for the pause to end: `croft resume`");
            return self.choice.problems.push(Problem::new(Reason::Waiting, message).classed(Class::Interruption));
        }
        let message = format!(
            "commit {} was rolled back to {to} by {by}: {reason}. That lasts until someone pushes a commit, or `croft resume --rollback`",
            short_id(&left.id)
        );
        let problem = Problem::new(Reason::RolledBack, message);
        self.choice.problems.push(if later.is_some() { problem.classed(Class::Unrelated) } else { problem });
        self.choice.pick = Pick::RolledBackTo(request.to.clone());
        self.begins = Some(Event::RollbackRequested { from: left.clone(), to: request.to.clone() });
    }
}

/// A forge shows 140 characters of it, so the time comes first. By "commit ID waits", an instance that requires this
/// one's status knows that the commit before was not replaced.
pub fn deferral(head: &CommitInfo, in_force: Option<&str>, wait: Wait, orders: &Orders) -> Problem {
    let id = short_id(&head.id);
    let what = match in_force.map(commit_of) == Some(head.commit_id()) {
        true => format!("a new version of a remote of commit {id}"),
        false => format!("commit {id}"),
    };
    let until = |otherwise: &str| wait.until.map_or(otherwise.to_owned(), |until| format!("until {until:.0}"));
    let why = match (wait.cause, &orders.controls.freeze) {
        (WaitCause::Freeze, Some(freeze)) => {
            let end = if freeze.until.is_some() { "for a window" } else { "until `croft resume --freeze`" };
            format!("{}: frozen by {}: {}", until(end), freeze.by, freeze.reason)
        }
        (WaitCause::Window, _) => format!("{}: sync.windows is closed", until("with no opening in sight")),
        (WaitCause::Requirement, _) => orders.unmet.to_owned(),
        (WaitCause::Rollback, _) => "for the rollback to end".to_owned(),
        (WaitCause::Freeze | WaitCause::Other, _) => until("for approval"),
    };
    Problem::new(Reason::Deferred, format!("{what} waits {why}. `croft approve --revision {id}` lets it through"))
}
