//! ApplicationSets.

use super::*;

fn set(name: &str, generator: Value, application: Value) -> Value {
    let template = json!({"metadata": {"name": application["metadata"]["name"]}, "spec": application["spec"]});
    instruction("ApplicationSet", name, json!({"generators": [generator], "template": template}))
}

#[test]
fn applications_come_and_go_with_folders_and_files_and_a_mistake_deletes_none() {
    let t = tenant();
    let git =
        |key: &str, path: &str| json!({"git": {"repoURL": t.git_url(), "revision": "main", key: [{"path": path}]}});
    let folders = |pattern| {
        let template = application(&t, "{{path.basename}}").with("/spec/source/path", "{{path}}");
        set("folders", git("directories", pattern), template)
    };
    let stages = json!({"list": {"elements": [{"stage": "Live"}, {"stage": "Test"}]}});
    let matrix = json!({"matrix": {"generators": [stages, git("files", "teams/{{.stage}}/*.yaml")]}});
    let template = application(&t, "{{.team}}-{{lower .stage}}")
        .with("/spec/source/path", "chart")
        .with("/spec/source/helm/values", "key: {{ .size | default 1 }}");
    let teams = set("teams", matrix, template)
        .with("/spec/goTemplate", true)
        .with("/spec/syncPolicy/preserveResourcesOnDeletion", true);
    let files = [
        ("chart/Chart.yaml", CHART_FILE.to_owned()),
        ("chart/templates/a.yaml", TEMPLATE.to_owned()),
        ("apps/a/map.yaml", yaml(config_map("a", "1"))),
        ("teams/Live/red.yaml", "{team: red, size: 3}".to_owned()),
        ("teams/Test/blue.yaml", "{team: blue}".to_owned()),
        ("apps/b/map.yaml", yaml(config_map("b", "1"))),
    ];
    commit(&t, &[folders("apps/*"), teams.clone()], &files);
    let agent = t.croft.run();
    wait_until("all are deployed", || settings(&t) == ["a=1", "b=1", "blue-test=1.0.0/1", "red-live=1.0.0/3"]);

    let revision = commit(&t, &[folders("apps/*"), teams.clone()], &files[..4]);
    rollouts::wait_until_live(&t, &revision);
    let left = ["a=1", "blue-test=1.0.0/1", "red-live=1.0.0/3"];
    wait_until("the removed folder's object is deleted", || settings(&t) == left);
    drop(agent);

    commit(&t, &[folders("aps/*"), teams.with("/spec/template/metadata/name", "{{.team | lowr}}")], &files[..4]);
    t.croft.sync_fails().mentions(&["gives no Application", "`spec.template.metadata.name`", "`lowr`"]);
    assert_eq!(settings(&t), left);
}
