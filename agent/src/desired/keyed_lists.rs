//! The lists of built-in kinds that the server merges by a key. A custom resource's are known only to the server.

use serde_json::Value;

/// What two items with one key mean to Kubernetes.
#[derive(Clone, Copy)]
pub(super) enum Twins {
    /// The object is refused, however it is sent.
    Invalid,
    /// No more than one of them.
    Redundant,
    /// The later one counts, but what stands between them may refer to the earlier.
    Variables,
    /// Both count.
    Ports,
    Hosts,
}

pub(super) struct KeyedList {
    name: &'static str,
    /// None in a set of strings.
    keys: &'static [&'static str],
    pub twins: Twins,
}

const fn list(name: &'static str, keys: &'static [&'static str], twins: Twins) -> KeyedList {
    KeyedList { name, keys, twins }
}

const METADATA: &[KeyedList] =
    &[list("finalizers", &[], Twins::Redundant), list("ownerReferences", &["uid"], Twins::Redundant)];
const POD: &[KeyedList] = &[
    list("containers", &["name"], Twins::Invalid),
    list("initContainers", &["name"], Twins::Invalid),
    list("volumes", &["name"], Twins::Invalid),
    list("resourceClaims", &["name"], Twins::Invalid),
    list("schedulingGates", &["name"], Twins::Invalid),
    list("topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"], Twins::Invalid),
    list("imagePullSecrets", &["name"], Twins::Redundant),
    list("hostAliases", &["ip"], Twins::Hosts),
];
const CONTAINER: &[KeyedList] = &[
    list("env", &["name"], Twins::Variables),
    list("ports", &["containerPort", "protocol"], Twins::Ports),
    list("volumeMounts", &["mountPath"], Twins::Invalid),
    list("volumeDevices", &["devicePath"], Twins::Invalid),
];
const SERVICE: &[KeyedList] = &[list("ports", &["port", "protocol"], Twins::Invalid)];
const ACCOUNT: &[KeyedList] = &[list("secrets", &["name"], Twins::Redundant)];
const WEBHOOKS: &[KeyedList] = &[list("webhooks", &["name"], Twins::Invalid)];

impl KeyedList {
    /// As `port=80,protocol=TCP`. `None` for an item that lacks its key, which is for the server to refuse.
    pub fn key_of(&self, item: &Value) -> Option<String> {
        if self.keys.is_empty() {
            return item.as_str().map(str::to_owned);
        }
        let part = |key: &&str| match &item[*key] {
            Value::Null if *key == "protocol" => Some("protocol=TCP".to_owned()),
            Value::String(text) => Some(format!("{key}={text}")),
            Value::Number(number) => Some(format!("{key}={number}")),
            _ => None,
        };
        self.keys.iter().map(part).collect::<Option<Vec<_>>>().map(|parts| parts.join(","))
    }
}

/// Each keyed list that `manifest` may have, with its JSON pointer.
pub(super) fn of(group_kind: (&str, &str), manifest: &Value) -> Vec<(String, &'static KeyedList)> {
    let mut parents = vec![("/metadata".to_owned(), METADATA)];
    let mut pod = |spec: &str| {
        parents.push((spec.to_owned(), POD));
        for name in ["initContainers", "containers"] {
            let at = format!("{spec}/{name}");
            let count = manifest.pointer(&at).and_then(Value::as_array).map_or(0, Vec::len);
            parents.extend((0..count).map(|index| (format!("{at}/{index}"), CONTAINER)));
        }
    };
    match group_kind {
        ("", "Pod") => pod("/spec"),
        ("", "PodTemplate") => pod("/template/spec"),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => pod("/spec/template/spec"),
        ("batch", "CronJob") => pod("/spec/jobTemplate/spec/template/spec"),
        ("", "Service") => parents.push(("/spec".to_owned(), SERVICE)),
        ("", "ServiceAccount") => parents.push((String::new(), ACCOUNT)),
        ("admissionregistration.k8s.io", _) => parents.push((String::new(), WEBHOOKS)),
        _ => {}
    }
    let lists =
        parents.iter().flat_map(|(at, lists)| lists.iter().map(move |list| (format!("{at}/{}", list.name), list)));
    lists.collect()
}
