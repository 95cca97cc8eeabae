//! A file that is still there and gives no objects any more is no order to delete them.

use croft_tests::prelude::*;

type Files<'a> = Vec<(&'a str, &'a str)>;

const NOT_FOUND: &str = "404: Not Found";
const CHART: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
const GITHUB_404: &str = r#"{
  "message": "Not Found",
  "documentation_url": "https://docs.github.com/rest/repos/contents#get-repository-content",
  "status": "404"
}"#;
const RUNS_KUSTOMIZE: (&str, &str) =
    (".flux.yaml", "{version: 1, commandUpdated: {generators: [{command: kustomize build .}]}}");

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
    let optional = &*format!("{{{{ if .Values.extra }}}}\n{lost}\n{{{{ end }}}}");
    let plain = vec![("kept.yaml", kept), ("app/lost.yaml", lost)];
    let built = [&plain[..], &[("kustomization.yaml", "resources: [kept.yaml, app/lost.yaml]")]].concat();
    let templates =
        vec![CHART, ("templates/a.yaml", kept), ("templates/b.yaml", optional), ("values.yaml", "extra: 1")];
    let cases = [
        (vec![("all.yaml", both)], ("all.yaml", half), "all.yaml"),
        (plain.clone(), ("app/Chart.yaml", CHART.1), "app is skipped"),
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

fn with<'a>(files: &[(&'a str, &'a str)], changed: &[(&'a str, &'a str)]) -> Files<'a> {
    [files, changed].concat()
}

/// Syncs one tree after the other. Gives the problems of the last, and the ConfigMaps that it deleted.
fn sync_both(before: &[(&str, &str)], after: &[(&str, &str)]) -> (String, Vec<String>) {
    let t = Tenant::new();
    t.croft.set("render.commands", true);
    t.commit_files(before);
    sync_rendered(&t).succeeded();
    let had = t.names("ConfigMap");
    t.commit_files(after);
    let (problems, has) = (sync_rendered(&t).json()["problems"].to_string(), t.names("ConfigMap"));
    (problems, had.into_iter().filter(|name| !has.contains(name)).collect())
}

/// Each case is a tree, the next one, and the file that the hold must name.
#[track_caller]
fn assert_all_held(cases: &[(Files, Files, &str)]) {
    let unheld = cases.iter().enumerate().filter_map(|(number, (before, after, file))| {
        let (problems, deleted) = sync_both(before, after);
        let is_held = deleted.is_empty() && problems.contains("Held") && problems.contains(file);
        (!is_held).then(|| format!("case {number}, {file}: deleted {deleted:?}, {problems}"))
    });
    assert_eq!(unheld.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn emptied_kustomize_input_is_held_whatever_its_objects_were_renamed_to() {
    let (app, web, prefix_like) = (&*map("app"), &*map("web"), &*map("shop"));
    let overlays = vec![
        ("kustomization.yaml", "resources: [a, b]"),
        ("a/kustomization.yaml", "{namePrefix: a-, resources: [app.yaml]}"),
        ("b/kustomization.yaml", "{namePrefix: b-, resources: [app.yaml]}"),
        ("a/app.yaml", app),
        ("b/app.yaml", app),
    ];
    let prefixed = vec![
        ("kustomization.yaml", "{namePrefix: shop-, resources: [shop.yaml, web.yaml]}"),
        ("shop.yaml", prefix_like),
        ("web.yaml", web),
    ];
    let generated = vec![
        ("kustomization.yaml", "{resources: [web.yaml], generators: [made.yaml]}"),
        ("made.yaml", "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: made}, literals: [a=b]}"),
        ("web.yaml", web),
    ];
    let cases =
        [(&overlays, "a/app.yaml"), (&overlays, "b/app.yaml"), (&prefixed, "web.yaml"), (&generated, "made.yaml")];
    assert_all_held(&cases.map(|(files, file)| (files.clone(), with(files, &[(file, "")]), file)));
}

#[test]
fn of_two_emptied_files_of_one_render_the_one_that_is_not_mended_still_holds() {
    let (a, b, kept) = (&*map("a"), &*map("b"), &*map("kept"));
    let list = ("kustomization.yaml", "resources: [a.yaml, b.yaml, kept.yaml]");
    for (mended_a, mended_b) in [(a, ""), ("", b)] {
        let t = Tenant::new();
        let sync = |a, b| {
            t.commit_files(&[list, ("a.yaml", a), ("b.yaml", b), ("kept.yaml", kept)]);
            sync_rendered(&t)
        };
        sync(a, b).succeeded();
        sync("", "").exited(1);
        sync(mended_a, mended_b).exited(1);
        assert_eq!(t.names("ConfigMap"), ["a", "b", "kept"]);
        sync("# none\n", "# none\n").succeeded();
        assert_eq!(t.names("ConfigMap"), ["kept"]);
    }
}

#[test]
fn file_that_is_emptied_before_any_commit_has_completed_is_held() {
    for debris in ["", "not: a manifest"] {
        let (t, kept) = (Tenant::new(), map("kept"));
        let refused_wave = documents(&[
            config_map("Not_a_name", "1").annotated("croft.sync/wave", "1"),
            config_map("late", "1").annotated("croft.sync/wave", "2"),
        ]);
        let (vendor, gone) = (map("vendor"), map("gone"));
        t.commit_files(&[
            ("kept.yaml", &kept),
            ("vendor.yaml", &vendor),
            ("gone.yaml", &gone),
            ("w.yaml", &refused_wave),
        ]);
        t.croft.sync_fails();
        assert_eq!(t.names("ConfigMap"), ["gone", "kept", "vendor"]);
        t.commit_files(&[("kept.yaml", &*kept), ("vendor.yaml", debris)]);
        t.croft.sync_fails().problem("ConfigMap/vendor", &["Held", "vendor.yaml"]);
        assert_eq!(t.names("ConfigMap"), ["kept", "vendor"]);
    }
}

#[test]
fn hold_never_advises_to_remove_a_file_which_may_give_other_objects() {
    let (kept, lost) = (&*map("kept"), &*map("lost"));
    let two = "{version: 1, commandUpdated: {generators: [{command: cat kept.in}, {command: cat lost.in}]}}";
    let generated = vec![(".flux.yaml", two), ("kept.in", kept), ("lost.in", lost)];
    let (both, half) = (&*format!("{kept}\n---\n{lost}"), &*format!("{kept}\n---\n{NOT_FOUND}"));
    let mixed = vec![("all.yaml", both)];
    for (files, accident) in [(generated, ("lost.in", "")), (mixed, ("all.yaml", half))] {
        let (problems, deleted) = sync_both(&files, &with(&files, &[accident]));
        assert!(deleted.is_empty() && problems.contains("croft approve") && !problems.contains("remove"), "{problems}");
    }
}

#[test]
fn failed_download_that_a_chart_or_a_generator_reads_is_held() {
    let (kept, lost) = (&*map("kept"), &*map("lost"));
    let optional = &*format!("{{{{ if .Values.extra }}}}\n{lost}\n{{{{ end }}}}");
    let valued = vec![CHART, ("templates/a.yaml", kept), ("templates/b.yaml", optional), ("values.yaml", "extra: 1")];
    let reading = vec![
        CHART,
        ("templates/a.yaml", kept),
        ("templates/b.yaml", r#"{{ .Files.Get "files/vendor.txt" }}"#),
        ("files/vendor.txt", lost),
    ];
    let generated = vec![
        RUNS_KUSTOMIZE,
        ("kustomization.yaml", "resources: [kept.yaml, lost.yaml]"),
        ("kept.yaml", kept),
        ("lost.yaml", lost),
    ];
    let cases = [
        (&valued, "values.yaml", GITHUB_404),
        (&valued, "values.yaml", r#"{"type": "error", "error": {"message": "No such file"}}"#),
        (&valued, "values.yaml", "\u{feff}---\n"),
        (&reading, "files/vendor.txt", ""),
        (&generated, "lost.yaml", ""),
        (&generated, "lost.yaml", "{apiVersion: v1, kind: List, items: []}"),
    ];
    assert_all_held(&cases.map(|(files, file, debris)| (files.clone(), with(files, &[(file, debris)]), file)));
}

#[test]
fn failed_download_under_a_new_name_holds_what_the_removed_files_had() {
    let (kept, lost) = (("kept.yaml", &*map("kept")), &*map("lost"));
    let plain = |debris| (vec![kept, ("v1.yaml", lost)], vec![kept, ("v2.yaml", debris)], "v2.yaml");
    let list = |resources| ("kustomization.yaml", resources);
    let template = ("templates/kept.yaml", kept.1);
    assert_all_held(&[
        plain(NOT_FOUND),
        plain(""),
        plain(GITHUB_404),
        plain("<html>Bad Gateway</html>"),
        (
            vec![kept, list("resources: [kept.yaml, v1.yaml]"), ("v1.yaml", lost)],
            vec![kept, list("resources: [kept.yaml, v2.yaml]"), ("v2.yaml", "")],
            "v2.yaml",
        ),
        (
            vec![CHART, template, ("templates/v1.yaml", lost)],
            vec![CHART, template, ("templates/v2.yaml", "")],
            "templates/v2.yaml",
        ),
    ]);
}

#[test]
fn blank_file_that_cannot_have_had_the_object_holds_nothing() {
    let (kept, gone) = (&*map("kept"), &*map("gone"));
    let both = &*format!("{kept}\n---\n{gone}");
    let chart = vec![CHART, ("templates/kept.yaml", kept), ("values.yaml", "")];
    let blanks = [("charts/.gitkeep", ""), ("templates/NOTES.txt", ""), ("files/index.html", "<html></html>")];
    for (before, after) in [
        (vec![("all.yaml", both)], vec![("all.yaml", kept), ("new.yaml", "")]),
        (with(&chart, &[("templates/gone.yaml", gone)]), with(&chart, &blanks)),
    ] {
        assert_eq!(sync_both(&before, &after), ("[]".to_owned(), vec!["gone".to_owned()]));
    }
}
