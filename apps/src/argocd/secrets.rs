//! The Secrets with which a repository tells Argo CD of logins and of clusters.

use std::collections::BTreeMap;
use std::sync::Arc;

use croft_manifests::{Login, Object};

use super::kinds::{GROUP, label};
use crate::data;
use crate::reader::{Context, Fields, Refused};

pub(super) const TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";
pub(super) const THIS_CLUSTER_NAME: &str = "in-cluster";
pub(super) const THIS_CLUSTER_URL: &str = "https://kubernetes.default.svc";

// The kinds under which such Secrets are found.
const REPOSITORY: &str = "repository";
const TEMPLATE: &str = "repo-creds";
pub(crate) const CLUSTER: &str = "cluster";

/// The keys that mean the same in a Secret of `remotes`.
const LOGIN_KEYS: [&str; 6] =
    ["username", "password", "bearerToken", "githubAppID", "githubAppInstallationID", "githubAppPrivateKey"];
const UNUSED_KEYS: [&str; 6] = [
    "sshPrivateKey",
    "tlsClientCertKey",
    "gcpServiceAccountKey",
    "githubAppEnterpriseBaseUrl",
    "proxy",
    "useAzureWorkloadIdentity",
];

/// The kind and the name under which instructions find it.
pub(super) fn declared_by(secret: &Object) -> Option<(&'static str, String)> {
    let kind = label(secret, TYPE_LABEL)?;
    match kind.as_str() {
        REPOSITORY => Some((REPOSITORY, normalized(&value(secret, "url")?))),
        TEMPLATE => Some((TEMPLATE, normalized(&value(secret, "url")?))),
        CLUSTER if is_this_cluster(&value(secret, "server")?) => Some((CLUSTER, THIS_CLUSTER_NAME.to_owned())),
        _ => None,
    }
}

pub(super) fn value(secret: &Object, key: &str) -> Option<String> {
    String::from_utf8(data::of(secret).ok()?.remove(key)?).ok()
}

pub(super) fn is_this_cluster(server: &str) -> bool {
    let server = server.trim_end_matches('/').trim_end_matches(":443");
    server.strip_suffix(".cluster.local").unwrap_or(server) == THIS_CLUSTER_URL
}

/// Without a login, since the result may be shown.
fn normalized(url: &str) -> String {
    let url = url.trim().trim_end_matches('/').to_lowercase();
    let url = url.strip_suffix(".git").unwrap_or(&url);
    match url.trim_start_matches("oci://").split_once("://") {
        Some((scheme, rest)) => {
            let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
            format!("{scheme}://{}", &rest[host..])
        }
        None => url.trim_start_matches("oci://").to_owned(),
    }
}

fn find(at: &Fields, kind: &str, name: &str, context: &dyn Context<'_>) -> Result<Option<Fields>, Refused> {
    let secret = context.find(at, GROUP, kind, context.app().namespace(), name)?;
    Ok(secret.inspect(|secret| secret.pass(&[""])))
}

/// The Secret in git that gives this cluster a name and labels.
pub(super) fn this_cluster(at: &Fields, context: &dyn Context<'_>) -> Result<Option<Object>, Refused> {
    Ok(find(at, CLUSTER, THIS_CLUSTER_NAME, context)?.map(|secret| secret.object().clone()))
}

/// From the repository's own Secret, or else from the template with the longest prefix. Absent where the login of
/// `remotes` is to be used.
pub(super) fn login(at: &Fields, url: &str, context: &dyn Context<'_>) -> Result<Option<Login>, Refused> {
    let url = normalized(url);
    let host = url.find("://").map_or(0, |scheme| scheme + "://".len());
    // In whole segments, so that a login for one host or group goes to no other.
    let prefixes = url.rmatch_indices('/').filter(|(end, _)| *end > host).map(|(end, _)| (TEMPLATE, &url[..end]));
    for (kind, name) in [(REPOSITORY, url.as_str()), (TEMPLATE, &url)].into_iter().chain(prefixes) {
        let Some(secret) = find(at, kind, name, context)? else { continue };
        let mut data: BTreeMap<_, _> = data::of(secret.object()).unwrap_or_default();
        data.retain(|_, value| !value.is_empty());
        if let Some(key) = UNUSED_KEYS.iter().find(|key| data.contains_key(**key)) {
            let message = format!("has `{key}`, which croft does not use, so the login in `remotes` counts");
            secret.warn("", &message, "give this URL a `secretName` there");
            return Ok(None);
        }
        data.retain(|key, _| LOGIN_KEYS.contains(&key.as_str()));
        if !data.is_empty() {
            return Ok(Some(Login(Arc::new(data))));
        }
    }
    Ok(None)
}
