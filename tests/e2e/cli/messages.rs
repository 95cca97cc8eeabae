//! What croft says is true, and needs no manual.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use croft_tests::prelude::*;
use croft_tests::registry::{Answer, Registry};
use croft_tests::rollouts::*;
use sha2::{Digest, Sha256};

const HOOK: &str = "argocd.argoproj.io/hook";

#[track_caller]
fn assert_plain(output: &str) {
    for jargon in ["release namespace", "one pass", " Lease", "unmarked", "marks", "left git", "Sync wave", "members"] {
        assert!(!output.contains(jargon), "{jargon:?} is in: {output}");
    }
}

/// The words of the line of `croft status` that has `label`.
#[track_caller]
fn status_line(t: &Tenant, label: &str) -> String {
    let status = t.croft.exec(&["status"]).stdout;
    let line = status.lines().rfind(|line| line.trim().starts_with(label)).unwrap_or_default();
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn diff_names_the_callers_account_when_it_lacks_a_right() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps"]));
    t.commit(&[service("web")]);
    let diff = t.croft.exec(&["diff"]);
    diff.mentions(&[&format!("the account {} may not", t.account.user())]);
    assert!(!diff.output().contains("croft's account"));
}

#[test]
fn flux_mark_that_no_longer_matches_names_the_value_that_would() {
    let t = Tenant::new();
    t.croft.set("compat", "flux-v1").set("git.branch", "main").set("git.syncTag", "").set("git.readonly", true);
    let digest = |text: String| URL_SAFE_NO_PAD.encode(Sha256::digest(text));
    for (name, source) in [("ours", t.git_url() + "mainsrc/"), ("theirs", "ssh://git@elsewhere/rmain".into())] {
        let mark = format!("sha256.{}", digest(format!("{}{}:configmap/{name}", digest(source), t.name)));
        t.create(&config_map(name, "1").labelled("fluxcd.io/sync-gc-mark", &mark));
    }
    t.commit_files(&[("src/all.yaml", documents(&[config_map("ours", "2"), config_map("theirs", "2")]))]);
    let sync = t.croft.set("git.path", "src").sync_fails();
    sync.problem("ConfigMap/ours", &["OwnedByOther", "no longer matches", "git.path set to `src/`"]);
    sync.problem("ConfigMap/theirs", &["OwnedByOther", "fluxcd.io/sync-gc-mark", "does not match"]);
    assert_eq!(t.croft.set("git.path", "src/").sync_fails().problem_objects(), ["ConfigMap/theirs"]);
}

#[test]
fn history_tells_a_commit_that_is_partly_applied_from_one_that_failed() {
    let t = Tenant::new();
    let revision = t.commit(&[config_maps("fine", 3), vec![invalid_web()]].concat());
    t.croft.sync_fails();
    let entry = status_line(&t, &revision[..7]);
    assert!(entry.contains("partly applied 3 changes"), "{entry}");
}

#[test]
fn objects_are_counted_in_the_deployed_commit_while_a_smaller_one_waits() {
    let (t, maps) = (Tenant::new(), config_maps("map", 5));
    let _agent = t.run(&maps);
    t.croft.exec(&["pause", "--reason", "testing"]).succeeded();
    wait_until("the agent has paused", || t.stored_status()["phase"] == "Paused");
    wait_until_seen(&t, &t.commit(&maps[..2]));
    assert_eq!(t.croft.status().json()["objectCount"], 5);
    t.croft.exec(&["resume"]).succeeded();
    wait_for_status(&t, "the new count", |status| status["objectCount"] == 2);
}

#[test]
fn scans_that_go_on_are_shown_by_their_interval_and_not_by_a_stored_time() {
    let (t, registry) = (Tenant::new(), Registry::start());
    registry.push("app:1.0.0");
    t.croft.set("images.interval", "1s").set("images.insecureHosts", json!([registry.host()]));
    let automated = deployment("web", &registry.image("app:1.0.0")).annotated("croft.sync/image.app", "semver:^1");
    let _agent = t.run(&[automated]);
    wait_for_status(&t, "a scan", |status| status["images"]["lastSuccess"].is_string());
    assert_eq!(status_line(&t, "Images"), "Images scanned every 1s");
    registry.rule(|_| Some(Answer::status(500)));
    wait_for_entry(&t, &["ImageScanFailed"]);
    assert!(status_line(&t, "Images").starts_with("Images last successful scan on record"));
}

