//! Submodules, in a commit and on disk.

use super::*;

fn with_submodule(tree: Files, path: &str) -> Files {
    tree.with_kind(path, EntryKind::Submodule, "")
}

/// `URL COMMIT`, for any submodule of [`with_submodule`].
fn at_its_commit(url: &str) -> String {
    let tree = with_submodule(Files::default(), "a");
    let ContentId(id) = tree.list(&tree.root()).unwrap().remove(0).id.unwrap();
    id.iter().fold(format!("{url} "), |text, byte| format!("{text}{byte:02x}"))
}

fn declaring(modules: &[(&str, &str)]) -> Files {
    let section =
        |(path, url): &(&str, &str)| format!("[submodule \"{path}\"]\r\n\tpath = {path}\r\n\turl = {url}\r\n");
    let list: String = modules.iter().map(section).collect();
    modules.iter().fold(files(&[(".gitmodules", &list)]), |tree, (path, _)| with_submodule(tree, path))
}

#[test]
fn only_the_submodules_that_are_read_are_fetched_with_those_inside_them() {
    let (lib, inner) = (at_its_commit("../lib"), at_its_commit("https://git.example.invalid/other/inner"));
    let outer = declaring(&[("plain/inner", "../../other/inner")])
        .with("base/kustomization.yaml", "resources: [a.yaml]")
        .with("base/a.yaml", config_map("a"));
    let servers =
        Servers::default().with_repository(&lib, outer).with_repository(&inner, files(&[("b.yaml", &config_map("b"))]));
    let tree = declaring(&[("vendor/lib", "../lib"), ("docs/theme", "../theme"), ("app/unused", "../unused")])
        .with("app/kustomization.yaml", "resources: [../vendor/lib/base]")
        .with_link("linked/plain", "../vendor/lib/plain")
        .with("vendor/.flux.yaml", crate::flux::generators(&["cat lib/plain/inner/b.yaml"]));
    assert_eq!(names(&servers.load(&tree, &rendering(&["app"]))), ["ConfigMap/a"]);
    assert_eq!(servers.take_asked(), [lib.as_str()]);
    assert_eq!(
        servers.load(&tree, &paths(&["linked"])).objects[0].source().to_string(),
        "vendor/lib/plain/inner/b.yaml:1"
    );
    assert_eq!(servers.take_asked(), [lib.as_str(), &inner]);
    let mut loader = Loader::default();
    for _ in 0..2 {
        let loaded = servers.load_with(&mut loader, &tree, &Options { commands: true, ..rendering(&["vendor"]) });
        assert_eq!((names(&loaded), servers.take_asked().len()), (vec!["ConfigMap/b".to_owned()], 2));
    }

    assert_eq!(kustomization_files(&tree, "app").unwrap(), ["app/kustomization.yaml"]);
    let refusal = edit::File::open(&tree, "", "vendor/lib/base/a.yaml").err().unwrap().to_string();
    assert!(refusal.starts_with("vendor/lib: this is a submodule, so vendor/lib/base/a.yaml"), "{refusal}");
}

#[test]
fn a_submodule_that_cannot_be_fetched_is_an_error_and_never_an_empty_folder() {
    let (tree, options) = (declaring(&[("lib", "../lib")]), no_programs());
    let down = Servers { is_down: true, ..Servers::default() };
    assert_eq!(
        down.refuse(&tree, &options, &[".gitmodules:3: the submodule lib", "is down"])[0].kind,
        DiagnosticKind::Read
    );
    down.refuse(&with_submodule(Files::default(), "lib"), &options, &["lib: ", "has no `url`"]);
    down.refuse(&tree.clone().with(".gitmodules", "\n[submodule \"lib"), &options, &[".gitmodules:2: git cannot read"]);
    let endless = Servers::default().with_repository("*", tree.clone().with("kustomization.yaml", "resources: [lib]"));
    endless.refuse(&tree, &options, &["submodules are nested more than 10 deep"]);
    let base = files(&[("kustomization.yaml", "resources: ['github.com/a/b?submodules=false']")]);
    endless.refuse(&base, &options, &["submodules=false"]);
}

#[test]
fn on_disk_a_submodule_is_read_where_it_is_checked_out_and_else_fetched() {
    let (folder, commit) = (tempfile::tempdir().unwrap(), "12".repeat(20));
    write_all(folder.path(), &[(".gitmodules", "[submodule \"a\"]\npath = \"my lib\"\nurl = ../lib")]);
    std::fs::create_dir(folder.path().join("my lib")).unwrap();
    for arguments in [&["init", "-q"][..], &["update-index", "--add", "--cacheinfo", "160000", &commit, "my lib"]] {
        output_of(&mut run("git", folder.path(), arguments), b"").unwrap();
    }
    let servers =
        Servers::default().with_repository(&format!("../lib {commit}"), files(&[("a.yaml", &config_map("a"))]));
    let load = || names(&servers.load(&DiskTree::open(folder.path()).unwrap().0, &paths(&[])));
    assert_eq!(load(), ["ConfigMap/a"]);
    write_all(folder.path(), &[("my lib/.git", "gitdir: elsewhere"), ("my lib/b.yaml", &config_map("b"))]);
    assert_eq!(load(), ["ConfigMap/b"]);
    assert_eq!(servers.take_asked().len(), 1);
}
