//! Where the edit goes.

use croft_images::Automation;

use crate::shop::{Shop, deployment};

pub fn shop_with(path: &str, files: &[(&str, &str)]) -> Shop {
    let mut shop = Shop::new(&["app:1.0.0", "app:1.1.0"]);
    shop.commit(files);
    shop.options.paths = vec![path.into()];
    shop.options.search_path = Some(croft_test_tools::path_with(&["kustomize", "helm"]));
    shop
}

fn web(image: &str) -> String {
    deployment("web", image, "semver:^1")
}

/// The update makes exactly this change, and is not made again once that is reverted.
#[track_caller]
pub fn assert_updates(shop: &mut Shop, change: &[&str]) {
    assert_eq!(shop.outcomes(), ["Committed 1.1.0"]);
    assert_eq!(shop.last_change(), change);
    shop.git(&["revert", "--no-edit", "HEAD"]);
    shop.automation = Automation::default();
    assert_eq!(shop.outcomes(), ["TagReverted"]);
}

#[test]
fn a_file_keeps_its_encoding_and_line_ends() {
    let mut shop = Shop::new(&["app:1.1.0"]);
    let host = shop.registry.host().to_owned();
    let file = |image: &str| {
        let text = format!("\u{feff}# é app:1.0.0\n---\n{}---", web(image)).replace("REG", &host).replace('\n', "\r\n");
        text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()
    };
    shop.write("web.yaml", &file("app:1.0.0"));
    shop.commit(&[]);
    assert_eq!(shop.outcomes(), ["Committed 1.1.0"]);
    assert_eq!(std::fs::read(shop.repo().join("web.yaml")).unwrap(), file("app:1.1.0"));
}

#[test]
fn an_item_of_a_json_list_is_edited_in_place() {
    let list = |tag: &str| {
        let pod = |name: &str, annotations: &str, tag: &str| {
            format!(
                "{{\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"metadata\": {{\"name\": \"{name}\"{annotations}}},\n\
                 \t\"spec\": {{\"containers\": [{{\"name\": \"app\", \"image\": \"REG\\/app:{tag}\"}}]}}}}"
            )
        };
        let (a, b) = (pod("a", "", "1.0.0"), pod("b", ", \"annotations\": {\"croft.sync/image.app\": \"1.*\"}", tag));
        format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{a},\n{b}]}}")
    };
    let mut shop = shop_with("", &[("pods.json", &list("1.0.0"))]);
    assert_eq!(shop.outcomes(), ["Committed 1.1.0"]);
    assert_eq!(shop.git(&["show", "HEAD:pods.json"]), list("1.1.0").replace("REG", shop.registry.host()));
}

#[test]
fn an_anchor_moves_only_if_all_its_users_are_automated() {
    let shared = web("app:1.0.0").replace("image: ", "image: &image ") + "      - {name: side, image: *image}\n";
    let mut shop = shop_with("", &[("a.yaml", &deployment("a", "app:1.0.0", "semver:^1")), ("web.yaml", &shared)]);
    assert_eq!(shop.outcomes(), ["Committed 1.1.0", "ImageNotWritable 1.1.0"]);
    assert_eq!(shop.last_change()[0], "a.yaml");

    shop.commit(&[("web.yaml", &shared.replace("annotations:", "annotations:\n    croft.sync/image.side: semver:^1"))]);
    assert_eq!(shop.outcomes(), ["UpToDate", "Committed 1.1.0", "Committed 1.1.0"]);
    assert_eq!(shop.last_change(), ["web.yaml", "- image: &image REG/app:1.0.0", "+ image: &image REG/app:1.1.0"]);
}

#[test]
fn a_helm_release_has_its_tag_field_edited() {
    let release = "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata:\n  name: web\n  annotations:\n    \
        fluxcd.io/automated: 'true'\nspec:\n  chart: {version: 1.0.0}\n  values:\n    image:\n      \
        repository: REG/app\n      tag: 1.0.0\n";
    assert_updates(&mut shop_with("", &[("web.yaml", release)]), &["web.yaml", "- tag: 1.0.0", "+ tag: 1.1.0"]);
}

#[test]
fn a_kustomization_s_images_entry_is_edited_and_not_its_base() {
    let overlay = "resources: [../base]\nnamePrefix: dev-\nimages:\n- {name: other, newTag: 1.0.0}\n\
        - name: placeholder\n  newName: REG/app\n  newTag: 1.0.0 # keep\n";
    let base = web("app:1.0.0").replace("REG/app", "placeholder");
    let files = [
        ("base/web.yaml", &*base),
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("dev/kustomization.yaml", overlay),
    ];
    assert_updates(
        &mut shop_with("dev", &files),
        &["dev/kustomization.yaml", "- newTag: 1.0.0 # keep", "+ newTag: 1.1.0 # keep"],
    );
}

