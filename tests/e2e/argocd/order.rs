//! An Application's waves and hooks.

use super::*;
use crate::helm::oracle::run_hooks;

#[test]
fn hooks_run_around_the_waves_and_again_with_each_change_of_their_application() {
    let t = tenant();
    let hook = |name: &str, phase| job(name, &format!("{name}:1")).annotated("argocd.argoproj.io/hook", phase);
    let in_wave = |object: Value, wave| object.annotated("argocd.argoproj.io/sync-wave", wave);
    let deploy = |web, other| {
        let objects = [
            hook("after", "PostSync"),
            in_wave(config_map("late", web), "2"),
            in_wave(hook("between", "Sync"), "1"),
            config_map("early", web),
            hook("before", "PreSync"),
        ];
        let files = [("web/all.yaml", documents(&objects)), ("other/a.yaml", yaml(service(other)))];
        commit(&t, &[application(&t, "web"), application(&t, "other")], &files);
        let runs = run_hooks(&t, t.croft.start(&["sync", "--wait"]));
        let current = |run: &crate::helm::oracle::Run| run.beside.iter().filter(|it| it["data"]["key"] == web).count();
        Vec::from_iter(runs.iter().map(|run| format!("{} sees {}", run.image, current(run))))
    };
    let all = ["before:1 sees 0", "between:1 sees 1", "after:1 sees 2"];
    assert_eq!(deploy("1", "a"), all);
    assert_eq!(deploy("1", "b"), [""; 0]);
    assert_eq!(deploy("2", "b"), all);
}
