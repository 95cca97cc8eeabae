//! Charts, where one value feeds more than an image, or no value sets the tag yet.

use crate::shop::{Shop, deployment};
use crate::writing::{assert_updates, shop_with};

const CHART: &str = "apiVersion: v2\nname: web\nversion: 0.1.0\nappVersion: 1.0.0\n";
const TAG: &str = "{{ .Values.image.tag | default .Chart.AppVersion }}";
const PINNED: &str = "image:\n  tag: 1.0.0\n";
const MOVED: [&str; 3] = ["values.yaml", "- tag: 1.0.0", "+ tag: 1.1.0"];

fn web() -> String {
    deployment("web", "app:TAG", "semver:^1")
}

/// In `template`, `TAG` stands for the value with its fallback.
fn chart(values: &str, template: &str) -> Shop {
    let template = template.replace("TAG", TAG);
    shop_with("", &[("Chart.yaml", CHART), ("values.yaml", values), ("templates/all.yaml", &template)])
}

fn hook(name: &str, annotations: &str) -> String {
    let job = deployment(name, "app:TAG", "").replace("apps/v1", "batch/v1").replace("Deployment", "Job");
    format!(
        "---\n{}",
        job.replacen("spec:", &format!("  annotations: {{helm.sh/hook: pre-upgrade{annotations}}}\nspec:"), 1)
    )
}

#[track_caller]
fn assert_refused(shop: &mut Shop, words: &[&str]) {
    let (commits, report) = (shop.commits(), shop.round());
    let row = report.rows.iter().find(|row| row.reason.word() == "ImageNotWritable").unwrap();
    let message = row.reason.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    assert_eq!(shop.commits(), commits);
}

#[test]
fn labels_checksums_and_texts_follow_the_tag() {
    let labels = "  labels: {app.kubernetes.io/version: 'TAG'}\n";
    let pod = "  template:\n    metadata: {annotations: {sum: '{{ toJson .Values | sha256sum }}'}}\n";
    let web = web().replacen("  annotations:", &format!("{labels}  annotations:"), 1).replace("  template:\n", pod);
    let settings =
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n{labels}data: {{a: 'web/TAG 1.0.0'}}\n");
    assert_updates(&mut chart(PINNED, &format!("{web}---\n{settings}")), &MOVED);
}

#[test]
fn a_hook_job_follows_the_tag_also_in_its_name() {
    let named = hook("seed-{{ .Values.image.tag | replace \".\" \"-\" }}", "");
    assert_updates(&mut chart(PINNED, &[web(), hook("migrate", ""), named].concat()), &MOVED);
}

#[test]
fn what_must_not_follow_the_tag_is_named() {
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: 'data-TAG'}}\n";
    for (more, words) in [
        (format!("---\n{}", deployment("worker", "app:TAG", "")), ["Deployment/worker", "the same policy"]),
        (hook("migrate", ", fluxcd.io/locked: 'true'"), ["Job/migrate", "a tag of its own"]),
        (claim.to_owned(), ["remove PersistentVolumeClaim/data-1.0.0", "name"]),
        ("  selector: {matchLabels: {version: 'TAG'}}\n".to_owned(), ["/spec/selector", "cannot change"]),
        ("  replicas: {{ (semver .Values.image.tag).Minor }}\n".to_owned(), ["/spec/replicas", "by hand"]),
    ] {
        assert_refused(&mut chart(PINNED, &(web() + &more)), &words);
    }
}

#[test]
fn a_tag_that_falls_back_to_the_app_version_is_set_in_the_values() {
    for (values, change) in [
        ("image:\n  tag: \"\" # keep\n", &["- tag: \"\" # keep", "+ tag: \"1.1.0\" # keep"][..]),
        ("image:\n  tag:\n  other: 1\n", &["- tag:", "+ tag: 1.1.0"]),
        ("image: {tag: null}\n", &["-image: {tag: null}", "+image: {tag: \"1.1.0\"}"]),
        ("image:\n  # tag: latest\n  other: 1\n", &["+ tag: 1.1.0"]),
    ] {
        assert_updates(&mut chart(values, &web()), &[&["values.yaml"], change].concat());
    }
}

