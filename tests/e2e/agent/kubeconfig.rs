//! Reaching the cluster that a kubeconfig names.

use croft_tests::prelude::*;

/// Syncs with `--kubeconfig` in what looks like a pod of `namespace`, whose own API server has `port`.
fn sync_in_pod(t: &Tenant, namespace: &str, port: &str) -> Outcome {
    // In a mount namespace of its own, so that nothing else sees the file.
    let script = format!(
        "d=/var/run/secrets/kubernetes.io/serviceaccount && mount -t tmpfs pod /var/run && mkdir -p $d && \
         echo {namespace} >$d/namespace && \
         KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={port} exec \"$@\""
    );
    let pod = ["unshare", "--map-root-user", "--mount", "sh", "-c", &script, "sh"];
    t.croft.start_under(&pod, &["sync", "--kubeconfig", t.croft.kubeconfig().to_str().unwrap()]).wait()
}

#[test]
fn pods_namespace_counts_only_on_the_pods_own_cluster() {
    let t = Tenant::new();
    let runners = Namespace::new(&t.plane);
    t.account.grant(&runners, &Rights::Admin);
    t.commit(&[canary()]);

    sync_in_pod(&t, &runners.name, "1").succeeded();
    assert!(t.exists("ConfigMap/canary") && !runners.exists("ConfigMap/canary"));

    sync_in_pod(&t, &runners.name, t.plane.url.rsplit(':').next().unwrap()).succeeded();
    assert!(runners.exists("ConfigMap/canary"));
}

#[test]
fn socks5_proxy_is_used_with_or_without_a_login() {
    let t = Tenant::new();
    t.commit(&[canary()]);
    for (login, start) in [("", "socks5://"), ("me:p@ss", "socks5h://me:p%40ss@")] {
        let proxy = Relay::socks(&t.plane, login);
        t.croft.set_kubeconfig("/clusters/0/cluster/proxy-url", format!("{start}{}", proxy.address));
        t.croft.sync();
        assert!(proxy.connections() > 0);
    }
}

#[test]
fn proxy_that_refuses_is_named_without_its_password() {
    let t = Tenant::new();
    let proxy = Relay::socks(&t.plane, "me:right");
    t.croft.set_kubeconfig("/clusters/0/cluster/proxy-url", format!("socks5://me:hunter2@{}", proxy.address));
    let sync = t.deploy_fails(&[canary()]);
    assert!(!sync.mentions(&[&format!("the proxy socks5://{}", proxy.address)]).output().contains("hunter2"));
}

#[test]
fn http_proxy_is_used() {
    let t = Tenant::new();
    let proxy = Relay::tunnel(&t.plane);
    t.croft.set_kubeconfig("/clusters/0/cluster/proxy-url", format!("http://{}", proxy.address));
    t.deploy(&[canary()]);
    assert!(proxy.connections() > 0);
}
