//! The harness itself: a count or a fault that silently did nothing would let other tests pass for no reason.

use std::path::Path;
use std::process::Command;

use croft_tests::prelude::*;

#[test]
fn audit_log_has_each_request_of_the_account_at_once() {
    let t = Tenant::new();
    let tenant = t.api().with_token(&t.account.token);
    let mut audit = t.audit();
    for round in 0..20 {
        let name = format!("map-{round}");
        tenant.post(&format!("{}?dryRun=All", t.path("ConfigMap")), &config_map(&name, "1")).ok();
        tenant.post(&t.path("ConfigMap"), &config_map(&name, "1")).ok();
        t.delete(&format!("ConfigMap/{name}"));
        assert_eq!(tenant.get("/api/v1/configmaps").code, 403);

        let requests = audit.take();
        assert_eq!(requests.len(), 3, "{requests:?}");
        assert_eq!(requests.object_writes().lines(), [format!("create configmaps/{name}")]);
        assert_eq!((requests.forbidden().len(), requests.cluster_wide().len()), (1, 1));
    }
}

#[test]
fn proxy_loses_a_reply_after_the_write_and_refuses_before_it() {
    let t = Tenant::new();
    let proxy = Proxy::start(&t.plane);
    let create = |name: &str| {
        let mut curl = Command::new(croft_test_tools::program("curl"));
        curl.args(["--silent", "--noproxy", "*", "--header", "content-type: application/json", "--data", "@-"]);
        curl.args(["--oauth2-bearer", &t.account.token]).arg(proxy.url() + &t.path("ConfigMap"));
        Outcome::of(curl, &config_map(name, "1").to_string())
    };
    assert_eq!(create("forwarded").json()["data"]["key"], "1");
    proxy.rule(|_| Action::Refuse(500));
    assert_eq!(create("refused").json()["code"], 500);
    proxy.rule(|_| Action::LoseReply(Box::new(|| ())));
    assert_eq!(create("lost").stdout, "");
    assert_eq!(t.names("ConfigMap"), ["forwarded", "lost"]);
}

#[test]
fn webhook_rewrites_its_config_map() {
    let t = Tenant::new();
    t.mutate_config_map("rewritten", json!([{"op": "add", "path": "/data/key", "value": "2"}]));
    assert_eq!(t.create(&config_map("rewritten", "1"))["data"]["key"], "2");
}

#[test]
fn control_plane_ends_when_its_caller_is_killed() {
    let mut caller = Command::new("bash");
    caller.args(["-c", r#"exec 3> >("$0"); exec sleep 1000"#]);
    caller.arg(croft_test_tools::repository_root().join("scripts/control-plane"));
    let caller = Process::start(caller);
    let dir = wait_for("the control plane is up", || caller.stdout().strip_suffix('\n').map(str::to_owned));
    let servers = || {
        let command_lines = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().join("cmdline"));
        command_lines.filter(|file| std::fs::read_to_string(file).is_ok_and(|line| line.contains(&dir))).count()
    };
    assert_eq!(servers(), 3);

    caller.kill();
    wait_until("nothing is left", || servers() == 0 && !Path::new(&dir).exists());
}
