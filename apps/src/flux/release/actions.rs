//! `install`, `upgrade`, `test`, `rollback` and `uninstall`.

use croft_manifests::app::{AppPolicy, ChartBuild, Definitions, Readiness, Removal};

use crate::flux::kinds::choice;
use crate::reader::Fields;

/// These say how Helm goes about a write or a failure. croft applies and rolls back in its own way.
const MANNERS: [&str; 6] = [
    "remediation",
    "strategy",
    "disableWaitForJobs",
    "disableOpenAPIValidation",
    "disableTakeOwnership",
    "serverSideApply",
];
const CRD_POLICIES: [&str; 3] = ["Skip", "Create", "CreateReplace"];

fn is_on(map: &Fields, key: &str) -> bool {
    map.flag(key) == Some(true)
}

pub(super) fn read_policy(spec: &Fields, policy: &mut AppPolicy) {
    let [install, upgrade, test, uninstall] = ["install", "upgrade", "test", "uninstall"].map(|key| spec.map(key));
    spec.accept(&["maxHistory", "persistentClient", "waitStrategy", "rollback"]);
    install.accept(&MANNERS);
    install.accept(&["replace", "createNamespace"]);
    upgrade.accept(&MANNERS);
    upgrade.accept(&["force", "cleanupOnFail", "chartNameChangeStrategy"]);
    uninstall.accept(&["timeout", "disableHooks", "keepHistory", "disableWait"]);
    test.accept(&["timeout", "ignoreFailures", "filters"]);
    if is_on(&test, "enable") {
        test.warn("enable", "has no effect, as a chart's tests never run", "run them from your CI");
    }
    if is_on(&upgrade, "preserveValues") {
        let remedy = "put the output of `helm get values` into `values`, and remove it";
        upgrade.refuse("preserveValues", "makes the result depend on values that git does not have", remedy);
    }

    policy.prune = true;
    // croft never deletes a workload without its pods, so it keeps both.
    let orphans = choice(&uninstall, "deletionPropagation", &["background", "foreground", "orphan"]) == Some("orphan");
    policy.removal = if orphans { Removal::Release } else { Removal::Delete };
    // An app has one rule for both. To wait where Flux does not could block what this release itself waits for.
    let skips_wait = is_on(&install, "disableWait") | is_on(&upgrade, "disableWait");
    policy.readiness = if skips_wait { Readiness::Applied } else { Readiness::All };
    policy.timeout =
        [&install, &upgrade].map(|action| action.duration("timeout").or(policy.timeout)).into_iter().max().flatten();
}

pub(super) fn read_switches(spec: &Fields, build: &mut ChartBuild) {
    let [install, upgrade] = ["install", "upgrade"].map(|key| spec.map(key));
    build.install_hooks = !is_on(&install, "disableHooks");
    build.upgrade_hooks = !is_on(&upgrade, "disableHooks");
    build.validates_schema = !(is_on(&install, "disableSchemaValidation") | is_on(&upgrade, "disableSchemaValidation"));
    let by_default = if is_on(&install, "skipCRDs") { "Skip" } else { "Create" };
    let policies = [
        choice(&install, "crds", &CRD_POLICIES).unwrap_or(by_default),
        choice(&upgrade, "crds", &CRD_POLICIES).unwrap_or("Skip"),
    ];
    build.definitions = if policies == ["Skip"; 2] { Definitions::Skip } else { Definitions::AsSet };
}
