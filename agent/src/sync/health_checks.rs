//! Reading the objects that apps list in `healthChecks`, and that croft does not apply.

use tokio::time::Instant;

use super::Syncer;
use super::pass::Pass;
use crate::decide::{self, HealthCheck, Plan};
use crate::model::problem::Reason;
use crate::observe::health::{Health, HealthChecks};

/// Adds to the pass's answers, so each is read once in a pass.
pub(super) async fn read(pass: &mut Pass<'_>, check: &HealthCheck) {
    if pass.answers.contains_key(check) {
        return;
    }
    let Syncer { cluster, setup, observer, health_checks, timer, .. } = &mut *pass.syncer;
    let rules = observer.observed().health.rules.clone();
    let means = (&*cluster, observer.discovery(), &setup.scope, &rules);
    let answer = health_checks.read(means, &check.key, check.timeout).await;
    match answer {
        Ok(Health::Healthy) => {}
        Ok(Health::Progressing(_)) => timer.at(Instant::now() + HealthChecks::INTERVAL),
        Ok(Health::Failed(_)) | Err(_) => timer.at(Instant::now() + 6 * HealthChecks::INTERVAL),
    }
    pass.answers.insert(check.clone(), answer);
}

/// An app is not healthy before its checks pass, even if nothing waits for it.
pub(super) async fn judge(pass: &mut Pass<'_>, plan: &Plan) {
    let due = pass.decide(|situation, _| decide::due_health_checks(plan, situation));
    for (app, check) in due {
        if !pass.syncer.health_checks.was_healthy(&check.key) {
            read(pass, &check).await;
        }
        match pass.answers.get(&check).and_then(|answer| check.finding(&app, answer)) {
            Some(note) if note.reason == Reason::Progressing => pass.findings.notes.push(note),
            problem => pass.findings.problems.extend(problem),
        }
    }
}
