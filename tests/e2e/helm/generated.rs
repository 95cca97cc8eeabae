//! Generated values stay, and all around them follows git.

use croft_tests::prelude::*;

use super::chart::*;
use super::oracle::Oracle;

const PASSWORD: &str = "{{- $password := randAlphaNum 24 }}";

#[test]
fn a_url_gets_the_new_host_and_keeps_its_password() {
    let oracle = Oracle::new();
    let secret = secret_of("db", &["password: {{ $password }}", "url: pg://app:{{ $password }}@{{ .Values.host }}/db"]);
    let chart = Chart::of(&[PASSWORD, &secret]);
    oracle.release(&chart.values("host: old"));
    let password = secret_value(&oracle.t, "db", "password");
    oracle.release(&chart.values("host: new"));
    assert_eq!(secret_value(&oracle.t, "db", "password"), password);
    assert_eq!(secret_value(&oracle.t, "db", "url"), format!("pg://app:{password}@new/db"));
}

#[test]
fn a_salted_hash_follows_its_password() {
    let oracle = Oracle::new();
    let chart = Chart::of(&[&secret_of("login", &[r#"auth: {{ htpasswd "admin" .Values.password }}"#])]);
    oracle.release(&chart.values("password: one"));
    let first = secret_value(&oracle.t, "login", "auth");
    oracle.release(&chart.values("password: two"));
    assert_ne!(secret_value(&oracle.t, "login", "auth"), first);
}

#[test]
fn a_file_with_one_random_line_follows_git_in_the_others() {
    let oracle = Oracle::new();
    let lines = ["app.conf: |", "  port = {{ .Values.port }}", "  cookie = {{ randAlphaNum 24 }}"];
    let chart = Chart::of(&[&config_map_of("settings", &lines)]);
    oracle.release(&chart.values("port: 1"));
    let first = oracle.t.field("ConfigMap/settings", "/data/app.conf");
    oracle.release(&chart.values("port: 2"));
    assert_eq!(oracle.t.field("ConfigMap/settings", "/data/app.conf"), text(&first).replace("port = 1", "port = 2"));
}

#[test]
fn unordered_output_and_times_change_only_with_the_inputs() {
    let t = tenant();
    let web = deployment("web", "app:1")
        .with("/spec/template/metadata/annotations/time", "{{ now | unixEpoch }}")
        .with("/spec/template/metadata/annotations/names", "{{ range keys .Values.env }}{{ . }}{{ end }}");
    let chart = Chart::of(&[&template(web)]);
    let annotation = |name: &str| t.field("Deployment/web", &format!("/spec/template/metadata/annotations/{name}"));
    chart.values("env: {a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1}").deploy(&t);
    let time: u64 = text(&annotation("time")).parse().unwrap();
    wait_until("a second has passed", || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() > time);
    t.assert_settled();
    chart.values("env: {z: 1}").deploy(&t);
    assert_eq!(annotation("names"), "z");
    assert!(text(&annotation("time")).parse::<u64>().unwrap() > time);
}

#[test]
fn a_checksum_over_a_secret_restarts_the_pods_when_another_key_changes_and_not_otherwise() {
    let oracle = Oracle::new();
    let sum = "{{ include (print $.Template.BasePath `/secret.yaml`) . | sha256sum }}";
    let web = deployment("web", "app:1").with("/spec/template/metadata/annotations/checksum", sum);
    let secret = secret_of("db", &["password: {{ randAlphaNum 24 }}", "user: {{ .Values.user }}"]);
    let chart = Chart::of(&[&template(web)]).file("templates/secret.yaml", secret);
    let now = || (oracle.t.field("Deployment/web", "/spec/template"), secret_value(&oracle.t, "db", "password"));
    oracle.release(&chart.values("user: one"));
    let (pods, password) = now();
    oracle.release(&chart.values("user: two"));
    assert!(now().0 != pods && now().1 == password);
}

#[test]
fn values_stay_when_calls_are_added_moved_hashed_or_made_by_a_packed_dependency() {
    let oracle = Oracle::new();
    let inner =
        Chart::named("db", &[&secret_of("inner", &["password: {{ randAlphaNum 24 }}", "host: {{ .Values.host }}"])]);
    let lines = [
        "plain: {{ randAlphaNum 24 }}",
        "hashed: {{ randAlphaNum 24 | sha256sum }}",
        "given: {{ tpl .Values.text . }}",
    ];
    let chart = |lines: &[&str], host: &str| {
        let values = format!("text: '{{{{ randAlpha 24 }}}}'\ndb: {{host: {host}}}");
        Chart::of(&[&secret_of("outer", lines)]).file("charts/db-1.0.0.tgz", inner.packed()).values(&values)
    };
    let values = || {
        [("inner", "password"), ("outer", "plain"), ("outer", "hashed"), ("outer", "given")]
            .map(|(name, key)| secret_value(&oracle.t, name, key))
    };
    oracle.release(&chart(&lines, "old"));
    let first = values();
    oracle.release(&chart(&["added: {{ randAlphaNum 24 }}", lines[2], lines[1], lines[0]], "new"));
    assert_eq!(values(), first);
    assert!(!first.contains(&secret_value(&oracle.t, "outer", "added")));
}

#[test]
fn a_certificate_stays_until_its_names_change_and_its_authority_stays_then_too() {
    let oracle = Oracle::new();
    let start =
        r#"{{- $ca := genCA "ca" 365 }}{{ $leaf := genSignedCert .Values.host nil (list .Values.host) 365 $ca }}"#;
    let keys = [
        "ca: {{ quote $ca.Cert }}",
        "crt: {{ quote $leaf.Cert }}",
        "key: {{ quote $leaf.Key }}",
        "count: n{{ .Values.count }}",
    ];
    let chart = Chart::of(&[start, &secret_of("tls", &keys)]);
    let values = || ["ca", "crt", "key"].map(|key| secret_value(&oracle.t, "tls", key));
    oracle.release(&chart.values("{host: one.example, count: 1}"));
    let first = values();
    oracle.release(&chart.values("{host: one.example, count: 2}"));
    assert_eq!(values(), first);

    oracle.release(&chart.values("{host: two.example, count: 2}"));
    let [ca, certificate, _] = values();
    assert_eq!(ca, first[0]);
    let file = oracle.t.croft.dir().join("ca.crt");
    std::fs::write(&file, ca).unwrap();
    let mut verify = std::process::Command::new(croft_test_tools::program("openssl"));
    verify.args(["verify", "-verify_hostname", "two.example", "-CAfile"]).arg(file);
    Outcome::of(verify, &certificate).succeeded();
}

#[test]
fn a_deleted_secret_comes_back_with_its_value_or_is_a_problem_that_says_so() {
    let t = tenant();
    let chart = Chart::of(&[&secret_of("db", &["password: {{ randAlphaNum 24 }}", "user: {{ .Values.user }}"])]);
    chart.values("user: one").deploy(&t);
    let password = secret_value(&t, "db", "password");
    t.delete("Secret/db");
    t.croft.sync();
    assert_eq!(secret_value(&t, "db", "password"), password);
    t.delete("Secret/db");
    chart.values("user: two").deploy(&t);
    assert_eq!(secret_value(&t, "db", "password"), password);

    t.delete("Secret/db");
    t.delete(&records(&t)[0]);
    t.croft.sync_fails().problem("Secret/db", &["ValueLost", "/data/password", "backup"]);
    chart.values("user: three").commit(&t);
    t.croft.sync_fails().problem("Secret/db", &["ValueLost"]);
    assert!(!t.exists("Secret/db"));

    t.create(&object("v1", "Secret", "db").with("/stringData/password", password.as_str()));
    t.croft.sync();
    assert_eq!([secret_value(&t, "db", "password"), secret_value(&t, "db", "user")], [&password, "three"]);
    chart.values("user: four").deploy(&t);
    assert_eq!(secret_value(&t, "db", "password"), password);
}

#[test]
fn an_empty_secret_asks_for_new_values_in_the_place_of_lost_ones() {
    let t = tenant();
    Chart::of(&[&secret_of("db", &["password: {{ randAlphaNum 24 }}"])]).deploy(&t);
    t.delete("Secret/db");
    t.delete(&records(&t)[0]);
    t.croft.sync_fails().problem("Secret/db", &["create an empty Secret"]);
    t.create(&object("v1", "Secret", "db"));
    t.croft.sync();
    assert_eq!(secret_value(&t, "db", "password").len(), 24);
    t.assert_settled();
}

#[test]
fn a_generated_value_reaches_no_output_no_mark_no_state_and_no_cache() {
    let t = tenant();
    let web = deployment("web", "{{ .Values.image }}")
        .with(&format!("{CONTAINER}/env"), json!([{"name": "P", "value": "{{ $password }}"}]));
    let chart = Chart::of(&[PASSWORD, &secret_of("db", &["password: {{ $password }}"]), &template(web)]);
    let verbose = |arguments: &[&str], code| {
        let mut command = t.croft.command(arguments);
        command.env("RUST_LOG", "trace");
        Outcome::of(command, "").exited(code).output()
    };
    chart.values("image: app:1").commit(&t);
    let mut seen = vec![verbose(&["sync"], 0)];
    chart.values("image: app:2").commit(&t);
    seen.extend([verbose(&["diff"], 1), verbose(&["sync"], 0), verbose(&["status"], 0)]);
    assert!(seen[1].contains("image: app:2"), "{}", seen[1]);
    seen.extend([t.get(STATE), t.get("Event"), t.field("Deployment/web", "/metadata")].map(|value| value.to_string()));
    let password = secret_value(&t, "db", "password");
    assert_hides(&seen.concat(), &password);
    let mut search = std::process::Command::new("grep");
    search.args(["-r", "-F", &password]).arg(t.croft.dir());
    Outcome::of(search, "").exited(1);
}
