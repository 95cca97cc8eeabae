//! From one file to its objects.

use croft_manifests::{DiagnosticKind, Loaded, Options};
use serde_json::json;

use crate::support::*;

fn load(text: &str) -> Loaded {
    files(&[("f.yaml", text)]).load(&Options::default())
}

#[track_caller]
fn refused(text: &str, words: &[&str]) -> String {
    files(&[("f.yaml", text)]).refused(&Options::default(), words)
}

#[test]
fn octal_modes_and_yaml_booleans_become_numbers_and_flags() {
    let loaded = load(&(config_map("a") + "spec: {modes: [0744, 0400], flag: yes, words: ['yes', \"no\", 'on']}"));
    assert_eq!(
        loaded.objects[0].value()["spec"],
        json!({"modes": [484, 256], "flag": true, "words": ["yes", "no", "on"]})
    );
}

#[test]
fn each_object_knows_its_line_with_any_line_ending() {
    let list = "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: c}}\n";
    let text = format!("# comment\n---\n---\n{}---\n\n{}---\n{list}---", config_map("a"), config_map("b"));
    for ending in ["\n", "\r\n", "\r"] {
        let loaded = load(&text.replace('\n', ending));
        let sources: Vec<_> = loaded.objects.iter().map(|object| object.source().to_string()).collect();
        assert_eq!(sources, ["f.yaml:4", "f.yaml:10", "f.yaml:18"]);
    }
    let item = r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "c"}}"#;
    let loaded = load(&format!("\n{{\"apiVersion\": \"v1\", \"kind\": \"List\",\n\"items\": [\n{item}]}}"));
    assert_eq!(loaded.objects[0].source().to_string(), "f.yaml:4");
}

#[test]
fn what_a_server_fills_in_is_dropped() {
    let exported = config_map("a")
        + "  uid: u\n  resourceVersion: '1'\n  generation: 2\n  creationTimestamp: null\n  selfLink: s\n"
        + "  managedFields: [{}]\n  namespace: ''\n  annotations:\n    deployment.kubernetes.io/revision: '3'\n"
        + "    kubectl.kubernetes.io/last-applied-configuration: '{}'\nstatus: {ready: true}\n";
    assert_eq!(load(&exported).objects[0].json(), r#"{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}"#);
}

#[test]
fn generate_name_is_refused_except_for_a_hook() {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: migrate-\n";
    refused(job, &["f.yaml:4", "generateName", "metadata.name"]);
    let hook = format!("{job}  annotations: {{argocd.argoproj.io/hook: PreSync}}\n");
    assert_eq!(names(&load(&hook)), ["Job/migrate-presync"]);
    assert_eq!(load(&hook.replace("migrate", &"m".repeat(80))).objects[0].name().len(), 63);
}

#[test]
fn documents_that_are_half_an_object_are_errors() {
    refused("kind: Service\nmetadata: {name: a}", &["f.yaml:1", "no `apiVersion`"]);
    refused("apiVersion: v1\nmetadata: {name: a}", &["f.yaml:1", "no `kind`"]);
    refused("apiVersion: v1\nkind: Service", &["no `metadata`"]);
    refused("apiVersion: v1\nkind: List", &["no `items`"]);
    refused("apiVersion: v1\nkind: List\nitems: [1]", &["f.yaml:3"]);
    refused(&config_map("123"), &["f.yaml:4", "not a string", "quotes"]);
    refused(&config_map("../secrets/a"), &["f.yaml:4", "`/`"]);
    refused(&config_map("a").replace("v1", "v1/../.."), &["f.yaml:1", "`apiVersion` is not valid"]);
}

#[test]
fn a_custom_kind_that_ends_in_list_is_an_object() {
    assert_eq!(names(&load(&config_map("a").replace("ConfigMap", "AllowList"))), ["AllowList/a"]);
}

#[test]
fn duplicate_key_and_stray_separator_give_warnings() {
    let loaded = load(&(config_map("a") + "data:\n  k: one\n  k: two\n---\nimmutable: true\n"));
    assert_eq!(loaded.objects[0].value()["data"], json!({"k": "two"}));
    let warnings = shown(&loaded.warnings);
    assert!(warnings.contains("f.yaml:7:3: this key replaces the same key on line 6"), "{warnings}");
    assert!(warnings.contains("f.yaml:9: the document is left out"), "{warnings}");
}

#[test]
fn every_broken_document_of_every_file_is_reported() {
    let tree =
        files(&[("a.yaml", "a: [\n---\nb: c: d\n"), ("b.json", "{}\n{}\n{\"a\": }"), ("c.yaml", &config_map("c"))]);
    let places: Vec<_> = tree.errors(&Options::default()).iter().map(|error| error.source.to_string()).collect();
    assert_eq!(places, ["a.yaml:1", "a.yaml:3", "b.json:3"]);
}

#[test]
fn text_pasted_from_a_page_gets_a_message_that_names_the_cause() {
    refused(&config_map("a").replacen(' ', "\u{a0}", 1), &["f.yaml:2", "no-break space"]);
    refused(&format!("```yaml\n{}```", config_map("a")), &["f.yaml:1", "Markdown fence"]);
    for value in ["[a,\u{2028}b]", "'a \u{2029}b'", "|\n  a\u{2028}  b"] {
        refused(&format!("{}v: {value}", config_map("a")), &["paragraph separator"]);
    }
}

#[test]
fn utf16_without_a_mark_is_an_error_and_not_an_empty_file() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let errors = Files::default().with("f.yaml", utf16(&config_map("a"), unit)).errors(&Options::default());
        assert_eq!((errors[0].kind, &*errors[0].source.path), (DiagnosticKind::Encoding, "f.yaml"));
    }
}

