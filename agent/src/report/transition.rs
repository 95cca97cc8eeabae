//! What is new in a report, compared with the one before. What has not changed is not told again.

use std::collections::HashSet;

use super::{Recovery, Report, Verdict};
use crate::apply::Written;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{Action, CommitInfo, OverallHealth, Phase};

pub(super) enum Transition<'a> {
    ProblemBegan(&'a Problem),
    NoteBegan(&'a Problem),
    /// An object that had been healthy is not any more. It takes the place of `ProblemBegan`, and a restart does not repeat it.
    Unhealthy(&'a Problem),
    /// An earlier process has told of that.
    StillUnhealthy(&'a Problem),
    Recovered(&'a Recovery),
    /// The newest commit is another, or stands otherwise.
    CommitAdvanced {
        commit: &'a CommitInfo,
        phase: Phase,
        health: OverallHealth,
        words: &'static str,
    },
    Wrote(&'a [Written]),
    /// Somebody has used a control. It is told once, across restarts too.
    Controlled(&'a Action),
}

#[derive(Default)]
pub(super) struct Transitions {
    known: HashSet<Problem>,
    commit: Option<(String, &'static str, OverallHealth)>,
    has_seen_health: bool,
}

impl Transitions {
    /// `written` is empty for a dry run.
    pub fn of<'a>(&mut self, report: &'a Report, written: &'a [Written]) -> Vec<Transition<'a>> {
        let notes = report.notes.iter().chain(report.images.iter().flat_map(|images| &images.notes));
        let is_new = |problem: &&Problem| !self.known.contains(problem) && !report.broke.contains(problem);
        let mut transitions: Vec<_> = report.controls.actions.iter().map(Transition::Controlled).collect();
        let is_first_look = !self.has_seen_health;
        self.has_seen_health |= report.unrecovered.is_some();
        transitions.extend(report.all_problems().filter(is_new).map(|problem| {
            match is_first_look && report.is_breakage(problem) {
                true => Transition::StillUnhealthy(problem),
                false => Transition::ProblemBegan(problem),
            }
        }));
        transitions.extend(report.broke.iter().map(Transition::Unhealthy));
        transitions.extend(report.recovered.iter().map(Transition::Recovered));
        transitions.extend(notes.clone().filter(is_new).map(Transition::NoteBegan));
        // A pass that could not see the cluster has not seen a problem end.
        if !report.problems.iter().any(|problem| problem.reason == Reason::Unavailable && problem.object.is_none()) {
            self.known.clear();
        }
        self.known.extend(report.all_problems().chain(notes).cloned());
        if let Some(commit) = report.commit() {
            let (phase, health, words) = (report.phase, report.health.unwrap_or_default(), words_on_commit(report));
            let now = (commit.id.clone(), words, health);
            if self.commit.replace(now.clone()) != Some(now) {
                transitions.push(Transition::CommitAdvanced { commit, phase, health, words });
            }
        }
        transitions.extend((!written.is_empty()).then_some(Transition::Wrote(written)));
        transitions
    }
}

/// A pass can fail through no fault of its commit.
fn words_on_commit(report: &Report) -> &'static str {
    if report.controls.wait.is_some() {
        return Phase::Waiting.words();
    }
    if report.phase != Phase::Failed || matches!(report.standing().on_newest(), Verdict::Failed(_)) {
        return report.phase.words();
    }
    let is_fetch = |problem: &Problem| (problem.reason, problem.class) == (Reason::FetchFailed, Class::HeadDelay);
    match report.head.is_none() && report.problems.iter().any(is_fetch) {
        true => "still in force, while git cannot be read",
        false => "waiting for a problem to end",
    }
}
