//! Flux v1's keys.

use croft_config::{Compat, GitRef, LogFormat};
use serde_json::json;

use crate::*;

const STUB: &str = "{clusters: [], users: [], contexts: [{name: default, context: {cluster: '', namespace: default}}]}";

#[test]
fn a_tenants_values_work_as_they_are() {
    let loaded = load(&example("flux-v1-tenant.yaml"));
    assert_eq!(shown(&loaded)["scope"], json!({"namespaces": ["team"], "clusterScoped": false}));
    for key in ["`memcached`", "`createCRD`", "`image.repository`"] {
        assert_one_note(&loaded, &[key, "no effect"]);
    }
    let Settings { compat, compat_written, git, sync, render, images, .. } = loaded.settings;
    assert_eq!((compat, compat_written, sync.prune, render.commands), (Compat::FluxV1, false, false, true));
    assert_eq!((git.paths, git.sync_tag.as_deref()), (vec!["src".to_owned()], Some("flux")));
    assert_eq!((git.secret_name.as_deref(), git.secret_optional), (Some("flux-git"), false));
    assert_eq!((git.poll_interval.as_secs(), render.timeout.as_secs(), images.trace), (60, 120, true));
}

#[test]
fn any_key_that_only_flux_knows_switches_compat_on() {
    for yaml in
        ["token: ''", "createCRD:", "registry: {}", "git: {ciSkip: false}", "image: {repository: ghcr.io/fluxcd/flux}"]
    {
        assert_eq!(settings(yaml).compat, Compat::FluxV1, "{yaml}");
    }
    for yaml in
        ["git: {}", "sops: {}", "logFormat: fmt", "image: {repository: my-fluxcd/flux}", "compat: none\ntoken: x"]
    {
        assert_eq!(settings(yaml).compat, Compat::None, "{yaml}");
    }
    assert!(settings("compat: none").compat_written);
}

#[test]
fn compat_brings_fluxs_defaults() {
    let Settings { git, sync, images, render, .. } = settings("compat: flux-v1");
    assert_eq!((git.reference, git.sync_tag.as_deref()), (GitRef::Branch("master".into()), Some("flux-sync")));
    assert_eq!((git.user.as_str(), git.email.as_str(), sync.prune), ("Weave Flux", "support@weave.works", false));
    assert_eq!(
        [git.poll_interval, git.timeout, images.interval, render.timeout].map(|d| d.as_secs()),
        [300, 20, 300, 60]
    );
    assert_eq!((images.exclude, images.use_timestamp_labels.len()), (vec!["k8s.gcr.io/*".to_owned()], 2));
    assert_eq!(settings("compat: flux-v1\ngit: {tag: v1}").git.reference, GitRef::Tag("v1".into()));
}

#[test]
fn the_deploy_key_has_the_name_that_fluxs_chart_gave_it() {
    let long = format!("fullnameOverride: {}-tail", "a".repeat(62));
    for (yaml, fullname) in [
        ("name: flux", "flux"),
        ("name: shop", "shop-flux"),
        ("name: my-flux-1", "my-flux-1"),
        ("name: shop\nnameOverride: cd", "shop-cd"),
        ("name: shop\nfullnameOverride: x", "x"),
        (&long, &"a".repeat(62)),
    ] {
        let git = settings(&format!("compat: flux-v1\n{yaml}")).git;
        assert_eq!((git.secret_name, git.secret_optional), (Some(format!("{fullname}-git-deploy")), true));
    }
}