#[test]
fn diagnostics_and_debug_output_quote_no_value() {
    let broken = ["*MARKER", "!!int MARKER", "!!binary MARKER!", "\"MARKER", "\"\\MARKER\"", "MARKER: x: y", "@MARKER"];
    let broken = broken.into_iter().chain(["{{ MARKER }}", "!MARKER!a b", "{<<: MARKER}", "x\n--- MARKER"]);
    for value in broken {
        let message = refused(&format!("{}data:\n  key: {value}\n", config_map("a")), &["f.yaml:"]);
        assert!(!message.contains("ARKER"), "{message}");
    }
    let loaded = load(&(config_map("a") + "data: {MARKER: MARKER, MARKER: MARKER}"));
    let options = Options { age_keys: Some("MARKER".into()), ..Options::default() };
    assert!(!format!("{loaded:?} {options:?}").contains("MARKER"));
}

#[test]
fn no_break_space_that_still_parses_is_named() {
    refused(&config_map("a").replace("  name", "\u{a0}\u{a0}name"), &["f.yaml:4", "no-break space"]);
}

#[test]
fn tab_is_reported_where_it_is() {
    for (text, line, column) in [
        ("apiVersion: v1\nkind: ConfigMap\n\tmetadata: {}\n", 3, 1),
        ("# c\r---\rmetadata:\r  name: a\r\t\r \tb: c\r", 6, 2),
        ("metadata:\r\n  name: a\r\n   \tb\r\n\tc: d\r\n", 4, 1),
        ("apiVersion: v1\nmetadata:\n\tname: a\n", 3, 1),
    ] {
        let errors = files(&[("f.yaml", text)]).errors(&Options::default());
        assert_eq!((errors[0].source.line, errors[0].column), (Some(line), Some(column)), "{text:?}");
    }
}

#[test]
fn comment_in_json_is_named() {
    let skipped = load("// the settings\n{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\"}").skipped;
    assert!(skipped[0].reason.contains("`//` or `/*` comment"), "{}", skipped[0].reason);
    let object = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"ConfigMap\"\n}\n";
    refused(&format!("// one\n// two\n{object}"), &["f.yaml:1", "comment"]);
    refused(&format!("\n/* one */ {object}"), &["f.yaml:2", "comment"]);
    refused(&object.replace("{\n", "{\n  // one\n"), &["f.yaml:3", "comment above"]);
    let script = refused(&(config_map("a") + "data:\n  js: |\n    // one\n  b: c: d\n"), &["f.yaml:8"]);
    assert!(!script.contains("comment"), "{script}");
}

#[test]
fn moving_a_file_away_is_advised_only_for_one_that_is_no_manifest() {
    refused(&(config_map("a") + "---\nkind: Service\n"), &["if the file holds no manifests"]);
}

#[test]
fn a_key_at_the_length_limit_loads_with_windows_line_ends_too() {
    let text =
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{\"{}\": b}}}}", "key\n".repeat(250));
    assert_eq!(load(&text.replace('\n', "\r\n")).objects[0].json(), load(&text).objects[0].json());
}
