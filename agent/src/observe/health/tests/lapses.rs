//! A Deployment over time, on a clock that the test turns.

use std::time::Duration;

use proptest::prelude::*;
use tokio::time::Instant;

use super::*;
use crate::model::key::Key;

const TIMEOUT: Duration = Duration::from_secs(300);

struct Watch {
    tracker: Tracker,
    key: Key,
    now: Instant,
}

impl Watch {
    fn healthy() -> Self {
        let key = Collection::new(("apps", "Deployment"), Some("team")).key("x");
        let mut watch = Self { tracker: Tracker::default(), key, now: Instant::now() };
        watch.see(2, 2);
        watch
    }

    fn see(&mut self, available: i64, generation: i64) {
        let mut object = deployment([2, 2, available], "NewReplicaSetAvailable");
        (object["metadata"]["generation"], object["status"]["observedGeneration"]) =
            (generation.into(), generation.into());
        self.tracker.take(Reading::of(&self.key.collection, &mut object, &Rules::default()), self.now);
        self.pass(0);
    }

    fn crash(&mut self, pod: u64) {
        self.see(pod as i64 % 2, 2);
        let cause = Some(format!("container app crashes with exit code 3 (pod x-{pod})"));
        let diagnosis = Diagnosis { cause, has_broken: true, keeps_crashing: true, ..Diagnosis::default() };
        self.tracker.set_diagnosis(&self.key, Some(diagnosis));
    }

    fn pass(&mut self, seconds: u64) -> Health {
        self.now += Duration::from_secs(seconds);
        self.tracker.advance(self.now, TIMEOUT);
        self.tracker.health(&self.key).unwrap()
    }

    fn lapse(&self) -> Lapse {
        self.tracker.lapse(&self.key).unwrap()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_crash_loop_recovers_falsely_at_most_once_and_keeps_its_words(runs_for in 1..590u64, backs_off in 4..300u64) {
        let (mut watch, mut told) = (Watch::healthy(), Vec::new());
        for pod in 0..12 {
            watch.crash(pod);
            told.push(watch.pass(backs_off));
            watch.see(2, 2);
            told.push(watch.pass(runs_for));
        }
        told.dedup();
        prop_assert_eq!(told.len(), if runs_for < 10 { 1 } else { 3 }, "{:?}", told);
        prop_assert_eq!(watch.pass(600), Health::Healthy);
    }
}

#[test]
fn an_autoscaler_that_keeps_adding_pods_does_not_run_out_of_time() {
    let mut watch = Watch::healthy();
    for generation in 3..9 {
        watch.see(1, generation);
        assert!(matches!(watch.pass(200), Health::Progressing(_)) && watch.lapse().is_routine);
    }
}

#[test]
fn running_out_of_time_is_a_workloads_own_fault_only_if_a_container_has_long_run_unready() {
    for (unready_for, is_own_fault) in [(None, false), (Some(5), false), (Some(290), true)] {
        let mut watch = Watch::healthy();
        watch.see(1, 2);
        let diagnosis = Diagnosis { unready_for: unready_for.map(Duration::from_secs), ..Diagnosis::default() };
        watch.tracker.set_diagnosis(&watch.key, Some(diagnosis));
        assert!(!watch.lapse().is_own_fault);
        assert!(matches!(watch.pass(300), Health::Failed(_)));
        assert_eq!(watch.lapse().is_own_fault, is_own_fault);
    }
}

#[test]
fn one_crash_a_restart_of_the_node_and_a_missing_image_are_no_crash_loop() {
    let ended = |code: i64, reason| json!({ "terminated": { "exitCode": code, "reason": reason } });
    let (running, waiting) = (json!({ "running": {} }), |reason| json!({ "waiting": { "reason": reason } }));
    for (state, last, restarts, expected) in [
        (ended(3, "Error"), json!({}), 0, false),
        (running.clone(), ended(137, "OOMKilled"), 1, false),
        (running.clone(), ended(255, "Unknown"), 4, false),
        (waiting("ImagePullBackOff"), json!({}), 0, false),
        (ended(3, "Error"), ended(3, "Error"), 1, true),
        (running, ended(137, "OOMKilled"), 2, true),
        (waiting("CrashLoopBackOff"), ended(0, "Completed"), 1, true),
    ] {
        let container =
            json!({ "name": "app", "ready": false, "restartCount": restarts, "state": state, "lastState": last });
        let status = pod::status_of(&json!({ "status": { "containerStatuses": [container] } }));
        assert_eq!(pod::keeps_crashing(&status), expected, "{container}");
    }
}
