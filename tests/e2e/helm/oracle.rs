//! The same charts through Helm in one namespace and through croft in another.

use std::collections::{BTreeMap, BTreeSet};

use croft_tests::prelude::*;

use super::chart::{Chart, decoded, tenant};

const KINDS: [&str; 7] = ["ConfigMap", "Secret", "Service", "ServiceAccount", "Deployment", "Job", "Pod"];
/// A word of this many letters and digits is taken for a generated value or a checksum.
const RANDOM_LENGTH: usize = 20;

pub struct Oracle {
    pub t: Tenant,
    pub theirs: Tenant,
    helm: Helm,
}

/// One run of a hook, and what the release's ordinary objects were at that time.
#[derive(Debug, PartialEq)]
pub struct Run {
    pub image: String,
    pub beside: Vec<Value>,
}

impl Oracle {
    pub fn new() -> Self {
        let theirs = Tenant::new();
        Self { t: tenant(), helm: Helm::of(&theirs, "app"), theirs }
    }

    /// Installs or upgrades with both tools, and compares the outcomes. Gives the images of the hooks that ran.
    #[track_caller]
    pub fn release(&self, chart: &Chart) -> Vec<String> {
        chart.commit(&self.t);
        chart.commit(&self.theirs);
        let expected = run_hooks(&self.theirs, self.helm.start_upgrade(self.theirs.work_tree()));
        let runs = run_hooks(&self.t, self.t.croft.start(&["sync", "--wait"]));
        assert_eq!(runs, expected, "the hooks that ran under croft, and under Helm");
        self.assert_equal();
        self.assert_quiet();
        runs.into_iter().map(|run| run.image).collect()
    }

    #[track_caller]
    pub fn assert_equal(&self) {
        let (ours, theirs) = (contents(&self.t), contents(&self.theirs));
        let only =
            |these: &[Value], others: &[Value]| json!(Vec::from_iter(these.iter().filter(|one| !others.contains(one))));
        assert!(ours == theirs, "croft made {}\nand Helm made {}", only(&ours, &theirs), only(&theirs, &ours));
    }

    /// A new process with no cache writes nothing, and a commit that changes no input writes no object.
    #[track_caller]
    fn assert_quiet(&self) {
        self.t.croft.clear_cache();
        self.t.assert_settled();
        let mut audit = self.t.audit();
        self.t.git(&["commit", "--quiet", "--allow-empty", "--message", "Change nothing"]);
        self.t.croft.sync();
        audit.take().object_writes().assert_none();
    }
}

/// Plays the kubelet until `process` has succeeded.
#[track_caller]
pub fn run_hooks(t: &Tenant, mut process: Process) -> Vec<Run> {
    let (mut runs, mut seen) = (Vec::new(), BTreeSet::new());
    wait_until("the release has ended", || {
        let is_due = |pod: &Value| {
            pod["status"]["phase"] == "Pending" && pod["metadata"]["ownerReferences"][0]["kind"] != "ReplicaSet"
        };
        for pod in t.list("Pod").into_iter().filter(is_due) {
            if seen.insert(pod["metadata"]["uid"].to_string()) {
                let is_ordinary = |object: &Value| object["metadata"]["annotations"]["helm.sh/hook"].is_null();
                let beside = contents(t).into_iter().filter(is_ordinary).collect();
                runs.push(Run { image: text(&pod["spec"]["containers"][0]["image"]).to_owned(), beside });
                t.set_status(&format!("Pod/{}", text(&pod["metadata"]["name"])), json!({"phase": "Succeeded"}));
            }
        }
        !process.is_running()
    });
    process.wait().succeeded();
    runs
}

/// The namespace's objects, without what names the namespace, the tool or one instance of an object.
fn contents(t: &Tenant) -> Vec<Value> {
    let all = KINDS.iter().flat_map(|kind| t.list(kind).into_iter().map(|object| object.with("/kind", *kind)));
    let is_the_charts = |object: &Value| {
        id(object) != STATE
            && !text(&object["type"]).contains("/release")
            && object["metadata"]["ownerReferences"].is_null()
            && object["metadata"]["deletionTimestamp"].is_null()
    };
    let mut objects: Vec<_> = all.filter(is_the_charts).map(|object| comparable(object, &t.name)).collect();
    objects.sort_by_key(Value::to_string);
    objects
}

fn comparable(mut object: Value, namespace: &str) -> Value {
    let metadata = object["metadata"].take();
    let is_a_mark = |key: &str| {
        ["croft.sync/", "applyset.", "meta.helm.sh/", "deployment.kubernetes.io/", "app.kubernetes.io/managed-by"]
            .iter()
            .any(|prefix| key.starts_with(prefix))
    };
    let own = |map: &str| -> BTreeMap<_, _> {
        let entries = metadata[map].as_object().into_iter().flatten();
        entries
            .filter(|(key, _)| !is_a_mark(key) && !key.contains("controller-uid") && !key.contains("job-name"))
            .collect()
    };
    object["metadata"] = json!({"name": metadata["name"], "labels": own("labels"), "annotations": own("annotations")});
    let by_the_server: &[&str] = match text(&object["kind"]) {
        "Job" => &["/status", "/spec/selector", "/spec/template/metadata/labels"],
        "Pod" => &["/status", "/spec/volumes", "/spec/containers/0/volumeMounts"],
        _ => &["/status", "/spec/clusterIP", "/spec/clusterIPs"],
    };
    by_the_server.iter().for_each(|pointer| drop(object.pointer_mut(pointer).map(Value::take)));
    if object["kind"] == "Secret" {
        let values = object["data"].as_object_mut().into_iter().flat_map(|data| data.values_mut());
        values.for_each(|value| *value = decoded(value).into());
    }
    blur(&mut object, namespace);
    object
}

fn blur(value: &mut Value, namespace: &str) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| blur(field, namespace)),
        Value::Array(items) => items.iter_mut().for_each(|item| blur(item, namespace)),
        Value::String(written) => {
            let plain = ["-----BEGIN", "$2a$"].iter().fold(&**written, |rest, start| rest.split(start).next().unwrap());
            let words = plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.len() >= RANDOM_LENGTH);
            *written = words.fold(plain.replace(namespace, "NAMESPACE"), |rest, word| rest.replace(word, "RANDOM"));
        }
        _ => {}
    }
}

#[test]
#[should_panic(expected = "and Helm made")]
fn a_difference_is_noticed() {
    let oracle = Oracle::new();
    oracle.t.create(&config_map("settings", "1"));
    oracle.theirs.create(&config_map("settings", "2"));
    oracle.assert_equal();
}
