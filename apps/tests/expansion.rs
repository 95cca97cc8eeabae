//! Which apps a commit has, and whose problem each mistake is.

use croft_apps::limits;

use crate::support::*;

#[test]
fn instructions_are_expanded_after_kustomize_and_again_in_what_they_yield() {
    let patch = "resources: [a.yaml]\npatches: [{target: {name: outer}, patch: '- {op: add, path: /spec/targetNamespace, value: other}'}]";
    let commit = Instance::new(&[
        ("root/kustomization.yaml", patch),
        ("root/a.yaml", &(config_map("own", "") + &kustomization("outer", &[]))),
        ("outer/a.yaml", &(config_map("a", "") + &kustomization("inner", &[]))),
        ("inner/kustomization.yaml", "{resources: [../shared/b.yaml], configMapGenerator: [{name: c, files: [../shared/c.txt], options: {disableNameSuffixHash: true}}]}"),
        ("shared/b.yaml", &config_map("b", "")),
        ("shared/c.txt", "text"),
    ])
    .load_all();
    let wanted = [
        "ConfigMap/own of root",
        "other/ConfigMap/a of outer",
        "shop/ConfigMap/b of inner",
        "shop/ConfigMap/c of inner",
    ];
    assert_eq!(commit.objects(), wanted);
    assert_eq!(commit.app("inner").name.as_str(), "Kustomization/other/inner");
    assert_eq!(commit.app("inner").parent.as_ref(), Some(&commit.app("outer").name));
    assert_eq!(commit.object("ConfigMap/b").source().to_string(), "shared/b.yaml:2");
    assert_eq!(commit.object("ConfigMap/c").value()["data"]["c.txt"], "text");
}

#[test]
fn an_app_reads_no_file_outside_of_the_repository() {
    for path in ["/etc/passwd", "../../../../../../etc/passwd"] {
        let generator = format!("configMapGenerator: [{{name: c, files: [{path}]}}]");
        Instance::new(&[("root/a.yaml", &kustomization("a", &[])), ("a/kustomization.yaml", &generator)])
            .load()
            .with_unknown(&[("a", "leads out of the repository")]);
    }
}

#[test]
fn a_mistake_makes_only_its_own_app_unknown_by_file_line_and_field() {
    let root = [
        kustomization("typo", &["postBuild:", "  substitutes:", "    a: b"]),
        kustomization("version", &[]).replace("io/v1", "io/v7"),
        kustomization("missing", &[]),
        kustomization("broken", &[]),
        kustomization("good", &[]),
    ];
    let commit = Instance::new(&[
        ("root/a.yaml", &root.concat()),
        ("typo/a.yaml", &config_map("a", "")),
        ("broken/a.yaml", &(kustomization("hidden", &[]) + "---\na: [")),
        ("good/a.yaml", &config_map("good", "")),
    ])
    .load()
    .with_unknown(&[
        ("typo", "root/a.yaml:10: `spec.postBuild.substitutes` of shop/Kustomization/typo is not supported"),
        ("version", "root/a.yaml:13: `apiVersion`"),
        ("missing", "root/a.yaml:"),
        ("broken", "broken/a.yaml"),
    ]);
    assert_eq!(commit.objects(), ["shop/ConfigMap/good of good"]);
    assert!(!commit.app("typo").unknown.as_ref().unwrap().is_outage);
}

#[test]
fn a_mistyped_instruction_is_never_just_absent() {
    let good = kustomization("a", &[]);
    let load = |text: &str| Instance::new(&[("root/a.yaml", text), ("a/a.yaml", &config_map("a", ""))]).try_load();
    for (right, wrong) in [("kind: Kustomization", "kind: Kustomisation"), ("fluxcd", "flux")] {
        assert_eq!(load(&good.replace(right, wrong)).0.objects.len(), 1, "it stays an object");
    }
    for (right, wrong) in [("{name: a}", "{nam: a}"), ("kind: Kustomization", "kin: Kustomization")] {
        assert_eq!(load(&good.replace(right, wrong)).1.len(), 1, "{wrong} breaks the root");
    }
    let instruction = load(&good).0.apps.remove(0).instruction;
    for (right, wrong) in [("toolkit.fluxcd.io/v1", "config.k8s.io/v1beta1"), ("apiVersion", "api")] {
        assert!(load(&good.replace(right, wrong)).0.gaps[0].explains(&instruction), "{wrong} leaves a gap");
    }
}

