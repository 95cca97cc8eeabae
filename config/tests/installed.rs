//! An installed instance's settings, used on another machine.

use croft_config::{Borrowed, Inputs, InstalledValues};

fn borrow(yaml: &str, sets: &[&str]) -> Borrowed {
    let inputs = Inputs { files: Vec::new(), sets: sets.iter().map(|set| (*set).to_owned()).collect() };
    InstalledValues::new("shop/ConfigMap/croft-config", yaml).borrow(&inputs).unwrap()
}

fn withheld(borrowed: &Borrowed) -> Vec<&str> {
    borrowed.withheld.iter().map(|setting| setting.key).collect()
}

#[test]
fn commands_are_withheld_under_each_of_their_names_until_the_user_gives_them() {
    for yaml in ["render: {commands: true}", "manifestGeneration: true", "additionalArgs: [--manifest-generation]"] {
        let borrowed = borrow(yaml, &[]);
        assert!(!borrowed.loaded.settings.render.commands, "{yaml}");
        assert_eq!(withheld(&borrowed), ["render.commands"]);
        let given = borrow(yaml, &["render.commands=true"]);
        assert!(given.loaded.settings.render.commands && given.withheld.is_empty(), "{yaml}");
    }
}

#[test]
fn no_path_of_the_pod_is_taken() {
    let yaml =
        "{cacheDir: /of/the/pod, registry: {dockercfg: {enabled: true}}, additionalArgs: [--docker-config=/etc/x]}";
    let Borrowed { loaded, remarks, .. } = borrow(yaml, &[]);
    assert!(loaded.settings.cache_dir.ends_with("croft"));
    assert_eq!(loaded.settings.images.docker_config, None);
    assert!(remarks[0].contains("registry.dockercfg"));
    assert_eq!(borrow(yaml, &["cacheDir=/mine"]).loaded.settings.cache_dir.to_str(), Some("/mine"));
}

#[test]
fn no_variable_of_this_process_gets_into_a_setting() {
    let url = |borrowed: &Borrowed| borrowed.loaded.settings.git.url.as_ref().unwrap().expose().to_owned();
    let in_login = borrow("{compat: flux-v1, git: {url: 'https://u:$(CARGO_PKG_NAME)@git.test/a'}}", &[]);
    assert_eq!((url(&in_login).as_str(), withheld(&in_login)), ("https://git.test/a", vec![]));
    let in_path = borrow("{compat: flux-v1, git: {url: 'https://git.test/$(CARGO_PKG_NAME)', path: '$(DIR)'}}", &[]);
    assert_eq!(url(&in_path), "https://git.test/$(CARGO_PKG_NAME)");
    assert_eq!(withheld(&in_path), ["git.url", "git.path"]);
}

#[test]
fn the_place_that_the_instance_chose_is_named_without_its_login() {
    for (url, is_local, words) in [
        ("https://u:hunter2@git.test/a", false, "https://git.test/a; your own logins"),
        ("git@git.test:a", false, "git@git.test:a; your own logins"),
        ("FILE:///srv/a", true, "this machine's disk"),
        ("../a:b", true, "this machine's disk"),
    ] {
        let borrowed = borrow(&format!("git: {{url: '{url}'}}"), &[]);
        assert_eq!(borrowed.has_local_url, is_local, "{url}");
        assert!(borrowed.remarks[0].contains(words), "{:?}", borrowed.remarks);
    }
    let given = borrow("git: {url: /srv/a}", &["git.url=/srv/a"]);
    assert!(!given.has_local_url && given.remarks.is_empty());
}

#[test]
fn a_credential_helper_is_withheld_also_when_the_user_changes_another_part_of_the_list() {
    let yaml = "remotes: [{url: 'oci://registry.test', credentialHelper: ecr-login}]";
    for sets in [&[][..], &["remotes[1].url=https://charts.test"], &["remotes[0].secretName=login"]] {
        let borrowed = borrow(yaml, sets);
        assert_eq!(withheld(&borrowed), ["remotes"], "{sets:?}");
        assert!(borrowed.loaded.settings.remotes.allowed.is_empty());
    }
    let plain = borrow("remotes: [{url: 'https://a.test', mirror: 'file:///srv/a'}, {url: '*'}]", &[]);
    assert!(plain.remarks[0].contains("file:///srv/a on this machine's disk, any public host"), "{:?}", plain.remarks);
}
