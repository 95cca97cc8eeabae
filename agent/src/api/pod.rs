//! The pod that croft runs in, if any.

use std::env::var;

const NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
const SERVICE_NAMES: [&str; 4] =
    ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];

pub(super) fn namespace() -> Option<String> {
    Some(std::fs::read_to_string(NAMESPACE).ok()?.trim().to_owned())
}

/// Whether a kubeconfig's `server` is the address at which pods reach their own API server.
pub(super) fn is_own_cluster(server: &str) -> bool {
    let Ok(server) = server.parse::<http::Uri>() else { return false };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = server.port_u16().unwrap_or(443).to_string();
    SERVICE_NAMES.contains(&host)
        || (var("KUBERNETES_SERVICE_HOST").is_ok_and(|own| own == host)
            && var("KUBERNETES_SERVICE_PORT").is_ok_and(|own| own == port))
}
