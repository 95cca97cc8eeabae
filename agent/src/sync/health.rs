//! Acting on what a pass has found of health: probation, rollback, and the record of what has broken.

use super::Syncer;
use super::pass::Pass;
use crate::decide::{self, Event, HealthVerdict, Plan, advance};
use crate::model::evidence::Evidence;
use crate::model::problem::{Problem, Reason};
use crate::model::text::short_id;

/// Judges the objects. A failure on probation takes back that its commit was healthy, and that changes the verdict.
pub(super) fn judge(pass: &mut Pass<'_>, plan: &Plan, is_through: bool) -> HealthVerdict {
    pass.decide(|situation, state| {
        decide::release_paused(state, situation, false);
        let verdict = decide::judge_health(plan, situation, state, is_through);
        let Some(place) = verdict.failed_probation else { return verdict };
        decide::fail_probation(state, situation, place);
        decide::judge_health(plan, situation, state, is_through)
    })
}

pub(super) async fn act(pass: &mut Pass<'_>, verdict: HealthVerdict) {
    if verdict.is_proven {
        let is_head = pass.target.is_head;
        pass.decide(|situation, state| decide::prove(state, situation, is_head));
        pass.syncer.keep_commits(None);
    }
    if let Some(cause) = verdict.rollback_cause {
        pass.report.is_rolling_back = roll_back(pass, &cause).await;
    }
    let end = pass.syncer.state().probation.end();
    let is_under_way = end.is_some_and(|end| end > jiff::Timestamp::now());
    pass.report.probation = end.filter(|_| is_under_way || verdict.prolongs_probation);
    pass.wake_at(end.filter(|_| is_under_way));
    record_breakages(pass);
}

/// A pause stops writes, and not the watch. Nothing is rolled back, and no rollout is judged.
pub(super) async fn watch_while_paused(pass: &mut Pass<'_>) {
    pass.read_health().await;
    pass.syncer.observer.diagnose().await;
    pass.decide(|situation, state| decide::release_paused(state, situation, true));
    let problems = record_breakages(pass);
    pass.findings.problems.extend(problems);
}

/// Gives the problems of what has broken. A failure that is rolled back is told once, as the rollback.
fn record_breakages(pass: &mut Pass<'_>) -> Vec<Problem> {
    let is_rolling_back = pass.report.is_rolling_back;
    let (objects, removed, problems) = pass.decide(|situation, state| {
        let (broken, problems): (Vec<_>, Vec<_>) = decide::broken(situation, state).into_iter().unzip();
        let removed = decide::record_breakages(state, situation, if is_rolling_back { &[] } else { &broken });
        (broken.iter().map(|placed| placed.token()).collect(), removed, problems)
    });
    (pass.report.broken, pass.report.removed) = (objects, removed);
    let stored = pass.syncer.state().status.broken.iter().map(|breakage| breakage.token);
    pass.report.unrecovered = Some(stored.chain(pass.report.broken.iter().copied()).collect());
    problems
}

/// Says whether the rollback is decided, or only waits for git.
async fn roll_back(pass: &mut Pass<'_>, cause: &str) -> bool {
    let Syncer { setup, keeper, selector, timer, .. } = &mut *pass.syncer;
    let snapshot = &pass.target.snapshot;
    // A chart is rendered by what is stored, which after a failed probation names another commit as the healthy one.
    let is_unstored = keeper.stored().is_some_and(|stored| stored.rollout.healthy != keeper.state.rollout.healthy);
    if is_unstored && !keeper.state.releases.charts.is_empty() {
        timer.at_once();
        pass.report.is_worth_waiting = true;
        return true;
    }
    let state = &mut keeper.state;
    let why_not = match state.rollout.healthy.clone() {
        None => "no earlier commit of this source was seen healthy".to_owned(),
        Some(healthy) if healthy == snapshot.id() => {
            "this commit was healthy until a setting, such as a Helm value, changed its objects".to_owned()
        }
        Some(to) => match selector.earlier(&to, setup, state, false).await {
            Evidence::Known(_) => {
                advance(state, Event::Failed { render: selector.render_of(snapshot), cause });
                decide::reject_moved_pins(state);
                let problem = || Problem::new(Reason::RolledBack, format!("rolled back: {cause}"));
                pass.report.failed_earlier = decide::end_failed_probation(state).map(|commit| (commit, problem()));
                pass.report.is_worth_waiting = true;
                timer.at_once();
                return true;
            }
            unknown => match unknown.failure() {
                Some(why) => format!("the last healthy commit, {}, cannot be read: {}", short_id(&to), why.message),
                None => return true,
            },
        },
    };
    let message = format!("cannot roll back: {why_not}. Push a fix, or undo the change");
    pass.findings.problems.push(Problem::new(Reason::RollbackFailed, message));
    false
}
