use croft_manifests::app::Removal;

use super::*;

const GO: &str = "goTemplate: true";
const GIT: &str = "repoURL: URL, revision: main";

fn instance(name: &str, generators: &str, lines: &[&str]) -> Instance {
    let spec = format!("spec: {{{HERE}, {}}}", source("path: empty"));
    let template = format!("template:\n    metadata:\n      name: '{name}'\n    {spec}");
    let set =
        instruction("ApplicationSet", "all", &[&[&*format!("generators: [{generators}]"), &template], lines].concat());
    Instance::new(&[
        ("root/set.yaml", &set),
        ("empty/README", ""),
        ("apps/My_Web/config.json", r#"{"team": {"name": "red"}, "ports": [80]}"#),
        ("apps/db/more/config.json", "[{team: {name: blue}, ports: [1]}, {team: {name: green}, ports: [2]}]"),
        ("apps/old/README", ""),
        ("apps/.hidden/README", ""),
    ])
}

#[test]
fn each_generator_gives_its_parameters_in_both_styles() {
    let folders = format!("git: {{{GIT}, directories: [{{path: 'apps/*'}}, {{path: '*/old', exclude: true}}]}}");
    let files = |more: &str| format!("git: {{{GIT}, files: [{{path: './**/config.json'}}], {more}}}");
    let stages = "list: {elements: [{stage: a, values: {size: s}}, {stage: b, values: {size: l}}]}";
    // The first name is for the plain style.
    let cases: [(String, [&str; 2], &[&str]); 9] = [
        (stages.into(), ["{{stage}}-{{ values.size }}", "{{.stage}}-{{.values.size}}"], &["a-s", "b-l"]),
        (
            folders.clone(),
            ["{{path[0]}}-{{path.basenameNormalized}}", "{{index .path.segments 0}}-{{.path.basenameNormalized}}"],
            &["apps-db", "apps-my-web"],
        ),
        (
            files("pathParamPrefix: at"),
            ["{{team.name}}{{ports.0}}-{{at.path.filename}}", "{{.team.name}}{{first .ports}}-{{.at.path.filename}}"],
            &["blue1-config.json", "green2-config.json", "red80-config.json"],
        ),
        (
            format!(
                "{{{}, selector: {{matchExpressions: [{{key: team.name, operator: NotIn, values: [red, blue]}}]}}}}",
                files("")
            ),
            ["{{path.basename}}", "{{.path.basename}}"],
            &["more"],
        ),
        (
            format!("matrix: {{generators: [{stages}, {folders}]}}"),
            ["{{stage}}-{{path.basenameNormalized}}", "{{.stage}}-{{.path.basename | normalize}}"],
            &["a-db", "a-my-web", "b-db", "b-my-web"],
        ),
        (
            format!(
                "merge: {{mergeKeys: [stage], generators: [{stages}, list: {{elements: [{{stage: b, values: {{size: xl}}}}, {{stage: c}}]}}]}}"
            ),
            ["{{stage}}-{{values.size}}", "{{.stage}}-{{.values.size}}"],
            &["a-s", "b-xl"],
        ),
        ("clusters: {values: {a: b}}".into(), ["{{name}}-{{values.a}}", "{{.name}}-{{.values.a}}"], &["in-cluster-b"]),
        ("list: {elementsYaml: '[{a: b}]'}".into(), ["{{a}}", "{{.a}}"], &["b"]),
        ("list: {elements: [{a: b}], template: {metadata: {name: own}}}".into(), ["{{a}}", "{{.a}}"], &["own"]),
    ];
    for (generator, names, expected) in cases {
        for (name, lines) in names.into_iter().zip([&[][..], &[GO]]) {
            let commit = instance(name, &generator, lines).load_all();
            let mut apps = commit.apps().split_off(1);
            apps.sort();
            assert_eq!(apps, expected, "{name}");
        }
    }
}

#[test]
fn the_second_generator_of_a_matrix_uses_the_parameters_of_the_first() {
    let files = format!(
        "git: {{{GIT}, files: [path: 'apps/{{{{.app}}}}/*.json'], values: {{a: '{{{{.app}}}}', b: '{{{{.team.name}}}}'}}}}"
    );
    let elements = r#"list: {elementsYaml: '{{ list (dict "team" "lost" "port" (first .ports)) | toJson }}'}"#;
    let matrix = format!(
        "matrix: {{generators: [matrix: {{generators: [list: {{elements: [app: db]}}, {files}]}}, {elements}]}}"
    );
    let name = "{{.values.a}}-{{.values.b}}-{{.team.name}}-{{.port}}";
    assert_eq!(instance(name, &matrix, &[GO]).load_all().apps(), ["all", "db-blue-blue-1", "db-green-green-2"]);
}

#[test]
fn a_cluster_secret_in_git_gives_this_cluster_its_name_and_labels() {
    let labels = "local, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster, stage: live}";
    let secret = secret(labels, "name: Main, server: 'https://kubernetes.default.svc'");
    for (stage, expected) in [("live", &["all", "main-live"][..]), ("test", &["all"])] {
        let generator = format!("clusters: {{selector: {{matchLabels: {{stage: {stage}}}}}}}");
        let mut instance = instance("{{nameNormalized}}-{{metadata.labels.stage}}", &generator, &[]);
        assert_eq!(instance.put("root/cluster.yaml", &secret).load_all().apps(), expected);
    }
}

#[test]
fn a_patch_and_the_sets_own_policy_decide_how_each_application_is_kept() {
    let list = "list: {elements: [{name: a, auto: true}, {name: b, auto: false}]}";
    let patch = "templatePatch: '{{if .auto}}spec: {syncPolicy: {automated: {}}}{{end}}'";
    let commit = instance("{{.name}}", list, &[GO, patch]).load_all();
    assert_eq!(["a", "b"].map(|name| commit.app(name).policy.is_manual), [false, true]);
    assert_eq!((commit.app("all").policy.prune, commit.app("a").policy.removal), (true, Removal::Delete));

    let keeping = "syncPolicy: {preserveResourcesOnDeletion: true, applicationsSync: create-update}";
    let commit = instance("{{.name}}", list, &[GO, keeping]).load_all();
    assert_eq!((commit.app("all").policy.prune, commit.app("a").policy.removal), (false, Removal::Release));
}

#[test]
fn a_mistake_in_a_set_is_refused_by_line_and_field() {
    let one = "list: {elements: [a: b]}";
    let strict = [GO, "goTemplateOptions: [missingkey=error]"];
    let clash = format!("matrix: {{generators: [{one}, list: {{elements: [a: c]}}]}}");
    let cases: [(&str, &str, &[&str], u32, &str); 10] = [
        ("{{.b}}", one, &strict, 9, "`spec.template.metadata.name` of argocd/ApplicationSet/all cannot be filled in"),
        ("{{b}}", one, &[], 9, r#"gives "{{b}}", which is not a name"#),
        ("a", "pullRequest: {}", &[], 6, "`spec.generators[0].pullRequest`"),
        ("a", "lisst: {}", &[], 6, "is not one generator"),
        ("a", "list: {elements: [a: 1]}", &[], 6, "`spec.generators[0].list.elements[0].a`"),
        ("a", "clusters: {selector: {matchLabels: {a: b}}}", &[], 6, "needs this cluster's labels"),
        ("a", &clash, &[], 6, "give the parameter `a` two values"),
        (
            "a",
            &format!("matrix: {{generators: [{one}, list: {{elemnts: []}}]}}"),
            &[],
            6,
            "generators[1].list.elemnts`",
        ),
        ("a", one, &["strategy: {type: RollingSync}"], 11, "`spec.strategy.type`"),
        ("a", one, &["templatePatch: '[a]'"], 11, "`spec.templatePatch`"),
    ];
    for (name, generator, lines, line, words) in cases {
        let commit = instance(name, generator, lines).load().with_unknown(&[("all", words)]);
        commit.with_unknown(&[("all", &format!("root/set.yaml:{line}"))]);
    }
    let mut instance = instance("a", one, &[]);
    let set = instance.files["root/set.yaml"].replace("path: empty", "path: absent");
    let commit = instance.put("root/set.yaml", set).load();
    commit.with_unknown(&[("a", "root/set.yaml:10")]).with_unknown(&[("a", "`spec.source.path`")]);
}

#[test]
fn the_cluster_is_not_renamed_while_the_app_that_may_name_it_is_unknown() {
    let mut instance = instance("{{name}}", "clusters: {}", &[]);
    instance.put("root/a.yaml", instruction("Application", "secrets", &[HERE, &source("path: absent")]));
    instance
        .load()
        .with_unknown(&[("secrets", "no such folder"), ("all", "unless Application/argocd/secrets defines it")]);
}
