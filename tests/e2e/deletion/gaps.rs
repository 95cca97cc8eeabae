//! A file that is still there and gives no objects any more is no order to delete them.

use croft_tests::prelude::*;

const NOT_FOUND: &str = "404: Not Found";

fn map(name: &str) -> String {
    documents(&[config_map(name, "1")])
}

fn sync_rendered(t: &Tenant) -> Outcome {
    let mut command = t.croft.command(&["sync", "-o", "json"]);
    command.env("PATH", croft_test_tools::path_with(&["helm", "kustomize"]));
    Outcome::of(command, "")
}

#[test]
fn file_that_a_failed_download_or_export_overwrote_holds_its_objects_and_is_named() {
    let (t, kept) = (Tenant::new(), map("kept"));
    let empty_list = "{apiVersion: v1, kind: List, items: []}";
    for debris in [NOT_FOUND, "", "\n---\n", "<html>Bad Gateway</html>", r#"{"message": "Not Found"}"#, empty_list] {
        t.commit_files(&[("kept.yaml", &*kept), ("vendor.yaml", &map("vendor")), ("gone.yaml", &map("gone"))]);
        t.croft.sync();
        t.commit_files(&[("kept.yaml", &*kept), ("vendor.yaml", debris)]);
        t.croft.clear_cache();
        t.croft.sync_fails().problem("ConfigMap/vendor", &["Held", "vendor.yaml"]);
        assert_eq!(t.names("ConfigMap"), ["kept", "vendor"], "{debris}");
    }
}

#[test]
fn hold_outlasts_later_commits_and_ends_by_approval_removal_or_comments() {
    let (t, kept) = (Tenant::new(), map("kept"));
    t.commit_files(&["a", "b", "c", "kept"].map(|name| (format!("{name}.yaml"), map(name))));
    t.croft.sync();
    for readme in ["one", "two"] {
        t.commit_files(&[("a.yaml", ""), ("b.yaml", ""), ("c.yaml", ""), ("kept.yaml", &kept), ("README", readme)]);
        t.croft.sync_fails().mentions(&["3 deletions are held"]);
    }
    t.commit_files(&[("b.yaml", "# kind: ConfigMap\n"), ("c.yaml", ""), ("kept.yaml", &kept)]);
    t.croft.sync_fails();
    assert_eq!(t.names("ConfigMap"), ["c", "kept"]);
    t.croft.approve();
    t.croft.sync();
    assert_eq!(t.names("ConfigMap"), ["kept"]);
}

#[test]
fn running_agent_holds_what_a_file_lost_and_nothing_for_a_file_that_never_had_objects() {
    let t = Tenant::new();
    let agent = t.run(&[canary(), config_map("lost", "1"), config_map("gone", "1")]);
    let canary = documents(&[canary()]);
    t.commit_files(&[("canary.yaml", &*canary), ("configmap-lost.yaml", NOT_FOUND), ("notes.yaml", "a: b")]);
    agent.wait_for_log(&["held", "configmap-lost.yaml"]);
    t.wait_until_gone("ConfigMap/gone");
    t.wait_for_repair();
    assert!(t.exists("ConfigMap/lost"));
}

#[test]
fn objects_lost_inside_a_file_a_folder_a_kustomization_or_a_chart_are_held() {
    let (kept, lost) = (&*map("kept"), &*map("lost"));
    let (both, half) = (&*format!("{kept}\n---\n{lost}"), &*format!("{kept}\n---\n{NOT_FOUND}"));
    let chart = ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    let optional = &*format!("{{{{ if .Values.extra }}}}\n{lost}\n{{{{ end }}}}");
    let plain = vec![("kept.yaml", kept), ("app/lost.yaml", lost)];
    let built = [&plain[..], &[("kustomization.yaml", "resources: [kept.yaml, app/lost.yaml]")]].concat();
    let templates =
        vec![chart, ("templates/a.yaml", kept), ("templates/b.yaml", optional), ("values.yaml", "extra: 1")];
    let cases = [
        (vec![("all.yaml", both)], ("all.yaml", half), "all.yaml"),
        (plain.clone(), ("app/Chart.yaml", chart.1), "app is skipped"),
        (plain, ("kustomization.yaml", "resources: [kept.yaml]"), "Kustomize"),
        (built, ("app/lost.yaml", ""), "app/lost.yaml"),
        (templates.clone(), ("templates/b.yaml", ""), "templates/b.yaml"),
        (templates, ("values.yaml", NOT_FOUND), "values.yaml"),
    ];
    let mut unheld = Vec::new();
    for (files, accident, words) in cases {
        let t = Tenant::new();
        t.commit_files(&files);
        sync_rendered(&t).succeeded();
        t.commit_files(&[&files[..], &[accident]].concat());
        let problems = sync_rendered(&t).json()["problems"].to_string();
        if !(problems.contains("Held") && problems.contains(words) && t.exists("ConfigMap/lost")) {
            unheld.push(words);
        }
    }
    assert_eq!(unheld, [""; 0]);
}

#[test]
fn file_that_is_taken_off_a_kustomizations_list_deletes() {
    let t = Tenant::new();
    for list in ["resources: [a.yaml, b.yaml]", "resources: [a.yaml]"] {
        t.commit_files(&[("a.yaml", &*map("a")), ("b.yaml", &map("b")), ("kustomization.yaml", list)]);
        sync_rendered(&t).succeeded();
    }
    assert_eq!(t.names("ConfigMap"), ["a"]);
}
