//! Generated values that people change by hand, and revisions that fail.

use std::fs;
use std::process::Command;

use croft_test_tools::program;
use croft_tests::prelude::*;
use croft_tests::rollouts::{wait_for_entry, wait_until_live};

use super::chart::*;
use super::oracle::run_hooks;

const PASSWORD: &str = "{{- $password := randAlphaNum 24 }}";

/// With a pre-upgrade hook if `failing` is set.
fn with_hook(documents: &[&str]) -> Chart {
    let migrate = template(hook(job("migrate", "migrate:1"), "pre-upgrade"));
    Chart::of(documents).file("templates/hook.yaml", format!("{{{{ if .Values.failing }}}}\n{migrate}\n{{{{ end }}}}"))
}

fn fail(t: &Tenant, chart: &Chart) {
    chart.commit(t);
    let sync = t.croft.start(&["sync"]);
    t.wait_for_object("Job/migrate");
    t.finish_job("migrate", "Failed");
    sync.wait().exited(1);
}

#[test]
fn a_revision_that_was_never_applied_makes_croft_forget_no_value() {
    let t = tenant();
    let chart = with_hook(&[&secret_of(
        "db",
        &["user: app", "{{ if not .Values.failing }}password: {{ randAlphaNum 24 }}{{ end }}"],
    )]);
    chart.deploy(&t);
    let password = secret_value(&t, "db", "password");
    fail(&t, &chart.values("failing: true"));
    chart.deploy(&t);
    assert_eq!(secret_value(&t, "db", "password"), password);
}

#[test]
fn a_password_that_is_changed_inside_a_url_gets_a_note_and_reaches_its_other_places() {
    let t = tenant();
    let url = secret_of("db", &["url: pg://app:{{ $password }}@{{ .Values.host }}/db"]);
    let chart = with_hook(&[PASSWORD, &url, &secret_of("client", &["password: {{ $password }}"])]);
    chart.values("host: one").deploy(&t);
    t.edit("Secret/db", json!({"stringData": {"url": "pg://app:rotated@one/db"}}));
    t.croft.sync().reported("Secret/db", &["data.url", "generated value"]);
    fail(&t, &chart.values("{host: two, failing: true}"));
    chart.values("host: two").deploy(&t);
    assert_eq!(
        [secret_value(&t, "db", "url"), secret_value(&t, "client", "password")],
        ["pg://app:rotated@two/db", "rotated"]
    );
}

#[test]
fn a_rollback_does_not_undo_a_password_that_was_changed_by_hand() {
    let t = tenant();
    t.croft.set("health.rollback", true);
    let secret = secret_of("db", &["password: {{ $password }}", "user: {{ .Values.user }}"]);
    let chart = Chart::of(&[PASSWORD, &secret, &template(hook(job("check", "check:1"), "post-upgrade"))]);
    let _agent = t.croft.run();
    wait_until_live(&t, &chart.values("user: one").commit(&t));
    t.edit("Secret/db", json!({"stringData": {"password": "rotated"}}));
    chart.values("user: two").commit(&t);
    t.wait_for_object("Job/check");
    t.finish_job("check", "Failed");
    wait_for_entry(&t, &["RolledBack"]);
    wait_until("the Secret is rolled back", || secret_value(&t, "db", "user") == "one");
    assert_eq!(secret_value(&t, "db", "password"), "rotated");
}

fn certificate() -> Chart {
    let call = "{{- $tls := genSelfSignedCert .Values.host nil (list .Values.host) (int .Values.days) }}";
    Chart::of(&[
        call,
        &secret_of("tls", &["crt: {{ quote $tls.Cert }}", "key: {{ quote $tls.Key }}", "note: n{{ .Values.note }}"]),
    ])
}

#[test]
fn a_certificate_that_is_replaced_by_hand_stays() {
    let t = tenant();
    certificate().values("{host: one.example, days: 365, note: 1}").deploy(&t);
    let mut openssl = Command::new(program("openssl"));
    openssl
        .current_dir(t.croft.dir())
        .args(["req", "-x509", "-nodes", "-subj", "/CN=mine", "-keyout", "key", "-out", "crt"]);
    Outcome::of(openssl, "").succeeded();
    let mine = ["crt", "key"].map(|name| fs::read_to_string(t.croft.dir().join(name)).unwrap());
    t.edit("Secret/tls", json!({"stringData": {"crt": mine[0], "key": mine[1]}}));
    for note in [2, 3] {
        certificate().values(&format!("{{host: one.example, days: 365, note: {note}}}")).deploy(&t);
        assert_eq!(["crt", "key"].map(|key| secret_value(&t, "tls", key)), mine);
    }
}

#[test]
fn a_certificate_from_helm_is_taken_over_and_then_renewed_if_it_is_old_or_for_another_name() {
    for (days, host, is_renewed) in [(365, "one", false), (0, "one", true), (365, "two", true)] {
        let t = tenant();
        let chart = |host, note| certificate().values(&format!("{{host: {host}.example, days: {days}, note: {note}}}"));
        chart("one", 1).commit(&t);
        run_hooks(&t, Helm::of(&t, "app").start_upgrade(t.work_tree()));
        let first = secret_value(&t, "tls", "crt");
        t.croft.set("sync.adopt", json!(["helm:app"]));
        chart(host, 1).deploy(&t);
        assert_eq!(secret_value(&t, "tls", "crt"), first);
        chart(host, 2).deploy(&t);
        assert_eq!(secret_value(&t, "tls", "crt") != first, is_renewed, "{days} days, {host}");
    }
}

#[test]
fn a_password_that_is_changed_by_hand_stays_and_the_keys_that_git_sets_are_repaired() {
    let read_back = r#"{{- $password := dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "db") | b64dec | default (randAlphaNum 24) }}"#;
    for source in [PASSWORD, read_back] {
        let t = tenant();
        let secret = secret_of("db", &["password: {{ $password }}", "user: {{ .Values.user }}"]);
        let chart = Chart::of(&[source, &secret]);
        let values = || ["password", "user"].map(|key| secret_value(&t, "db", key));
        for (user, password) in [("one", "first rotation"), ("two", "second rotation")] {
            chart.values(&format!("user: {user}")).deploy(&t);
            t.edit("Secret/db", json!({"stringData": {"password": password, "user": "by hand"}}));
            t.croft.sync();
            assert_eq!(values(), [password, user]);
        }
        chart.values("user: three").deploy(&t);
        t.edit_field("Secret/db", "/data/password", Value::Null);
        t.croft.sync();
        assert_eq!(values(), ["second rotation", "three"]);
        t.assert_settled();
    }
}
