//! A mistake, or a field that croft cannot follow, stops its own app and deletes nothing.

use super::*;

#[test]
fn each_refusal_names_its_file_line_and_field_and_leaves_the_objects() {
    let t = tenant();
    let from = |kind, name| json!({"sourceRef": {"kind": kind, "name": name}});
    let values_from =
        |key| json!({"valuesFrom": [{"kind": "Secret", "name": "values", "valuesKey": key, "targetPath": "a"}]});
    // The name, what is wrong, and the field that is to be named.
    let kustomizations = [
        ("far", json!({"kubeConfig": {"secretRef": {"name": "a"}}}), "spec.kubeConfig"),
        ("typo", json!({"targetNamespac": "a"}), "spec.targetNamespac"),
        ("lost", json!({"path": "./lost"}), "spec.path"),
        ("type", json!({"prune": "yes"}), "spec.prune"),
        ("word", json!({"deletionPolicy": "Keep"}), "spec.deletionPolicy"),
        ("bucket", from("Bucket", "a"), "spec.sourceRef.kind"),
        ("unsourced", from("OCIRepository", "absent"), "spec.sourceRef"),
        (
            "unset",
            json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "a"}]}}),
            "spec.postBuild.substituteFrom[0]",
        ),
    ];
    let releases = [
        ("comma", values_from("comma"), "spec.valuesFrom[0]"),
        ("keyless", values_from("absent"), "spec.valuesFrom[0]"),
        ("both", json!({"chartRef": {"kind": "HelmChart", "name": "a"}}), "spec.chartRef"),
        ("reusing", json!({"upgrade": {"preserveValues": true}}), "spec.upgrade.preserveValues"),
    ];
    let sources = [
        (
            source("OCIRepository", "signed", json!({"url": "oci://127.0.0.1:1/a", "verify": {"provider": "cosign"}})),
            "spec.verify",
        ),
        (
            source("GitRepository", "joined", json!({"url": t.git_url(), "ref": {"branch": "main"}, "include": [{}]})),
            "spec.include",
        ),
    ];
    let files = |value| [("a/a.yaml", yaml(config_map("a", value))), ("chart/Chart.yaml", CHART_FILE.to_owned())];
    let app = |name: &str, fields: &Value| {
        let app = kustomization(&t, name, json!({"path": "./a", "namePrefix": format!("{name}-")}));
        fields
            .as_object()
            .unwrap()
            .iter()
            .fold(app, |app, (key, value)| app.with(&format!("/spec/{key}"), value.clone()))
    };
    commit(&t, &["good", "lost", "typo"].map(|name| app(name, &json!({}))), &files("1"));
    t.croft.sync();

    let mut wrong: Vec<_> = kustomizations.iter().map(|(name, fields, field)| (app(name, fields), *field)).collect();
    wrong.extend(releases.map(|(name, fields, field)| (release(&t, name, fields), field)));
    wrong.push((app("future", &json!({})).with("/apiVersion", "kustomize.toolkit.fluxcd.io/v9"), "apiVersion"));
    wrong.extend(sources);
    let mut root: Vec<_> = wrong.iter().map(|(object, _)| object.clone()).collect();
    root.extend([
        app("good", &json!({})),
        app("of-oci", &from("OCIRepository", "signed")),
        app("of-git", &from("GitRepository", "joined")),
    ]);
    root.push(within(HOME, object("v1", "Secret", "values")).with("/stringData/comma", "MARKER,MARKER"));
    // After a separator it is read as YAML, which has a line for each field.
    let paths = Vec::from_iter(root.iter().map(|object| format!("cluster/{}", file_of(object))));
    let root = paths.iter().map(String::as_str).zip(root.into_iter().map(yaml));
    commit(&t, &[], &Vec::from_iter(root.chain(files("2"))));
    let sync = t.croft.sync_fails();

    assert_eq!(settings(&t), ["good-a=2", "lost-a=1", "typo-a=1"]);
    assert!(!sync.output().contains("MARKER"));
    for (object, field) in wrong {
        let key = field.rsplit('.').next().unwrap();
        let written = yaml(object.clone());
        let line = match key.strip_suffix("[0]") {
            Some(list) => written.lines().position(|line| line.contains(&format!("\"{list}\":"))).unwrap() + 2,
            None => {
                written
                    .lines()
                    .position(|line| {
                        line.contains(&format!("\"{key}\":")) && (key != "kind" || line.contains("Bucket"))
                    })
                    .unwrap()
                    + 1
            }
        };
        sync.mentions(&[
            &format!("cluster/{}:{line}", file_of(&object)),
            &format!("`{field}` of {HOME}/{}", id(&object)),
        ]);
    }
}
