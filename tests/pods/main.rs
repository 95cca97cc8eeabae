//! Tests of the built image and the chart in real pods. `tests/pods/run` runs them, on `scripts/one-node`.

// Helpers of tests are tests too.
#![allow(clippy::unwrap_used)]

mod flux;
mod lasting;
mod renderers;
mod rollback;
mod tenants;

use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use croft_test_tools::program;
use croft_tests::prelude::*;

/// Where pods reach the tests' servers.
const NODE: Ipv4Addr = Ipv4Addr::new(10, 88, 0, 1);
const BUSYBOX: &str = "localhost/busybox:1";

/// A namespace admin, in a namespace that admits only `restricted` pods if asked to.
fn tenant(pod_security: &str) -> Tenant {
    assert!(std::env::var_os("CROFT_NODE").is_some(), "these tests need a node: run tests/pods/run");
    let t = Tenant::new();
    let labels = json!({"pod-security.kubernetes.io/enforce": pod_security});
    t.edit(&format!("Namespace/{}", t.name), json!({"metadata": {"labels": labels}}));
    t
}

/// Lets pods reach a server on loopback, at the same port of the node.
fn expose(port: u16) -> Process {
    let mut socat = Command::new(program("socat"));
    socat.arg(format!("TCP-LISTEN:{port},bind={NODE},fork,reuseaddr")).arg(format!("TCP:127.0.0.1:{port}"));
    let relay = Process::start(socat);
    wait_until("the relay listens", || TcpStream::connect((NODE, port)).is_ok());
    relay
}

/// An exposed server's address, as a pod must spell it.
fn from_pod(address: &str) -> String {
    address.replace("127.0.0.1", &NODE.to_string())
}

/// Puts busybox on the node under another name, since nothing can be pulled.
fn provide_image(name: &str) {
    let mut ctr = Command::new(program("ctr"));
    ctr.args(["--namespace", "k8s.io", "images", "tag", "--force", BUSYBOX, name]);
    Outcome::of(ctr, "").succeeded();
}

/// One replica of `web`, fit for the `restricted` level.
fn web(image: &str) -> Value {
    let context = json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
                         "seccompProfile": {"type": "RuntimeDefault"}});
    deployment("web", image).with("/spec/replicas", 1).with("/spec/template/spec/containers/0/securityContext", context)
}

fn ready_pods(t: &Tenant, container: &str) -> Vec<Value> {
    let is_ready = |pod: &Value| {
        pod["spec"]["containers"][0]["name"] == container
            && pod["status"]["containerStatuses"][0]["ready"] == true
            && pod["metadata"]["deletionTimestamp"].is_null()
    };
    t.list("Pod").into_iter().filter(is_ready).collect()
}

#[track_caller]
fn wait_until_running(t: &Tenant, image: &str) {
    let runs = |pod: &Value| pod["spec"]["containers"][0]["image"] == image;
    wait_until(&format!("a pod runs {image}"), || ready_pods(t, "app").iter().any(runs));
}

/// The agent of the one release in a tenant's namespace. If its test fails, its log is shown.
struct Agent<'a> {
    tenant: &'a Tenant,
    pod: Value,
}

impl<'a> Agent<'a> {
    /// Waits until its pod is the only ready one.
    #[track_caller]
    fn of(tenant: &'a Tenant) -> Self {
        let mut agent = Self { tenant, pod: Value::Null };
        [agent.pod] = wait_for("croft's pod is ready", || ready_pods(tenant, "croft").try_into().ok());
        agent
    }

    fn name(&self) -> &str {
        text(&self.pod["metadata"]["name"])
    }

    /// Runs a command in the container, with the tenant's rights.
    fn exec(&self, words: &[&str], stdin: &str) -> Outcome {
        let mut kubectl = Command::new(program("kubectl"));
        kubectl.env("KUBECONFIG", self.tenant.croft.kubeconfig());
        kubectl.args(["exec", "--stdin", self.name(), "--container", "croft", "--"]).args(words);
        Outcome::of(kubectl, stdin)
    }

    /// Runs croft in the container, as the chart's notes say to.
    fn croft(&self, arguments: &[&str]) -> Outcome {
        self.exec(&[&["croft"], arguments, &["--config", "/etc/croft/values.yaml"]].concat(), "")
    }

    fn web(&self) -> Web {
        Web(format!("{}:3030", text(&self.pod["status"]["podIP"])).parse().unwrap())
    }

    #[track_caller]
    fn assert_never_restarted(&self) {
        let status = self.tenant.field(&id_of(&self.pod), "/status/containerStatuses/0");
        assert_eq!([&status["restartCount"], &status["ready"]], [&json!(0), &json!(true)]);
    }
}

/// Items of a list carry no kind.
fn id_of(pod: &Value) -> String {
    format!("Pod/{}", text(&pod["metadata"]["name"]))
}

impl Drop for Agent<'_> {
    fn drop(&mut self) {
        let t = self.tenant;
        for pod in t.list("Pod").iter().filter(|_| std::thread::panicking()) {
            let log = t.api().get(&t.path(&format!("{}/log", id_of(pod)))).body;
            println!("{}: {}\n{}", id_of(pod), pod["status"]["containerStatuses"], text(&log));
        }
    }
}

/// What the release's ServiceAccount asks of the API server from now on.
fn audit_of(t: &Tenant, account: &str) -> Audit {
    Audit::start(&t.plane, &format!("system:serviceaccount:{}:{account}", t.name))
}

/// Waits until the output of `croft status`, run on the tenant's own machine, has all these words.
#[track_caller]
fn wait_for_status(t: &Tenant, words: &[&str]) -> Outcome {
    wait_for(&format!("the status has {words:?}"), || {
        let state = t.list("ConfigMap").into_iter().find(|map| text(&map["metadata"]["name"]).ends_with("-state"))?;
        // Reading the state costs far less than starting a process.
        words.first().filter(|word| state["data"].to_string().contains(**word))?;
        let status = Outcome::of(t.croft.bare_command(&["status"]), "");
        words.iter().all(|word| status.stdout.contains(word)).then_some(status)
    })
}

/// Blocks as a pipeline would, until the commit is live and healthy.
#[track_caller]
fn wait_until_live(t: &Tenant, commit: &str) {
    wait_for_status(t, &[&commit[..7]]);
    Outcome::of(t.croft.bare_command(&["status", "--wait", "--revision", commit]), "").succeeded();
}