#[test]
fn keys_become_crofts() {
    for (flux, native) in [
        ("git: {label: x, ciSkip: true}", r#"git: {syncTag: x, commitSuffix: "\n\n[ci skip]"}"#),
        ("syncGarbageCollection: {enabled: true, dry: false}", "sync: {prune: true}"),
        ("sync: {timeout: 7s}\nmanifestGeneration: true", "render: {timeout: 7s, commands: true}"),
        ("registry: {automationInterval: 7s, insecureHosts: 'a,b'}", "images: {interval: 7s, insecureHosts: [a, b]}"),
        ("registry: {automationInterval: 1s, pollInterval: 7s}", "images: {interval: 7s}"),
    ] {
        assert_eq!(
            settings(&format!("compat: flux-v1\n{flux}")),
            settings(&format!("compat: flux-v1\n{native}")),
            "{flux}"
        );
    }
    assert_eq!(settings("compat: flux-v1\nlogFormat: plain").log_format, LogFormat::Text);
    let docker = settings("registry: {dockercfg: {enabled: true, secretName: x}}").images.docker_config;
    assert_eq!(docker, Some("/dockercfg/config.json".into()));
}

#[test]
fn dry_garbage_collection_applies_but_never_deletes() {
    let sync = settings("syncGarbageCollection: {enabled: true, dry: true}").sync;
    assert_eq!((sync.prune, sync.prune_dry, sync.dry_run), (false, true, false));
}

#[test]
fn crofts_own_key_wins_with_a_note() {
    let loaded = load("syncGarbageCollection: {enabled: true}\nsync: {prune: false}");
    assert!(!loaded.settings.sync.prune);
    assert_one_note(&loaded, &["`syncGarbageCollection.enabled` has no effect", "`sync.prune`"]);
}

#[test]
fn there_is_no_sync_tag_when_read_only_or_the_state_was_a_secret() {
    for yaml in ["compat: flux-v1\ngit: {readonly: true}", "sync: {state: secret}", "git: {readonly: true, syncTag: x}"]
    {
        assert_eq!(settings(yaml).git.sync_tag, None, "{yaml}");
    }
    assert_one_note(&load("sync: {state: secret}\ngit: {label: x}"), &["git.label", "no effect"]);
}

#[test]
fn unsafe_features_are_refused_only_when_switched_on() {
    let other = "kube: {config: '{contexts: [{context: {namespace: prod}}]}'}";
    for (yaml, remedy) in [
        ("git: {verifySignatures: true}", "git.verifySecretName"),
        ("git: {verifySignaturesMode: first-parent}", "git.verifySecretName"),
        ("git: {signingKey: ABC}", "unsigned"),
        ("git: {secret: {enabled: true}}", "sops.secretName"),
        ("sops: {enabled: true}", "sops.secretName"),
        ("git: {config: {enabled: true}}", "git.secretName"),
        ("ssh: {config: 'Host *', known_hosts: x}", "git.url"),
        (other, "defaultNamespace"),
        ("kube: {externalConfig: true}", "defaultNamespace"),
        ("registry: {ecr: {require: true}}", "credentialHelper"),
        ("helmOperator: {create: true}", "operator"),
    ] {
        assert_error(yaml, &["1.yaml:1", "is refused", remedy]);
    }
    for (yaml, key) in [
        ("git: {verifySignatures: true, verifySignaturesMode: none}", "`git.verifySignatures`"),
        ("git: {verifySignaturesMode: all, verifySecretName: x}", "`git.verifySignaturesMode`"),
        ("sops: {enabled: true, secretName: x}", "`sops.enabled`"),
        ("ssh: {config: 'Host *'}", "`ssh.config`"),
        (&format!("{other}\nclusterRole: {{create: false}}"), "`kube.config`"),
        (&format!("kube: {{config: \"{STUB}\"}}"), "`kube.config`"),
        ("helmOperator: {create: false, tag: x}", "`helmOperator`"),
    ] {
        assert_one_note(&load(yaml), &[key, "no effect"]);
    }
    let off = "git: {verifySignatures: false, verifySignaturesMode: '', signingKey: '', secret: {enabled: false}, config: {enabled: false}}
sops: {enabled: false}\nkube: {externalConfig: false}\nregistry: {ecr: {require: false}}\nssh: {config: ''}\ncompat: flux-v1";
    assert_eq!(settings(off), settings("compat: flux-v1"));
}

#[test]
fn each_key_without_effect_gets_one_note_that_quotes_no_value() {
    let keys = "git.setAuthor git.config.secretName git.config.data gpgKeys.secretName gpgKeys.configMapName ssh.keygen.format \
        sync.interval registry.ecr.region registry.ecr.includeId registry.ecr.excludeId registry.acr.enabled \
        registry.acr.hostPath registry.acr.secretName registry.cacheExpiry memcached token createCRD dashboards.enabled \
        dashboards.namespace dashboards.nameprefix rbac.pspEnabled";
    for key in keys.split(' ') {
        let loaded = try_load(&[""], &[&format!("{key}={SECRET}")]).unwrap();
        assert_one_note(&loaded, &[&format!("`{key}` has no effect")]);
        assert!(!format!("{loaded:?}{}{}", shown(&loaded), loaded.native_yaml()).contains(SECRET), "{key}");
    }
    assert_one_note(&load("compat: flux-v1\nimage: {tag: 1.25.4}"), &["`image.tag`", "no effect"]);
}

#[test]
fn variables_expand_as_in_a_containers_arguments() {
    for (written, expanded) in [
        ("$(USER)-$(USER)", "bot-bot"),
        ("$(UNSET) $USER ${USER} $", "$(UNSET) $USER ${USER} $"),
        ("$$(USER) $$$(USER) $$$$", "$(USER) $bot $$"),
        ("$(NESTED)", "$(KEY)"),
        ("$(USER $$", "$(USER $"),
    ] {
        assert_eq!(settings(&format!("compat: flux-v1\ngit: {{user: '{written}'}}")).git.user, expanded);
    }
    let native = load("git: {url: 'https://$(USER)@host/r'}");
    assert_eq!(native.settings.git.url.as_ref().unwrap().expose(), "https://$(USER)@host/r");
    assert_one_note(&native, &["stays as written"]);
    assert_error("compat: flux-v1\ngit: {timeout: $(KEY)}", &["`git.timeout`"]);
}

fn mark(url: &str, path: &str) -> croft_config::FluxMark {
    settings(&format!("compat: flux-v1\ngit: {{url: '{url}', branch: main, path: '{path}'}}")).flux_mark().unwrap()
}

#[test]
fn the_mark_is_fluxs_for_this_source_and_object_alone() {
    const MARK: &str = "sha256.iTJ1ARWHBmuQjSz3XNiiUclkCHJ9mxfTVzHrUd8bOYo";
    let is_web = |url, path| mark(url, path).matches(MARK, Some("team-a"), "Deployment", "web");
    assert!(is_web("git@github.com:acme/tenant.git", "src/"));
    assert!(is_web("git@github.com:/acme/tenant.git", "sr,c/"));
    assert!(is_web("ssh://git:$(KEY)@github.com/acme/tenant.git", "src/"));
    assert!(!is_web("git@github.com:acme/tenant.git", "src"));
    assert!(!is_web("git@github.com:acme/tenant", "src/"));
    assert!(!mark("git@github.com:acme/tenant.git", "src/").matches(MARK, Some("team-a"), "Deployment", "copy"));
    assert_eq!(settings("git: {url: /r, branch: main}").flux_mark(), None);
}

#[test]
fn a_mark_that_nearly_matches_tells_which_setting_would_and_no_login() {
    const MARK: &str = "sha256.iTJ1ARWHBmuQjSz3XNiiUclkCHJ9mxfTVzHrUd8bOYo";
    let change = |url, path| mark(url, path).would_match(MARK, Some("team-a"), "Deployment", "web").map(str::to_owned);
    assert_eq!(change("git@github.com:acme/tenant.git", "./src").unwrap(), "git.path set to `src/`");
    assert_eq!(change("git@github.com:acme/tenant.git", "sr,c").unwrap(), "git.path set to `sr,c/`");
    assert_eq!(change("ssh://git:$(KEY)@github.com/acme/tenant", "src/").unwrap(), "git.url ending in `.git`");
    assert_eq!(change("git@github.com:acme/other.git", "src/"), None);
}

#[test]
fn the_mark_of_an_older_fluxd_matches_too() {
    use base64::Engine;
    use sha2::Digest;
    let hash = |text: String| base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(sha2::Sha256::digest(text));
    for url in ["https://host/r", "https://@host/r"] {
        let theirs = format!("sha256.{}", hash(hash(format!("{url}main")) + "<cluster>:namespace/a"));
        assert!(mark("https://host/r", "").matches(&theirs, None, "Namespace", "a"), "{url}");
    }
}