#[test]
fn a_bootstrap_is_the_root_and_its_changes_count() {
    let bootstrap =
        kustomization_from("flux-system", "flux-system", "./root/", &["postBuild: {substitute: {size: big}}"]);
    let mut instance = Instance::new(&[
        ("root/flux-system/sync.yaml", &(bootstrap + &git_repository("flux-system", "git@git.example:team/shop.git"))),
        ("root/own.yaml", &config_map("own", "size: '${size}'")),
        ("root/a.yaml", &kustomization("a", &["dependsOn: [{name: flux-system}]", "namePrefix: ${size}-"])),
        ("a/a.yaml", &config_map("a", "")),
    ]);
    let commit = instance.load_all();
    assert_eq!(commit.objects(), ["ConfigMap/own of root", "shop/ConfigMap/big-a of a"]);
    assert_eq!(commit.object("own").value()["data"]["size"], "big");
    assert_eq!(
        (commit.apps(), &commit.app("a").parent, commit.app("a").policy.depends_on.len()),
        (vec!["a"], &None, 0)
    );
    assert_eq!(instance.take_runs(), ["kustomize"; 2]);

    let broken = instance.files["root/flux-system/sync.yaml"]
        .replace("{substitute: {size: big}}", "{substituteFrom: [{kind: Secret, name: gone}]}");
    assert!(shown(&instance.put("root/flux-system/sync.yaml", broken).try_load().1).contains("gone"));
}

#[test]
fn an_app_may_hold_itself_and_other_cycles_are_refused() {
    let commit = Instance::new(&[
        ("root/a.yaml", &["own", "ping"].map(|name| kustomization(name, &[])).concat()),
        (
            "root/b.yaml",
            &(kustomization("x", &["dependsOn: [{name: z}]"]) + &kustomization("z", &["dependsOn: [{name: x}]"])),
        ),
        ("own/a.yaml", &(kustomization("own", &[]) + &config_map("a", ""))),
        ("ping/a.yaml", &kustomization("pong", &[])),
        ("pong/a.yaml", &kustomization("ping", &[])),
        ("x/a.yaml", &config_map("x", "")),
        ("z/a.yaml", &config_map("z", "")),
    ])
    .load()
    .with_unknown(&[("pong", "yields it in turn"), ("x", "depends on itself"), ("z", "depends on itself")]);
    assert_eq!(commit.objects(), ["shop/ConfigMap/a of own"]);
}

#[test]
fn nesting_and_the_number_of_apps_have_limits() {
    let mut instance = Instance::new(&[("root/a.yaml", &kustomization("n1", &[]))]);
    for depth in 1..=limits::DEPTH + 1 {
        instance.put(&format!("n{depth}/a.yaml"), kustomization(&format!("n{}", depth + 1), &[]));
    }
    instance.load().with_unknown(&[(&format!("n{}", limits::DEPTH + 1), "nested more than")]);
    instance.take_runs();
    let many: String = (0..=limits::APPS).map(|number| kustomization(&format!("a{number}"), &[])).collect();
    assert!(shown(&instance.put("root/a.yaml", many).try_load().1).contains("more than 500 apps"));
    assert_eq!(instance.take_runs().len(), 0);
}

#[test]
fn copies_that_are_alike_work_and_others_are_the_problem_of_their_apps() {
    let namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n";
    let apps = ["a", "b", "c", "d", "e", "twice"].map(|name| kustomization(name, &[])).concat();
    let commit = Instance::new(&[
        ("root/a.yaml", &(apps + &config_map("own", ""))),
        ("root/b.yaml", &(kustomization("a", &[]) + &kustomization("twice", &["namePrefix: x"]))),
        ("a/a.yaml", &(namespace.to_owned() + &config_map("own", ""))),
        ("b/a.yaml", &(namespace.to_owned() + &config_map("b", ""))),
        ("c/a.yaml", &config_map("shared", "by: c")),
        ("d/a.yaml", &config_map("shared", "by: d")),
        ("e/a.yaml", &config_map("own", "by: e")),
        ("twice/a.yaml", &config_map("twice", "")),
    ])
    .load()
    .with_unknown(&[
        ("c", "Kustomization/shop/d has shop/ConfigMap/shared too"),
        ("d", "Kustomization/shop/c has"),
        ("e", "the root app has"),
        ("twice", "is also defined at root/a.yaml"),
    ]);
    assert_eq!(commit.objects(), ["ConfigMap/own of root", "Namespace/shop of a", "shop/ConfigMap/b of b"]);
}

#[test]
fn fields_without_effect_and_skipped_kinds_get_one_note_each() {
    let alert = |name| {
        format!(
            "---\n{{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Alert, metadata: {{name: {name}}}}}\n"
        )
    };
    let root =
        kustomization("a", &["interval: 1m"]) + &kustomization_from("flux-system", "b", "a", &["retryInterval: 1m"]);
    let commit =
        Instance::new(&[("root/a.yaml", &(root + &alert("x") + &alert("z"))), ("a/a.yaml", &config_map("a", ""))])
            .load_all();
    let notes = shown(&commit.0.warnings);
    assert_eq!(notes.lines().count(), 2, "{notes}");
    assert!(
        notes.contains("`spec.interval`, `spec.retryInterval`") && notes.contains("shop/Alert/x and 1 more"),
        "{notes}"
    );
}
