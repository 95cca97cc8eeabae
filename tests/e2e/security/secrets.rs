//! No value of a Secret reaches any output.

use base64::prelude::{BASE64_STANDARD, Engine};
use croft_tests::prelude::*;

const MARKER: &str = "m4rker-0f-the-secret";
const OLD_MARKER: &str = "0ld-m4rker-0f-it";

/// Runs each command that reports on the branch, and returns all they say and all that croft stored.
fn everything_shown(t: &Tenant) -> String {
    let commands: [&[&str]; 7] = [
        &["diff"],
        &["diff", "-o", "markdown"],
        &["check", "--server", t.work_tree().to_str().unwrap()],
        &["sync"],
        &["sync", "-o", "json"],
        &["status", "--all"],
        &["status", "-o", "json"],
    ];
    let outputs = commands.map(|arguments| {
        let mut command = t.croft.command(arguments);
        command.env("RUST_LOG", "trace");
        let outcome = Outcome::of(command, "");
        assert!(!outcome.stderr.contains("Usage:"), "{arguments:?} was not understood");
        outcome.output()
    });
    format!("{}{}{}", outputs.concat(), t.get("Event"), t.field(STATE, ""))
}

#[track_caller]
fn assert_hidden(shown: &str, value: &str) {
    for form in [value, BASE64_STANDARD.encode(value).trim_end_matches('=')] {
        let line = shown.lines().find(|line| line.contains(form));
        assert!(line.is_none(), "{form} is shown in: {line:?}");
    }
}

#[test]
fn value_that_an_admission_policy_quotes_is_hidden() {
    let t = Tenant::new();
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": t.name}});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]});
    let message = format!("'too weak: {MARKER}, stored as ' + string(object.data.key)");
    let policy = json!({"matchConstraints": {"namespaceSelector": selector, "resourceRules": [rule]},
                        "validations": [{"expression": "false", "messageExpression": message}]});
    let binding = json!({"policyName": t.name, "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        t.create(&object("admissionregistration.k8s.io/v1", kind, &t.name).with("/spec", spec));
    }
    wait_until("the policy quotes the value", || {
        let reply = t.api().post(&format!("{}?dryRun=All", t.path("Secret")), &secret("probe", MARKER));
        reply.body.to_string().contains("too weak")
    });

    let encoded = object("v1", "Secret", "encoded").with("/data/key", BASE64_STANDARD.encode(MARKER));
    let agent = t.run(&[secret("plain", MARKER), encoded]);
    agent.wait_for_log(&["Secret/plain"]);
    let shown = agent.stop().output() + &everything_shown(&t);
    assert_eq!(t.croft.sync_fails().problem_objects(), ["Secret/encoded", "Secret/plain"]);
    assert_hidden(&shown, MARKER);
}

#[test]
fn value_that_the_server_quotes_for_its_wrong_type_is_hidden() {
    let t = Tenant::new();
    let number = object("v1", "Secret", "number").with("/stringData/pin", 8_675_309_421_u64);
    let nested = object("v1", "Secret", "nested").with("/stringData/key", json!({"password": MARKER}));
    let not_base64 = object("v1", "Secret", "not-base64").with("/data/key", MARKER);
    let not_a_map = object("v1", "Secret", "not-a-map").with("/stringData", MARKER);
    for secret in [number, nested, not_base64, not_a_map] {
        t.deploy_fails(&[secret]);
        let shown = everything_shown(&t);
        assert_hidden(&shown, MARKER);
        assert_hidden(&shown, "8675309421");
    }
}

#[test]
fn value_on_a_line_that_does_not_parse_is_hidden() {
    let t = Tenant::new();
    for value in [format!("\"{MARKER}"), format!("*{MARKER}"), format!("!!int {MARKER}"), format!("a: {MARKER}: b")] {
        let manifest = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  key: {value}\n");
        t.commit_files(&[("secret.yaml", manifest)]);
        let shown = everything_shown(&t);
        assert!(shown.contains("secret.yaml:"));
        assert_hidden(&shown, MARKER);
    }
}

#[test]
fn neither_the_old_nor_the_new_value_of_an_adopted_secret_is_shown() {
    let t = Tenant::new();
    // Client-side apply also leaves the old value in an annotation.
    t.apply_client_side(&secret("token", OLD_MARKER));
    t.commit(&[secret("token", MARKER)]);
    t.croft.exec(&["diff"]).exited(1).mentions(&["token", "key"]);
    let shown = everything_shown(&t);
    assert_eq!(t.field("Secret/token", "/data/key"), BASE64_STANDARD.encode(MARKER));
    assert_hidden(&shown, MARKER);
    assert_hidden(&shown, OLD_MARKER);
}

#[test]
fn repair_of_a_secret_shows_neither_value() {
    let t = Tenant::new();
    t.commit(&[secret("token", MARKER)]);
    let mut command = t.croft.command(&["run"]);
    command.env("RUST_LOG", "trace");
    let agent = Process::start(command);
    t.wait_for_object("Secret/token");
    t.apply_client_side(&secret("token", OLD_MARKER));
    t.wait_for_field("Secret/token", "/data/key", BASE64_STANDARD.encode(MARKER));
    let shown = agent.stop().output() + &everything_shown(&t);
    assert_hidden(&shown, MARKER);
    assert_hidden(&shown, OLD_MARKER);
}

#[test]
fn marks_of_a_secret_cannot_be_computed_from_its_value() {
    let t = Tenant::new();
    let marks_of_a_fresh_install = || {
        t.deploy(&[secret("pin", "1234"), config_map("pin", "1234")]);
        let marks = ["Secret/pin", "ConfigMap/pin"].map(|object| t.field(object, "/metadata/annotations"));
        ["Secret/pin", "ConfigMap/pin", STATE].iter().for_each(|object| t.delete(object));
        marks
    };
    let (first, second) = (marks_of_a_fresh_install(), marks_of_a_fresh_install());
    assert_ne!(first[0], second[0]);
    assert_eq!(first[1], second[1]);
}
