//! Making a plan's writes round by round, as far as its waves and dependencies let them.

use super::health_checks;
use super::pass::Pass;
use crate::decide::{self, Gate, Passage, Plan, Step, Through, Walk};
use crate::model::evidence::Evidence;
use crate::observe::health::HealthChecks;

/// Says how far the applies have come, so that pruning may follow.
pub(super) async fn apply(pass: &mut Pass<'_>, plan: &Plan) -> Through {
    if !plan.waiting_jobs.is_empty() {
        let lineage = pass.target.lineage_failure.clone().map_or(Evidence::<()>::PENDING, Evidence::failed);
        pass.await_git(&lineage, "Jobs wait for git to tell whether this commit is older than one that has run");
        pass.report.is_unfinished |= lineage.is_pending();
    }
    pass.findings.problems.extend_from_slice(&plan.order.problems);
    let through = if pass.is_dry_run() {
        // A dry run sees no wave become healthy, and a later wave's objects may need an earlier one's.
        write(pass, plan.steps().collect()).await;
        if plan.waiting_jobs.is_empty() { Through::All } else { Through::none() }
    } else {
        let passage = walk(pass, plan).await;
        pass.report.is_worth_waiting |= pass.syncer.selector.expects_a_kind();
        report(pass, plan, passage)
    };
    if pass.changes.lost_a_race { Through::none() } else { through }
}

async fn walk(pass: &mut Pass<'_>, plan: &Plan) -> Passage {
    if pass.target.is_new {
        pass.syncer.health_checks = HealthChecks::default();
    }
    let mut walk = Walk::new(plan);
    walk.bar(&pass.unrecorded, &pass.target.snapshot.apps, "its release has no record");
    while let Some(steps) = walk.next_round() {
        write(pass, steps).await;
        if walk.needs_health() {
            pass.read_health().await;
            for check in walk.health_checks() {
                health_checks::read(pass, check).await;
            }
            let answers = pass.answers.clone();
            pass.decide(|situation, state| walk.check(situation, state, &answers));
        }
    }
    walk.finish(&pass.target.snapshot.apps)
}

async fn write(pass: &mut Pass<'_>, mut steps: Vec<&Step>) {
    // Repairs go through no lane.
    steps.retain(|step| step.placed.object.app().is_none_or(|app| !pass.unrecorded.contains(app)));
    let due = pass.decide(|_, state| decide::unheld(steps, &state.deletions));
    let (mut executor, settled) = pass.executor();
    executor.apply(&due, settled).await;
}

fn report(pass: &mut Pass<'_>, plan: &Plan, passage: Passage) -> Through {
    let Passage { through, gates, causes, premature, due_renders } = passage;
    // After a lost race, what the charts look for may not have been written.
    if !due_renders.is_empty() && !pass.changes.lost_a_race {
        pass.syncer.releases.give_turn(due_renders);
        pass.report.asks_for_a_render = true;
        pass.syncer.timer.at_once();
    }
    pass.findings.problems.extend(causes);
    for gate in gates {
        match gate {
            Gate::Waiting(note) => {
                pass.report.notes.push(note);
                pass.report.is_unfinished = true;
                pass.report.is_worth_waiting |= plan.waiting_jobs.is_empty();
            }
            Gate::Shut(stop) => pass.consequences.push(stop),
        }
    }
    if pass.syncer.selector.placer.put_off(premature.len()) {
        pass.report.is_worth_waiting = true;
        pass.syncer.timer.at_once();
    }
    pass.premature = premature;
    through
}
