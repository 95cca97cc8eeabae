//! Flux v1's features that would be unsafe to ignore. Flux's default value always passes.

use croft_syntax::yaml::boolean;
use serde_json::{Value as Json, json};

use super::flag_table::{self, Use};
use super::translate::no_effect;
use crate::ConfigError;
use crate::input;
use crate::keys::{self, Role};
use crate::values::{Entry, Values};

enum Verdict {
    Off,
    Harmless(&'static str),
    Refused,
}

pub(super) fn check(values: &Values, notes: &mut Vec<String>) -> Result<(), ConfigError> {
    let keys = keys::all().filter(|key| key.role == Role::Refused).map(|key| (key.path, key.meaning));
    let flags = flag_table::FLAGS.iter().filter_map(|flag| match flag.effect {
        Use::Refused(reason) => Some((flag.name, reason)),
        _ => None,
    });
    let mut errors = Vec::new();
    for (name, reason) in keys.chain(flags) {
        let Some(entry) = values.get(name) else { continue };
        match verdict(name, entry, values) {
            Verdict::Off => {}
            Verdict::Harmless(why) => notes.push(no_effect(&entry.origin, name, why)),
            Verdict::Refused => errors.push(ConfigError::Refused {
                at: entry.origin.to_string(),
                key: name.to_owned(),
                reason: reason.to_owned(),
            }),
        }
    }
    ConfigError::unless_empty(errors)
}

fn verdict(name: &str, entry: &Entry, values: &Values) -> Verdict {
    let has = |key| values.get(key).is_some();
    let is_on = |value: &Json| *value == true || value.as_str().and_then(boolean) == Some(true);
    match name {
        _ if entry.value == false || entry.value == json!([]) => Verdict::Off,
        "git.verifySignatures" if has("git.verifySignaturesMode") => {
            Verdict::Harmless("`git.verifySignaturesMode` overrides it")
        }
        "git.verifySignaturesMode" if entry.value == "none" => Verdict::Off,
        "git.verifySignatures" | "git.verifySignaturesMode" if has("git.verifySecretName") => {
            Verdict::Harmless("`git.verifySecretName` checks the head commit, where Flux checked each new one")
        }
        "sops.enabled" if has("sops.secretName") => {
            Verdict::Harmless("`sops.secretName` switches decryption on, with age keys only")
        }
        "ssh.config" if !has("ssh.known_hosts") => Verdict::Harmless("Flux used it only beside `ssh.known_hosts`"),
        "kube.config" if values.get("clusterRole.create").is_some_and(|create| create.value == false) => {
            Verdict::Harmless("Flux ignored it too when `clusterRole.create` was false")
        }
        "kube.config" if entry.value.as_str().is_some_and(is_stub_kubeconfig) => {
            Verdict::Harmless("it names no cluster")
        }
        "helmOperator" if !is_on(&entry.value["create"]) => Verdict::Harmless("the operator has a chart of its own"),
        "--k8s-unsafe-exclude-resource" if !prunes(values) => Verdict::Harmless("pruning is off"),
        _ => Verdict::Refused,
    }
}

fn prunes(values: &Values) -> bool {
    values.flag("sync.prune") || (values.get("sync.prune").is_none() && values.text("compat") == Some("none"))
}

/// Flux's default: no cluster, no user, and only the namespace `default`.
fn is_stub_kubeconfig(text: &str) -> bool {
    let Ok(config) = input::parse(text, "kube.config", &mut Vec::new()) else { return false };
    let list = |key: &str| config.get(key).and_then(|node| node.to_json().as_array().cloned()).unwrap_or_default();
    list("clusters").is_empty()
        && list("users").is_empty()
        && matches!(list("contexts").as_slice(), [only] if only["context"]["namespace"] == "default")
}
