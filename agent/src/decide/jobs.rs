//! Which hooks and Jobs with a TTL have run, and how they ended.

use super::Situation;
use crate::desired::Desired;
use crate::model::state::{JobLedger, JobResult, Token};
use crate::observe::Observed;

/// Brings the ledger up to what has been seen. The two watches on Jobs may be at different points, so nothing here
/// depends on the order in which they report.
pub fn record_jobs(ledger: &mut JobLedger, desired: &Desired, observed: &Observed) {
    let runs = observed.health.job_runs();
    for job in desired.objects.iter().filter(|placed| placed.options.is_remembered()) {
        let run = runs.get(&job.key).filter(|run| run.manifest == job.manifest_token());
        let live = observed.objects.labelled(&job.key).filter(|live| job.is_on(live));
        let was_started = match run {
            Some(run) if run.was_aborted => live.is_some_and(|live| live.uid != run.uid),
            run => run.is_some() || live.is_some(),
        };
        if was_started && job.recorded_run(ledger).is_none() {
            ledger.start(job.token(), job.manifest_token());
        }
    }
    for (key, run) in runs {
        let token = Token::of(key);
        let is_replaced = observed.objects.labelled(key).is_some_and(|live| live.uid != run.uid);
        if ledger.result(token, run.manifest).is_none() || is_replaced {
            continue;
        }
        if run.was_aborted { ledger.forget(token) } else { ledger.set_result(token, run.result) }
    }
}

/// Whether a hook, or a Job that later waves depend on is still there, with its end not seen yet.
pub fn awaits_a_result(ledger: &JobLedger, situation: &Situation) -> bool {
    let objects = &situation.desired.objects;
    let last_wave = objects.last().map(|last| last.options.wave);
    objects.iter().any(|job| {
        job.recorded_run(ledger) == Some(JobResult::Unfinished)
            && (job.options.is_hook_run() || Some(job.options.wave) < last_wave)
            && situation.observed.objects.is_current(job)
    })
}
