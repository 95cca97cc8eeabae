//! `croft diff` of a folder that is one of several paths.

use std::fs;

use croft_tests::prelude::*;

#[test]
fn folder_that_is_one_of_several_paths_stands_in_for_that_path_alone() {
    let t = Tenant::new();
    t.croft.set("git.path", json!(["./one/", "two"]));
    let file = |path: &'static str, name, value| (path, documents(&[config_map(name, value)]));
    t.commit_files(&[file("one/a.yaml", "a", "1"), file("one/b.yaml", "b", "1"), file("two/c.yaml", "c", "1")]);
    t.croft.sync();
    let diff = |folder: &std::path::Path| t.croft.exec(&["diff", folder.to_str().unwrap()]);
    let one = t.work_tree().join("one");
    diff(&one).succeeded();

    fs::remove_file(one.join("b.yaml")).unwrap();
    let copy = t.croft.dir().join("one");
    fs::create_dir(&copy).unwrap();
    fs::copy(one.join("a.yaml"), copy.join("a.yaml")).unwrap();
    for folder in [&one, &copy] {
        diff(folder).exited(1).mentions(&["ConfigMap/b", "1 to delete"]);
    }

    t.croft.set("git.branch", "missing");
    diff(&one).exited(1).mentions(&["1 to delete", "The files on disk"]);
    diff(&copy).exited(2).mentions(&["cannot read two"]);
}
