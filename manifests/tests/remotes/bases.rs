//! Kustomize's remote bases, components and files.

use super::*;

const LIB: &str = "https://git.example.invalid/team/lib";

fn using(resource: &str) -> Files {
    files(&[("kustomization.yaml", &format!("resources:\n- '{resource}'"))])
}

fn base(name: &str) -> Files {
    files(&[("base/kustomization.yaml", "resources: [a.yaml]"), ("base/a.yaml", &config_map(name))])
}

#[test]
fn each_form_of_url_names_the_repository_ref_and_folder_that_kustomize_fetches() {
    let urls = [
        "https://git.example.invalid/a/b/c//base?ref=v1&timeout=90s",
        "HTTP://git.example.invalid:8080/a/b.git/base?version=release%2F1&submodules=false",
        "https://git.example.invalid/a/b/base?version=old&ref=new",
        "git::https://git.example.invalid/a/b.git",
        "https://me@git.example.invalid/a/p/_git/b/base",
        "github.com/a/b/base?ref=v1",
        "GitHub.com:a/b",
        "git@github.com/a/b.git//base",
        "ssh://git@github.com/a/b/base",
        "ssh://git@git.example.invalid:2222/a/b.git//base",
        "deploy-1@git.example.invalid:a/b/base",
        "git@git.example.invalid:/srv/b.git/base",
        "file:///srv/git/a/b",
        "file:///srv/b//base?ref=v1",
    ];
    let content = [
        ("kustomization.yaml", "configMapGenerator: [{name: top}]"),
        ("base/kustomization.yaml", "configMapGenerator: [{name: base}]"),
    ];
    let (folder, mut options) = (tempfile::tempdir().unwrap(), rendering(&[]));
    let here = folder.path().display();
    // Kustomize runs this in the place of git, so nothing is contacted.
    let git = format!("[ $1 != fetch ] || {{ echo \"$3 $4\" >> '{here}/log'; /bin/cp -r '{here}/remote/.' .; }}");
    shadow(&mut options, folder.path(), "git", &git);
    write_all(&folder.path().join("remote"), &content);
    let mut tree = files(&[(
        "kustomization.yaml",
        &format!("resources: {:?}", Vec::from_iter(0..urls.len()).iter().map(|n| format!("u{n}")).collect::<Vec<_>>()),
    )]);
    for (number, url) in urls.iter().enumerate() {
        tree = tree
            .with(&format!("u{number}/kustomization.yaml"), format!("namePrefix: u{number}-\nresources: ['{url}']"));
    }
    tree.write_to(&folder.path().join("own"));
    let mut kustomize = run("kustomize", folder.path(), &["build", "own"]);
    let built = output_of(kustomize.env("PATH", options.search_path.as_ref().unwrap()), b"").unwrap();

    let servers = Servers::default().with_repository("*", files(&content));
    assert_eq!(sorted(&servers.load(&tree, &options)), sorted(&Files::default().with("a.yaml", built).load(&options)));
    let fetched = std::fs::read_to_string(folder.path().join("log")).unwrap();
    assert_eq!(servers.take_asked(), Vec::from_iter(fetched.lines()));
}

