//! A chart's `lookup`.

use croft_tests::prelude::*;

use super::chart::*;
use super::oracle::Oracle;

const HIDDEN: &str = "correct-horse-battery";
const READ_SECRET: &str = r#"{{- $found := (lookup "v1" "Secret" .Release.Namespace "given").data.key | b64dec }}"#;

fn copy_of(namespace: &str) -> Chart {
    let line = format!(r#"key: v{{{{ dig "data" "key" "-none" (lookup "v1" "ConfigMap" "{namespace}" "given") }}}}"#);
    Chart::of(&[&config_map_of("copy", &[&line])])
}

#[test]
fn a_chart_finds_its_own_secret_others_objects_and_lists_as_under_helm() {
    let oracle = Oracle::new();
    for t in [&oracle.t, &oracle.theirs] {
        t.create(&config_map("given", "1"));
        t.create(&service("other"));
    }
    let own = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}"#;
    let password = "password: {{ if $old }}{{ b64dec $old.data.password }}{{ else }}{{ randAlphaNum 24 }}{{ end }}";
    let facts = [
        r#"given: v{{ (lookup "v1" "ConfigMap" .Release.Namespace "given").data.key }}"#,
        r#"services: {{ range (lookup "v1" "Service" .Release.Namespace "").items }}{{ .metadata.name }}{{ end }}"#,
        r#"missing: is-{{ empty (lookup "apps/v1" "Deployment" .Release.Namespace "none") }}"#,
        "known: is-{{ not (empty $old) }}",
    ];
    let chart = Chart::of(&[own, &secret_of("db", &[password]), &config_map_of("facts", &facts)]);
    oracle.release(&chart.values("version: 1"));
    let password = secret_value(&oracle.t, "db", "password");
    for t in [&oracle.t, &oracle.theirs] {
        t.edit_field("ConfigMap/given", "/data/key", "2");
    }
    oracle.release(&chart.values("version: 2"));
    assert_eq!(secret_value(&oracle.t, "db", "password"), password);
    assert_eq!(oracle.t.field("ConfigMap/facts", "/data/given"), "v2");
}

#[test]
fn diff_and_a_check_on_the_server_look_up_too_and_write_nothing() {
    let t = tenant();
    t.create(&config_map("given", "1"));
    let required =
        r#"key: v{{ required "no such map" (lookup "v1" "ConfigMap" .Release.Namespace "given").data | len }}"#;
    Chart::of(&[&config_map_of("copy", &[required])]).commit(&t);
    let (mut audit, folder) = (t.audit(), t.work_tree().to_str().unwrap());
    t.croft.exec(&["diff"]).exited(1).mentions(&["key: v1"]);
    t.croft.exec(&["diff", folder]).exited(1).mentions(&["key: v1"]);
    t.croft.exec(&["check", "--server", folder]).succeeded();
    audit.take().writes().assert_none();
}

#[test]
fn a_namespace_out_of_scope_gives_nothing_with_a_note_although_the_account_may_read_it() {
    let (t, other) = (tenant(), Namespace::new(&Plane::shared()));
    t.account.grant(&other, &Rights::Admin);
    other.create(&config_map("given", "1"));
    let mut audit = t.audit();
    copy_of(&other.name).deploy(&t).mentions(&["`lookup` of the ConfigMap given", "allowedNamespaces"]);
    assert_eq!(t.field("ConfigMap/copy", "/data/key"), "v-none");
    audit.take().filter(|request| request.namespace == other.name).assert_none();
}

#[test]
fn with_lookup_off_nothing_is_found_and_nothing_is_asked() {
    let t = tenant();
    t.croft.set("render.helm.lookup", false);
    t.create(&config_map("given", "1"));
    let mut audit = t.audit();
    copy_of(&t.name).deploy(&t);
    assert_eq!(t.field("ConfigMap/copy", "/data/key"), "v-none");
    audit.take().filter(|request| request.name == "given").assert_none();
}

#[test]
fn a_lookup_that_fails_makes_the_render_unknown() {
    let t = tenant();
    t.create(&config_map("given", "1"));
    copy_of(&t.name).deploy(&t);
    let proxy = t.croft.behind_proxy();
    for code in [403, 500] {
        proxy.rule(move |call| if call.path().ends_with("/given") { Action::Refuse(code) } else { Action::Forward });
        copy_of(&t.name).values(&format!("code: {code}")).commit(&t);
        let mut audit = t.audit();
        t.croft.sync_fails().mentions(&["cannot look up the ConfigMap given"]);
        audit.take().object_writes().assert_none();
    }
    proxy.heal();
    t.croft.sync();
    assert_eq!(t.field("ConfigMap/copy", "/data/key"), "v1");
}

#[test]
fn what_a_chart_reads_from_a_secret_is_hidden_in_diffs_and_errors() {
    let t = tenant();
    t.create(&secret("given", HIDDEN));
    let copy = config_map_of("copy", &["url: pg://{{ $found }}@db", "plain: visible"]);
    Chart::of(&[READ_SECRET, &copy]).commit(&t);
    assert_hides(&t.croft.exec(&["diff"]).exited(1).mentions(&["plain: visible", "hidden"]).output(), HIDDEN);

    let refused = template(deployment("web", "app:1").labelled("bad", "{{ $found }}!"));
    for failing in ["{{ fail $found }}", "{{ if contains `horse` $found }}{{ fail $found }}{{ end }}", &refused] {
        Chart::of(&[READ_SECRET, failing]).commit(&t);
        assert_hides(&t.croft.sync_fails().output(), HIDDEN);
    }
    assert_hides(&t.get(STATE).to_string(), HIDDEN);
}

#[test]
fn a_chart_cannot_look_up_the_records_of_other_releases() {
    let t = tenant();
    let names =
        r#"names: x{{ range (lookup "v1" "Secret" .Release.Namespace "").items }}{{ .metadata.name }}{{ end }}"#;
    let chart = Chart::of(&[&config_map_of("copy", &[names])]);
    chart.values("version: 1").deploy(&t);
    chart.values("version: 2").deploy(&t);
    assert_eq!((records(&t).len(), t.field("ConfigMap/copy", "/data/names")), (1, json!("x")));
}