#[test]
fn sync_says_healthy_if_it_waited_for_that_and_only_then() {
    let t = Tenant::new();
    t.commit(&[config_map("a", "1")]);
    assert!(!t.croft.exec(&["sync"]).succeeded().stdout.contains("healthy"));
    t.croft.exec(&["sync", "--wait"]).succeeded().mentions(&["In sync and healthy at"]);
}

#[test]
fn headline_says_what_a_rollout_is_stuck_on() {
    let t = Tenant::new();
    t.deploy(&[web("web:typo")]);
    pod_with(&t, "web:typo");
    assert!(status_line(&t, &format!("{}/croft", t.name)).ends_with("In sync, rolling out"));
    fail_to_pull(&t, "web:typo");
    let headline = status_line(&t, &format!("{}/croft", t.name));
    assert!(headline.contains("Deployment/web is not healthy: the image web:typo cannot be pulled"), "{headline}");
    assert!(!status_line(&t, "Objects").contains("rolling out"));
}

#[test]
fn help_and_check_use_no_jargon() {
    let t = Tenant::new();
    t.commit(&[canary()]);
    assert_plain(&t.croft.exec(&["--help"]).succeeded().stdout);
    assert_plain(&t.croft.exec(&["check", &t.work_tree().display().to_string()]).mentions(&[&t.name]).stdout);
}

#[test]
fn notes_on_what_stays_waits_or_is_repaired_use_no_jargon() {
    let t = Tenant::new();
    t.deploy(&[volume_claim("data"), config_map("gone", "1"), config_map("old", "1"), canary()]);
    t.delete("ConfigMap/gone");
    t.edit_field("ConfigMap/canary", "/metadata/annotations/croft.sync~1identity", Value::Null);
    t.commit(&[config_map("gone", "1"), canary()]);
    t.croft.exec(&["pause", "--reason", "testing"]).succeeded();
    assert_plain(&t.croft.exec(&["sync"]).mentions(&["ConfigMap/old", "ConfigMap/canary"]).stdout);
    t.croft.exec(&["resume"]).succeeded();
    assert_plain(&t.croft.exec(&["sync"]).mentions(&["PersistentVolumeClaim/data", "ConfigMap/canary"]).stdout);
    assert_plain(&t.croft.exec(&["status"]).mentions(&["Agent"]).stdout);
}

#[test]
fn agent_that_waits_for_a_hook_and_one_that_stands_by_use_no_jargon() {
    let t = Tenant::new();
    t.croft.set("leaderElection", true);
    t.commit(&[job("migrate", "migrate:1").annotated(HOOK, "PreSync"), canary()]);
    let _first = t.croft.run();
    assert_plain(&wait_for_entry(&t, &["must wait for", "Job/migrate"]).stdout);
    let second = t.croft.run();
    second.wait_for_log(&["standing by"]);
    assert_plain(&second.logs());
    assert_plain(&t.croft.sync_fails().problem_with_reason("OtherLeader", &[]).stdout);
}

#[test]
fn hook_that_is_not_applied_is_named_in_good_english() {
    let t = Tenant::new();
    let sync = t.deploy(&[job("cleanup", "cleanup:1").annotated(HOOK, "PostDelete"), canary()]);
    assert!(!sync.reported("Job/cleanup", &["Argo CD", "PostDelete"]).to_string().contains("a Argo"));
}

#[test]
fn note_on_an_empty_list_of_namespaces_uses_no_jargon() {
    let t = Tenant::new();
    t.croft.set("compat", "flux-v1").set("allowedNamespaces", json!([]));
    let shown = t.croft.exec(&["config", "show"]).mentions(&["as it did in Flux v1"]).output();
    shown.lines().filter(|line| line.contains("as it did in Flux v1")).for_each(assert_plain);
}