#[test]
fn bases_components_patches_and_generator_inputs_come_from_remotes_that_may_name_others() {
    let lib = files(&[
        ("app/kustomization.yaml", &format!("resources: [../base, '{LIB}-2//base']")),
        ("part/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnamePrefix: x-"),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("a")),
    ]);
    let servers = Servers::default()
        .with_repository(&format!("{LIB} v1"), lib)
        .with_repository(&format!("{LIB}-2 HEAD"), base("b"))
        .with_file("https://f.invalid/c.yaml?token=hidden", &config_map("c"))
        .with_file("https://f.invalid/p.yaml", &(config_map("a") + "data: {by: patch}"))
        .with_file("https://f.invalid/q.yaml", &(config_map("b") + "data: {by: plugin}"))
        .with_file("https://f.invalid/app.conf", "text");
    let kustomization = format!(
        "resources: ['{LIB}//app?ref=v1', 'https://f.invalid/c.yaml?token=hidden']\ncomponents: ['{LIB}//part?ref=v1']\n\
         patches: [{{path: 'https://f.invalid/p.yaml'}}]\ncommonAnnotations: {{from: 'https://f.invalid/p.yaml'}}\n\
         transformers: ['{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: q}}, path: \"https://f.invalid/q.yaml\"}}']\n\
         configMapGenerator:\n- name: d\n  options: {{disableNameSuffixHash: true}}\n  \
         files: ['https://f.invalid/app.conf', 'key=https://f.invalid/app.conf']"
    );
    let loaded = servers.load(&files(&[("envs/prod/kustomization.yaml", &kustomization)]), &rendering(&["envs/prod"]));
    let data = Vec::from_iter(sorted(&loaded).iter().map(|object| object["data"].to_string()));
    assert_eq!(data, [r#"{"by":"patch"}"#, r#"{"by":"plugin"}"#, "null", r#"{"app.conf":"text","key":"text"}"#]);
    let a = object(&loaded, "ConfigMap/x-a");
    assert_eq!(a.annotation("from"), Some("https://f.invalid/p.yaml"));
    assert_eq!(a.source().to_string(), "remote:git.example.invalid/team/lib@v1/base/a.yaml:1");
    assert_eq!(object(&loaded, "ConfigMap/x-c").source().to_string(), "remote:f.invalid/c.yaml:1");
    assert_eq!(servers.take_asked().len(), 6);
}

#[test]
fn every_load_asks_and_only_a_new_commit_is_built_again() {
    let (folder, mut loader) = (tempfile::tempdir().unwrap(), Loader::default());
    let (options, runs) = watching(folder.path());
    for (name, builds) in [("a", 1), ("a", 0), ("b", 1)] {
        let servers = Servers::default().with_repository("*", base(name));
        let loaded = servers.load_with(&mut loader, &using(&format!("{LIB}//base")), &options);
        assert_eq!((loaded.objects[0].name(), runs().len()), (name, builds));
        assert_eq!(servers.take_asked(), [format!("{LIB} HEAD")]);
    }
}

#[test]
fn a_page_an_empty_answer_or_an_outage_is_never_taken_for_content() {
    let (url, page) = (format!("{LIB}/base"), "<!DOCTYPE html>\n<p>Sign in</p>");
    let forge = Servers::default().with_file(&url, page).with_repository("*", base("a"));
    assert_eq!(names(&forge.load(&using(&url), &rendering(&[]))), ["ConfigMap/a"]);
    assert_eq!(forge.take_asked(), [format!("file {url}"), format!("{LIB} HEAD")]);
    let plain = Servers::default().with_file(&url, &config_map("b"));
    assert_eq!(names(&plain.load(&using(&url), &rendering(&[]))), ["ConfigMap/b"]);
    assert_eq!(plain.take_asked(), [format!("file {url}")]);

    let file = "https://f.invalid/a/b/c.yaml";
    for answer in [page, "", "404: Not Found", "{\"message\": \"rate limit\"}"] {
        let servers = Servers::default().with_file(file, answer);
        servers.refuse(&using(file), &no_programs(), &["kustomization.yaml:2", "fetched from f.invalid/a/b/c.yaml"]);
        assert_eq!(servers.take_asked().len(), 1);
    }
    for url in [file, &url, &format!("{LIB}//base")] {
        let errors =
            Servers { is_down: true, ..Servers::default() }.refuse(&using(url), &no_programs(), &[":2", "is down"]);
        assert_eq!(errors[0].kind, DiagnosticKind::Read);
    }
    forge.refuse(&using(&format!("{LIB}//gone")), &no_programs(), &["lib@HEAD/gone does not exist"]);
}

#[test]
fn a_remote_reads_nothing_outside_its_repository_and_brings_in_no_plugin() {
    let cases = [
        ("resources: [../../own.yaml]", "leads out"),
        ("resources: [../../../../own.yaml]", "leads out"),
        ("resources: [link]", "leads out"),
        ("helmCharts: [{name: own}]\nhelmGlobals: {chartHome: ../..}", "leads out"),
        ("generators: ['{apiVersion: example.com/v1, kind: Exec}']", "plugins"),
        ("generators: ['{apiVersion: builtin, kind: List, items: []}']", "plugins"),
        ("transformers: [edited]", "changes the settings of plugins"),
        (&format!("resources: ['{LIB}//base']"), "refers to itself"),
        ("resources: ['git://git.example.invalid/a/b']", "does not take this URL"),
    ];
    for (text, cause) in cases {
        let lib = files(&[("base/kustomization.yaml", text), ("base/edited/kustomization.yaml", "patches: []")]);
        let servers = Servers::default().with_repository("*", lib.with_link("base/link", "../../own.yaml"));
        let tree = using(&format!("{LIB}//base")).with("own.yaml", config_map("own"));
        servers.refuse(&tree, &no_programs(), &["remote:git.example.invalid/team/lib@HEAD/base/", cause]);
    }
    let settings = "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, files: [own.txt]}";
    let tree = files(&[("kustomization.yaml", "generators: ['https://f.invalid/g.yaml']"), ("own.txt", "own")]);
    let servers = Servers::default().with_file("https://f.invalid/g.yaml", settings);
    servers.refuse(&tree, &no_programs(), &["name a file of the repository that uses them"]);
}

#[test]
fn too_many_remotes_or_too_deep_a_chain_is_refused() {
    let next = |number| files(&[("kustomization.yaml", &format!("resources: ['{LIB}?ref={number}']"))]);
    let chain = (0..20).fold(Servers::default(), |it, at| it.with_repository(&format!("{LIB} {at}"), next(at + 1)));
    chain.refuse(&next(0), &no_programs(), &["lib@9/kustomization.yaml:1", "more than 10 deep"]);

    let urls = Vec::from_iter((0..300).map(|number| format!("{LIB}//base?ref={number}")));
    let servers = Servers::default().with_repository("*", base("a"));
    servers.refuse(
        &files(&[("kustomization.yaml", &format!("resources: {urls:?}"))]),
        &no_programs(),
        &["more than 200"],
    );
    assert_eq!(servers.take_asked().len(), limits::REMOTES);
}

#[test]
fn kustomizations_side_by_side_may_share_a_remote_base() {
    let text = |prefix| format!("namePrefix: {prefix}-\nresources: ['{LIB}//base']");
    let tree = files(&[("a/kustomization.yaml", &text("a")), ("b/kustomization.yaml", &text("b"))]);
    let loaded = Servers::default().with_repository("*", base("x")).load(&tree, &rendering(&[]));
    assert_eq!(names(&loaded), ["ConfigMap/a-x", "ConfigMap/b-x"]);
    assert_eq!(kustomization_files(&tree, "a").unwrap(), ["a/kustomization.yaml"]);
}
