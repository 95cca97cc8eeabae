//! Which ConfigMaps and Secrets of a commit the pods of its workloads read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::Placed;
use crate::model::fields::pointer;
use crate::model::key::{CONFIG_MAP, Collection, Key, SECRET};
use crate::model::marks::Digest;
use crate::model::state::Token;

/// A ConfigMap or a Secret that a workload uses.
#[derive(Debug, Clone)]
pub struct UsedConfig {
    pub config: Arc<Placed>,
    /// Stands for its data alone. It is keyed, as the digest of a Secret is.
    pub data: Token,
}

/// Whether its controller replaces its pods when their template changes.
pub fn rolls_pods(key: &Key) -> bool {
    matches!(
        key.collection.group_kind(),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("argoproj.io", "Rollout")
    )
}

/// What the containers of `workload` get as variables or files. An image pull secret is the kubelet's, and is not among them.
pub fn configs_of(workload: &Placed) -> BTreeSet<Key> {
    let manifest = workload.manifest();
    let pod = &manifest["spec"]["template"]["spec"];
    fn items<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        value[field].as_array().into_iter().flatten()
    }
    let containers = || items(pod, "containers").chain(items(pod, "initContainers"));
    let variables = containers().flat_map(|container| items(container, "env")).map(|variable| &variable["valueFrom"]);
    let volumes = items(pod, "volumes").flat_map(|volume| items(&volume["projected"], "sources").chain([volume]));
    let sources = variables.chain(containers().flat_map(|container| items(container, "envFrom"))).chain(volumes);
    let references = [
        (CONFIG_MAP, "/configMap/name"),
        (CONFIG_MAP, "/configMapRef/name"),
        (CONFIG_MAP, "/configMapKeyRef/name"),
        (SECRET, "/secret/name"),
        (SECRET, "/secret/secretName"),
        (SECRET, "/secretRef/name"),
        (SECRET, "/secretKeyRef/name"),
    ];
    let named = |source: &Value, (kind, at): (_, &str)| {
        Some(Collection::new(kind, workload.key.namespace()).key(source.pointer(at)?.as_str()?))
    };
    sources.flat_map(|source| references.into_iter().filter_map(|reference| named(source, reference))).collect()
}

/// For each workload that restarts on a change of config, what it uses among `objects`.
pub(super) fn used_configs(objects: &[Arc<Placed>], digest_key: &str) -> HashMap<Key, Vec<UsedConfig>> {
    let restarts = |placed: &&Arc<Placed>| placed.options.restart == Some(true) && rolls_pods(&placed.key);
    let workloads: Vec<_> = objects.iter().filter(restarts).collect();
    if workloads.is_empty() {
        return HashMap::new();
    }
    // A hook comes and goes.
    let is_config =
        |placed: &&Arc<Placed>| (placed.key.is(CONFIG_MAP) || placed.key.is(SECRET)) && placed.options.hook.is_none();
    let mut configs: HashMap<_, _> =
        objects.iter().filter(is_config).map(|placed| (&placed.key, (placed, None))).collect();
    let mut used = |key: Key| {
        let (config, data) = configs.get_mut(&key)?;
        Some(UsedConfig { config: config.clone(), data: *data.get_or_insert_with(|| data_of(config, digest_key)) })
    };
    let with_configs = |workload: &Arc<Placed>| {
        (workload.key.clone(), configs_of(workload).into_iter().filter_map(&mut used).collect())
    };
    workloads.into_iter().map(with_configs).collect()
}

/// Without the fields that keep their live value, as a change of those in git changes nothing.
fn data_of(config: &Placed, digest_key: &str) -> Token {
    let mut manifest = config.manifest();
    let kept: Vec<_> = config.left_alone().chain(config.volatile()).collect();
    pointer::remove_all(&mut manifest, kept.iter().map(String::as_str));
    let data = json!([config.key.identity(), manifest["data"], manifest["binaryData"]]);
    Token::of_parts([Digest::keyed(digest_key, &data.to_string()).0])
}
