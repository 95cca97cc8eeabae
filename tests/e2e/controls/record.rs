//! Who used a control, when and why.

use super::*;

fn events_with(t: &Tenant, words: &[&str]) -> usize {
    t.list("Event").iter().filter(|event| words.iter().all(|word| text(&event["message"]).contains(word))).count()
}

#[test]
fn each_control_is_in_the_history_an_event_and_the_log_once() {
    let t = Tenant::new();
    t.croft.set("sync.maxDeletions", 0);
    t.deploy(&[version(1), vec![config_map("old", "1")]].concat());
    let head = t.commit(&version(2));
    t.croft.sync_fails();
    let (user, first) = (t.account.user(), text(&t.stored_status()["history"][1]["commit"]["id"]).to_owned());
    let controls = [
        &["pause"][..],
        &["resume"],
        &["approve"],
        &["freeze"],
        &["resume", "--freeze"],
        &["rollback", &first],
        &["approve", "--revision", &head],
        &["resume", "--rollback"],
    ];
    let why = |index: usize| format!("cause {index}.");
    for (index, control) in controls.iter().enumerate() {
        croft(&t, &[control, &["--reason", &why(index)][..]].concat()).succeeded();
    }
    let logs = [t.run_again().stop().output(), t.run_again().stop().output()].concat();
    let status = croft(&t, &["status", "--all"]).stdout;
    let history = status.split("History").nth(1).unwrap();
    for why in (0..controls.len()).map(why) {
        let count = |text: &str| text.lines().filter(|line| line.contains(&user) && line.contains(&why)).count();
        assert_eq!([count(history), count(&logs), events_with(&t, &[&user, &why])], [1; 3], "{why}");
    }
    let newest = &t.croft.status().json()["actions"][0];
    assert!(newest["kind"] == "RollbackEnded" && newest["by"] == user && newest["at"].is_string(), "{newest}");
}

#[test]
fn rights_on_config_maps_are_enough_and_the_agent_then_makes_the_event() {
    let t = Tenant::new();
    let _agent = t.run(&version(1));
    let on_call = Account::new(&t, "on-call");
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "patch"]});
    on_call.grant(&t, &Rights::Rules(json!([rule])));
    let theirs = Croft::new(&t.plane, &t.name, &on_call.token, "");
    Outcome::of(theirs.bare_command(&["freeze", "--reason", "line one\nline two"]), "").succeeded();
    Outcome::of(theirs.bare_command(&["refresh"]), "").succeeded();
    wait_until("there is an Event", || events_with(&t, &["on-call", "line one line two"]) == 1);
}
