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

/// Its claims are `{"exp":1}`.
const EXPIRED: &str = "e30.eyJleHAiOjF9.c2ln";
const OIDC: &str = "/users/0/user/auth-provider/config";

fn log_in_with_oidc(t: &Tenant, refresh_token: &str) -> Issuer {
    let issuer = Issuer::start(&t.plane, &t.account.token);
    let config = json!({"idp-issuer-url": issuer.url, "idp-certificate-authority": t.plane.certificate(),
                        "client-id": "kubectl", "id-token": EXPIRED, "refresh-token": refresh_token});
    t.croft.set_kubeconfig("/users/0/user", json!({"auth-provider": {"name": "oidc", "config": config}}));
    issuer
}

#[test]
fn expired_oidc_token_is_renewed_and_stored_for_kubectl() {
    let t = Tenant::new();
    let issuer = log_in_with_oidc(&t, "refresh-0");
    let read = || std::fs::read_to_string(t.croft.kubeconfig()).unwrap();
    let before = read();
    t.deploy(&[canary()]);
    assert_eq!(read(), before.replace(EXPIRED, &t.account.token).replace("refresh-0", "refresh-1"));
    t.croft.sync();
    assert_eq!(issuer.renewals(), 1);
}

#[test]
fn oidc_token_that_expires_under_the_agent_is_renewed_once() {
    let t = Tenant::new();
    let (issuer, proxy) = (log_in_with_oidc(&t, "refresh-0"), t.croft.behind_proxy());
    let _agent = t.run(&[canary(), secret("a", "1"), service_account("a")]);
    t.croft.set_kubeconfig(&format!("{OIDC}/id-token"), EXPIRED);
    let seen = issuer.clone();
    proxy.rule(move |_| if seen.renewals() < 2 { Action::Refuse(401) } else { Action::Forward });
    proxy.cut_watches();
    t.wait_for_repair();
    assert_eq!(issuer.renewals(), 2);
}

#[test]
fn oidc_login_that_cannot_be_renewed_says_so_without_the_token() {
    let t = Tenant::new();
    let issuer = log_in_with_oidc(&t, "hunter2");
    let status = t.croft.status().exited(2);
    assert!(!status.mentions(&["expired", &issuer.url, "invalid_grant", "Log in"]).output().contains("hunter2"));
}
