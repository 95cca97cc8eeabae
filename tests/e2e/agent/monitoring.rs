//! The alerts and the dashboard in `examples/`.

use std::fs;
use std::process::Command;

use croft_test_tools::{program, repository_root};
use croft_tests::prelude::*;

fn example(name: &str) -> String {
    fs::read_to_string(repository_root().join("examples").join(name)).unwrap()
}

/// `promtool VERB rules` on the last of these files, in a folder that has them all.
fn promtool(verb: &str, files: &[(&str, String)]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    let mut command = Command::new(program("promtool"));
    command.args([verb, "rules", files[files.len() - 1].0]).current_dir(folder.path());
    Outcome::of(command, "")
}

/// The dashboard's queries by their panels' titles, with Grafana's variables filled in.
fn queries() -> Vec<(String, String)> {
    let dashboard: Value = serde_json::from_str(&example("dashboard.json")).unwrap();
    let filled = |target: &Value| text(&target["expr"]).replace("$__rate_interval", "5m").replace("$namespace", ".*");
    let of_panel = |panel: &Value| {
        Vec::from_iter(items(&panel["targets"]).iter().map(|one| (text(&panel["title"]).to_owned(), filled(one))))
    };
    items(&dashboard["panels"]).iter().flat_map(of_panel).collect()
}

/// A leader's gauges for half an hour. Those that are not given are 0.
fn leader(gauges: &[(&str, u32)]) -> Vec<Value> {
    let zeros = [
        "in_sync",
        "paused",
        "problems",
        "commit_waiting",
        "rolled_back",
        "unhealthy_objects",
        "last_success_timestamp_seconds",
    ];
    let zeros = zeros.into_iter().filter(|name| !gauges.iter().any(|(given, _)| given == name)).map(|name| (name, 0));
    let series = |(name, value): (&str, u32)| json!({"series": format!("croft_{name}{{namespace='shop',job='croft',instance='a'}}"), "values": format!("{value}+0x30")});
    zeros.chain(gauges.iter().copied()).chain([("leader", 1)]).map(series).collect()
}

#[test]
fn every_metric_that_they_use_is_one_that_the_agent_serves() {
    let t = Tenant::new();
    t.croft.set("http.listen", "127.0.0.1:0");
    let agent = t.run(&[config_map("a", "1")]);
    let endpoints = Web::of(&agent);
    wait_until("the pass is measured", || endpoints.metric("croft_in_sync") == 1.0);
    let page = endpoints.get("/metrics").ok();
    let both = example("alerts.yaml") + &example("dashboard.json");
    let words = both.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let used: Vec<_> = words.filter(|word| word.starts_with("croft_")).collect();
    assert!(used.len() > 50);
    for name in used {
        assert!(text(&page).lines().any(|line| line.split([' ', '{']).next() == Some(name)), "no metric {name}");
    }
}

#[test]
fn prometheus_accepts_every_rule_and_query() {
    promtool("check", &[("alerts.yaml", example("alerts.yaml"))]).succeeded();
    let rules = queries()
        .into_iter()
        .zip(0..)
        .map(|((_, query), number)| json!({"record": format!("query{number}"), "expr": query}));
    let file = json!({"groups": [{"name": "dashboard", "rules": Vec::from_iter(rules)}]});
    promtool("check", &[("queries.yaml", file.to_string())]).succeeded();
}

#[test]
fn each_state_raises_its_own_alert_and_has_its_own_colour() {
    let state = queries().into_iter().find(|(title, _)| title == "State").unwrap().1;
    let case = |(gauges, alert, colour): (&[(&str, u32)], Option<&str>, u32)| {
        let firing = alert.map(|alert| json!({"labels": format!("{{alertname='{alert}'}}"), "value": 1}));
        json!({"interval": "1m", "input_series": leader(gauges), "promql_expr_test": [
            {"expr": "count by (alertname) (ALERTS{alertstate='firing'})", "eval_time": "25m", "exp_samples": Vec::from_iter(firing)},
            {"expr": state, "eval_time": "25m", "exp_samples": [{"labels": "{namespace='shop',job='croft'}", "value": colour}]},
        ]})
    };
    let well = [("in_sync", 1), ("last_success_timestamp_seconds", 1500)];
    let cases = [
        (&well[..], None, 0),
        (&[well[0], well[1], ("notification_faults", 1)], Some("CroftCannotNotify"), 0),
        (&[], Some("CroftNotSyncing"), 1),
        (&[("problems", 1)], Some("CroftNotSyncing"), 1),
        (&[("problems", 1), ("commit_waiting", 1)], None, 2),
        (&[("problems", 2), ("commit_waiting", 1)], Some("CroftNotSyncing"), 2),
        (&[("problems", 1), ("paused", 1)], None, 3),
        (&[("problems", 1), ("rolled_back", 1)], Some("CroftRolledBack"), 4),
        (&[("problems", 2), ("unhealthy_objects", 2)], Some("CroftUnhealthyObjects"), 5),
    ];
    let file = json!({"rule_files": ["alerts.yaml"], "tests": cases.map(case)});
    promtool("test", &[("alerts.yaml", example("alerts.yaml")), ("cases.yaml", file.to_string())]).succeeded();
}
