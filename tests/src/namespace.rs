//! Reading objects, and changing them as a person would. Objects are named `Kind/name`.

use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::{Api, Outcome, Plane, Reply, items, text, wait_for, wait_until};

/// A namespace as the cluster's administrator sees it. Cluster-scoped kinds work too.
#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    pub plane: Plane,
}

impl Namespace {
    /// Creates a namespace that is named after the module of the running test.
    pub fn new(plane: &Plane) -> Self {
        let thread = thread::current();
        let test = thread.name().and_then(|name| name.rsplit("::").nth(1)).unwrap_or("test").replace('_', "-");
        Self::named(plane, &format!("{test:.20}-{:010x}", fastrand::u64(..1 << 40)))
    }

    /// Creates a namespace, in place of one that an earlier run left on a reused control plane.
    pub fn named(plane: &Plane, name: &str) -> Self {
        let namespace = Self { name: name.to_owned(), plane: plane.clone() };
        let itself = format!("Namespace/{name}");
        if namespace.api().delete(&namespace.path(&itself)).code != 404 {
            namespace.wait_until_gone(&itself);
        }
        namespace.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace.name}}));
        // No pod is admitted without this account, which a controller would add only a little later.
        let account = json!({"metadata": {"name": "default"}});
        namespace.api().post(&namespace.path("ServiceAccount"), &account);
        namespace
    }

    pub fn api(&self) -> &Api {
        &self.plane.admin
    }

    /// The URL path of `Kind`, `Kind/name` or `Kind/name/subresource`.
    #[track_caller]
    pub fn path(&self, object: &str) -> String {
        let (kind, rest) = object.split_at(object.find('/').unwrap_or(object.len()));
        self.api().collection(&self.name, kind) + rest
    }

    #[track_caller]
    pub fn find(&self, object: &str) -> Option<Value> {
        let reply = self.api().get(&self.path(object));
        if reply.code == 404 { None } else { Some(reply.ok()) }
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        let Some(found) = self.find(object) else { panic!("{object} does not exist") };
        found
    }

    /// Whether the object is there and nobody has asked for its deletion.
    #[track_caller]
    pub fn exists(&self, object: &str) -> bool {
        self.find(object).is_some_and(|found| found["metadata"]["deletionTimestamp"].is_null())
    }

    /// The value at a JSON pointer; null if the field or the object is missing.
    #[track_caller]
    pub fn field(&self, object: &str, pointer: &str) -> Value {
        self.find(object).and_then(|found| found.pointer(pointer).cloned()).unwrap_or_default()
    }

    #[track_caller]
    pub fn uid(&self, object: &str) -> String {
        text(&self.get(object)["metadata"]["uid"]).to_owned()
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.get(kind)["items"]).to_vec()
    }

    /// The sorted names of a kind's objects, without croft's state.
    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        let names = self.list(kind).into_iter().map(|object| text(&object["metadata"]["name"]).to_owned());
        names.filter(|name| !name.ends_with("-state")).collect()
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.api().post(&format!("{}?fieldManager=kubectl-create", self.path(text(&object["kind"]))), object).ok()
    }

    /// A strategic merge patch under the manager that `kubectl edit` uses.
    #[track_caller]
    pub fn edit(&self, object: &str, patch: Value) -> Value {
        self.patch(object, "kubectl-edit", "strategic-merge-patch+json", &patch).ok()
    }

    /// Sets the value at a JSON pointer, as `kubectl edit` would; null removes it.
    #[track_caller]
    pub fn edit_field(&self, object: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let operation = match value.into() {
            Value::Null => json!({"op": "remove", "path": pointer}),
            value if self.field(object, pointer).is_null() => json!({"op": "add", "path": pointer, "value": value}),
            value => json!({"op": "replace", "path": pointer, "value": value}),
        };
        self.patch(object, "kubectl-edit", "json-patch+json", &json!([operation])).ok()
    }

    /// A merge patch under the name of some controller.
    #[track_caller]
    pub fn edit_as(&self, manager: &str, object: &str, patch: Value) -> Value {
        self.patch(object, manager, "merge-patch+json", &patch).ok()
    }

    /// Merges into the status, in place of the kubelet or the controller that this cluster lacks.
    #[track_caller]
    pub fn set_status(&self, object: &str, status: Value) -> Value {
        self.edit_as("status-writer", &format!("{object}/status"), json!({"status": status}))
    }

    /// Any patch; `format` is what follows `application/` in the content type.
    #[track_caller]
    pub fn patch(&self, object: &str, manager: &str, format: &str, patch: &Value) -> Reply {
        let path = format!("{}?fieldManager={manager}", self.path(object));
        self.api().send("PATCH", &path, &format!("application/{format}"), &patch.to_string())
    }

    #[track_caller]
    pub fn delete(&self, object: &str) {
        self.api().delete(&self.path(object)).ok();
    }

    /// Runs kubectl as the administrator, in this namespace, with this text on stdin. It must succeed.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str], stdin: &str) -> Outcome {
        let mut command = Command::new(croft_test_tools::program("kubectl"));
        command.env("KUBECONFIG", self.plane.admin_kubeconfig()).env("KUBECACHEDIR", self.plane.dir().join("kubectl"));
        command.args(["--namespace", &self.name]).args(arguments);
        Outcome::of(command, stdin).succeeded()
    }

    #[track_caller]
    pub fn wait_for_object(&self, object: &str) -> Value {
        wait_for(&format!("{object} exists"), || self.find(object))
    }

    #[track_caller]
    pub fn wait_for_field(&self, object: &str, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        wait_until(&format!("{object} has {value} at {pointer}"), || self.field(object, pointer) == value);
    }

    #[track_caller]
    pub fn wait_until_gone(&self, object: &str) {
        wait_until(&format!("{object} is gone"), || self.find(object).is_none());
    }

    /// The pods whose names start with `prefix`, as `Pod/name`, once there is one.
    #[track_caller]
    pub fn wait_for_pods(&self, prefix: &str) -> Vec<String> {
        wait_for(&format!("{prefix} has a pod"), || {
            let names = self.names("Pod").into_iter().filter(|name| name.starts_with(prefix));
            Some(names.map(|name| format!("Pod/{name}")).collect::<Vec<_>>()).filter(|pods| !pods.is_empty())
        })
    }

    /// Marks a pod running and ready, as its kubelet would.
    #[track_caller]
    pub fn make_ready(&self, pod: &str) {
        self.set_status(pod, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    }

    /// Ends the pod of a Job in the phase `Succeeded` or `Failed`, and waits until the Job has ended too.
    #[track_caller]
    pub fn finish_job(&self, name: &str, phase: &str) {
        let job = format!("Job/{name}");
        let uid = self.uid(&job);
        let pod = wait_for(&format!("{job} has a pod"), || {
            self.list("Pod").into_iter().find(|pod| pod["metadata"]["ownerReferences"][0]["uid"] == uid)
        });
        self.set_status(&format!("Pod/{}", text(&pod["metadata"]["name"])), json!({"phase": phase}));
        wait_until(&format!("{job} has ended"), || {
            self.find(&job).is_none_or(|found| {
                let ended = |condition: &Value| matches!(text(&condition["type"]), "Complete" | "Failed");
                found["metadata"]["uid"] != uid || items(&found["status"]["conditions"]).iter().any(ended)
            })
        });
    }
}
