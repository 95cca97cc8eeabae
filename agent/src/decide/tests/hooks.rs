//! Hooks, and what they need.

use proptest::prelude::*;

use super::manifest::{Manifest, config, job, workload};
use super::sim::{Sim, Status};
use crate::model::marks::ARGO_HOOK;

fn at(phase: &str, manifest: &Manifest) -> Manifest {
    manifest.with(ARGO_HOOK, phase)
}

fn until_success(manifest: &Manifest) -> Manifest {
    manifest.with("argocd.argoproj.io/hook-delete-policy", "HookSucceeded")
}

#[test]
fn a_failed_hook_shuts_the_later_phases() {
    let migrate = at("PreSync", &job("migrate"));
    let mut sim = Sim::new(&[migrate.clone(), workload("web"), at("PostSync", &config("after"))], |_| {});
    assert_eq!(sim.pass().applied, ["migrate"]);
    sim.set_status(&migrate.key, Status::Failed);
    sim.restart();
    assert_eq!(sim.pass().writes(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_spent_hook_and_what_it_needs_come_back_only_for_another_manifest(
        commits in prop::collection::vec((1..3_u32, 1..3_u32, any::<bool>()), 1..6),
    ) {
        let [needed, migrate] = [config("needed"), job("migrate")].map(|hook| until_success(&at("PreSync", &hook)));
        let (mut sim, mut last) = (Sim::running(&[workload("web").v(0)], |_| {}), (0, 0));
        for (hook, web, restarts) in commits {
            sim.push(&[needed.clone(), migrate.v(hook), workload("web").v(web)]);
            let expected = [("needed", hook != last.0), ("migrate", hook != last.0), ("web", web != last.1)];
            prop_assert_eq!(sim.settle(), Vec::from_iter(expected.iter().filter(|(_, is_due)| *is_due).map(|(name, _)| *name)));
            [&needed.key, &migrate.key].into_iter().for_each(|key| sim.cluster.delete(key));
            if restarts {
                sim.restart();
            }
            prop_assert_eq!(sim.pass().writes(), 0);
            last = (hook, web);
        }
    }
}