#[test]
fn a_kustomization_s_digest_moves_with_its_tag() {
    let mut shop = shop_with("", &[("web.yaml", &web("app"))]);
    let (old, new) = (shop.registry.push("app:1.0.0"), shop.registry.push("app:1.1.0"));
    let entry = format!("resources: [web.yaml]\nimages:\n- name: REG/app\n  newTag: 1.0.0\n  digest: {old}\n");
    shop.commit(&[("kustomization.yaml", &entry)]);
    assert_eq!(shop.outcomes(), [format!("Committed 1.1.0@{new}")]);
    assert_eq!(shop.last_change()[3..], ["+ newTag: 1.1.0", &format!("+ digest: {new}")]);
}

#[test]
fn without_an_entry_the_resource_or_patch_that_wins_is_edited() {
    let change = |path| [path, "- image: REG/app:1.0.0", "+ image: REG/app:1.1.0"];
    let (web, other) = (web("app:1.0.0"), deployment("other", "app:1.0.0", ""));
    let resources = "resources: [other.yaml, web.yaml]\n";
    let mut files = vec![("other.yaml", &*other), ("web.yaml", &web), ("kustomization.yaml", resources)];
    assert_updates(&mut shop_with("", &files), &change("web.yaml"));

    let patched = format!("{resources}patches:\n- patch: |\n    {}", web.replace('\n', "\n    "));
    files[2].1 = &patched;
    assert_updates(&mut shop_with("", &files), &change("kustomization.yaml"));
}

#[test]
fn a_base_that_does_not_ask_for_automation_is_not_edited() {
    let overlay = "resources: [../base]\ncommonAnnotations: {croft.sync/image.app: 'semver:^1'}\n";
    let base = deployment("web", "app:1.0.0", "");
    let files = [
        ("base/web.yaml", &*base),
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("dev/kustomization.yaml", overlay),
    ];
    assert_updates(
        &mut shop_with("dev", &files),
        &["dev/kustomization.yaml", "+images:", "+- name: REG/app", "+ newTag: 1.1.0"],
    );
}

#[test]
fn a_chart_has_its_values_edited() {
    let template = web("app:{{ .Values.image.tag }}") + "        args: [{{ randAlphaNum 8 | quote }}]\n";
    let files = [
        ("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("values.yaml", "image:\n  tag: 1.0.0\n"),
        ("dev.yaml", "unused: {tag: 1.0.0}\nimage:\n  tag: '1.0.0'\n"),
        ("templates/web.yaml", &template),
    ];
    let mut shop = shop_with("", &files);
    shop.options.helm.values_files = vec!["dev.yaml".into()];
    assert_updates(&mut shop, &["dev.yaml", "- tag: '1.0.0'", "+ tag: '1.1.0'"]);
}

fn flux_shop(config: &str, more: &[(&str, &str)]) -> Shop {
    let (web, config) = (web("app:1.0.0"), format!("version: 1\n{config}"));
    let mut shop = shop_with("", &[&[("web.yaml", &*web), (".flux.yaml", &config)], more].concat());
    shop.options.commands = true;
    shop
}

const PATCHED: &str = "patchUpdated:\n  generators: [{command: cat web.yaml}]\n  patchFile: patch.yaml\n";

#[test]
fn a_flux_patch_file_is_made_once_and_then_only_has_its_tag_changed() {
    let mut shop = flux_shop(PATCHED, &[]);
    assert_eq!(shop.outcomes(), ["Committed 1.1.0"]);
    assert_eq!(shop.git(&["show", "--format=", "--name-status"]), "A\tpatch.yaml");

    let patch = format!("# keep\n{}", deployment("web", "app:1.0.0", ""));
    let change = ["patch.yaml", "- image: REG/app:1.0.0", "+ image: REG/app:1.1.0"];
    assert_updates(&mut flux_shop(PATCHED, &[("patch.yaml", &patch)]), &change);
}

#[test]
fn a_flux_patch_file_keeps_its_lines_when_it_gains_an_image() {
    let patch = "# keep\r\nkind: Deployment\r\nmetadata:\r\n  name: 'web' # and this\r\n";
    let mut shop = flux_shop(PATCHED, &[("patch.yaml", patch)]);
    assert_eq!(shop.outcomes(), ["Committed 1.1.0"]);
    let written = std::fs::read_to_string(shop.repo().join("patch.yaml")).unwrap();
    assert!(written.starts_with(patch) && written.contains("app:1.1.0\"\r\n"), "{written}");
}

#[test]
fn flux_updaters_run_and_what_they_do_is_checked() {
    let config = |script: &str| {
        format!(
            "commandUpdated:\n  generators: [{{command: cat web.yaml}}]\n  updaters:\n  - containerImage:\n      command: sed -i \"{script}\" web.yaml\n"
        )
    };
    let update = "s|$FLUX_IMG:.*|$FLUX_IMG:$FLUX_TAG|";
    assert_updates(
        &mut flux_shop(&config(update), &[]),
        &["web.yaml", "- image: REG/app:1.0.0", "+ image: REG/app:1.1.0"],
    );
    for script in ["s|nothing||", &format!("{update};s|semver:^1|glob:*|")] {
        let mut shop = flux_shop(&config(script), &[]);
        assert_eq!(shop.outcomes(), ["ImageNotWritable 1.1.0"]);
        assert_eq!(shop.commits(), 1);
    }
}