#[test]
fn the_empty_tag_is_found_among_others_and_moves_all_that_share_it() {
    let values = "db:\n  tag: ''\nweb:\n  tag: ''\n";
    let both = format!("{}---\n{}", web(), deployment("worker", "app:TAG", "semver:^1"));
    let mut shop = chart(values, &both.replace("TAG", &TAG.replace(".image.", ".web.")));
    assert_eq!(shop.outcomes(), ["Committed 1.1.0", "Committed 1.1.0"]);
    assert_eq!(shop.git(&["show", "HEAD:values.yaml"]), "db:\n  tag: ''\nweb:\n  tag: '1.1.0'");
}

#[test]
fn containers_with_a_value_each_keep_both_edits() {
    let with = |name: &str| deployment(name, &format!("app:{}", TAG.replace("image", name)), "semver:^1");
    let mut shop = chart("api:\n  tag: ''\nweb:\n  tag: ''\n", &format!("{}---\n{}", with("api"), with("web")));
    assert_eq!(shop.outcomes(), ["Committed 1.1.0", "Committed 1.1.0"]);
    assert_eq!(shop.git(&["show", "HEAD:values.yaml"]), "api:\n  tag: '1.1.0'\nweb:\n  tag: '1.1.0'");
}

#[test]
fn a_new_tag_goes_to_this_instances_values_file_and_pins_no_other() {
    let mut shop = chart("image:\n  tag: ''\n", &web());
    shop.commit(&[("dev.yaml", "replicas: 1\n")]);
    shop.options.helm.values_files = vec!["dev.yaml".into()];
    assert_updates(&mut shop, &["dev.yaml", "+image:", "+ tag: 1.1.0"]);
}

#[test]
fn a_subcharts_tag_is_set_in_its_parents_values() {
    let mut shop = chart("replicas: 1\n", "");
    shop.commit(&[
        ("charts/sub/Chart.yaml", &CHART.replace("web", "api")),
        ("charts/sub/values.yaml", "image:\n  tag: ''\n"),
        ("charts/sub/templates/web.yaml", &web().replace("TAG", TAG)),
    ]);
    assert_updates(&mut shop, &["values.yaml", "+api:", "+ image:", "+ tag: 1.1.0"]);
}

#[test]
fn a_version_that_is_the_tag_is_edited() {
    let mut shop = chart(PINNED.replace("1.0.0", "''").as_str(), &web().replace("TAG", "{{ .Chart.AppVersion }}"));
    assert_updates(&mut shop, &["Chart.yaml", "-appVersion: 1.0.0", "+appVersion: 1.1.0"]);
    let mut shop = chart("version: 1.0.0\n", &web().replace("TAG", "{{ .Values.version }}"));
    assert_updates(&mut shop, &["values.yaml", "-version: 1.0.0", "+version: 1.1.0"]);
}

#[test]
fn a_tag_from_the_settings_is_refused_with_that_cause() {
    let mut shop = chart("image:\n  tag: ''\n", &web());
    shop.options.helm.values = serde_json::json!({"image": {"tag": "1.0.0"}});
    assert_refused(&mut shop, &["render.helm.values"]);
}

#[test]
fn a_label_that_kustomize_copies_from_the_image_follows_the_tag() {
    let kustomization = "resources: [web.yaml]\nreplacements:\n\
        - source: {name: web, fieldPath: spec.template.spec.containers.0.image, options: {delimiter: ':', index: 2}}\n  \
          targets: [{select: {name: web}, fieldPaths: [metadata.labels.version], options: {create: true}}]\n";
    let files = [("kustomization.yaml", kustomization), ("web.yaml", &web().replace("TAG", "1.0.0"))];
    assert_updates(&mut shop_with("", &files), &["web.yaml", "- image: REG/app:1.0.0", "+ image: REG/app:1.1.0"]);
}
