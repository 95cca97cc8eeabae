//! The agent's own keys.

use super::Shape::{self, *};
use super::{Key, Role};

const fn key(path: &'static str, shape: Shape, meaning: &'static str) -> Key {
    Key::new(Role::Setting, path, shape, meaning)
}

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    key("name", ObjectName, "Names this instance, so that several may share a namespace. The chart passes the release name. Needs a restart.").default("croft"),
    key("compat", Choice(&["none", "flux-v1"]), "`flux-v1` brings Flux's defaults and its way of loading files. It is the default once a key that only Flux v1 knows is present.").default("none"),
    key("git.url", Text, "The repository: https, http, ssh, scp-style, `git://`, `file://` or a path. Required to sync."),
    key("git.branch", Text, "The branch to follow. With no branch, tag or commit: the remote's default branch.").under_flux("master"),
    key("git.tag", Text, "A tag to follow in place of a branch."),
    key("git.commit", Text, "A full commit id to stay on."),
    key("git.path", Words, "Folders or files to sync. Unset: the whole repository."),
    key("git.pollInterval", Duration, "How often the remote is asked for new commits.").default("30s").under_flux("5m"),
    key("git.timeout", Duration, "The deadline of each git operation.").default("60s").under_flux("20s"),
    key("git.secretName", ObjectName, "A Secret with `identity` and `known_hosts`; or `username` and `password`; or `bearerToken`; and `ca.crt` for a private CA."),
    key("git.verifySecretName", ObjectName, "A Secret with SSH allowed signers or PGP public keys; the head commit must be signed by one."),
    key("git.readonly", Bool, "Never push: no image commits and no sync tag.").default("false"),
    key("git.user", Text, "The author of image commits.").default("croft").under_flux("Weave Flux"),
    key("git.email", Text, "That author's address.").default("croft@localhost").under_flux("support@weave.works"),
    key("git.syncTag", Text, "A tag that is moved to each synced commit.").under_flux("flux-sync"),
    key("git.commitSuffix", Text, "Text appended to the message of each image commit, such as `\"\\n\\n[ci skip]\"`."),
    key("allowedNamespaces", Words, "Namespaces to write to besides the release namespace; `\"*\"` for any. See [Scope](#scope)."),
    key("allowClusterScoped", Bool, "Also apply objects that have no namespace, such as CRDs.").default("false"),
    key("defaultNamespace", Text, "Where objects that name no namespace go. It must be in scope. Unset: the release namespace."),
    key("sync.prune", Bool, "Delete what has left git.").default("true").under_flux("false"),
    key("sync.maxDeletions", Share, "More deletions than this wait for `croft approve`: a share (up to 10 objects always pass) or a count.").default("50%"),
    key("sync.drift", Choice(&["correct", "tolerate", "strict"]), "What happens to hand edits.").default("correct"),
    key("sync.ignoreFields", List, "`[{kind, name, paths}]`, with JSON pointers as paths: fields that are set at creation, then left alone."),
    key("sync.onError", Choice(&["continue", "stop"]), "`stop` dry-runs the changes first, and writes nothing unless all pass.").default("continue"),
    key("sync.exclusiveNamespace", Bool, "Refuse a first install where there are pods that are not croft's.").default("false"),
    key("sync.force", Bool, "Override that guard, and take objects from other tools.").default("false"),
    key("sync.dryRun", Bool, "Report, and never write an object.").default("false"),
    key("sync.fullInterval", Duration, "How often everything is checked although nothing was seen to change.").default("1h"),
    key("health.timeout", Duration, "How long a changed object may take to become healthy.").default("5m"),
    key("health.rollback", Bool, "Go back to the last healthy commit when a new one fails its health check.").default("false"),
    key("render.commands", Bool, "Run the commands of a `.flux.yaml`. This gives every committer the pod's identity.").default("false"),
    key("render.timeout", Duration, "The deadline of kustomize, helm, sops and those commands.").default("2m").under_flux("1m"),
    key("render.helm.releaseName", Text, "The release name for a path that holds a `Chart.yaml`. Unset: the chart's name."),
    key("render.helm.valuesFiles", Words, "Values files in the repository for that chart."),
    key("render.helm.values", Map, "Values for that chart; they win over the files."),
    key("sops.secretName", ObjectName, "A Secret with age keys. Outside a pod, `SOPS_AGE_KEY_FILE` works too."),
    key("images.interval", Duration, "How often registries are scanned for automated images.").default("2m").under_flux("5m"),
    key("images.insecureHosts", Words, "Registry hosts for which TLS is not verified and HTTP is the fallback."),
    key("images.pushBranch", Text, "The branch that image commits go to. Unset: the followed branch."),
    key("images.caSecretName", ObjectName, "A Secret whose `ca.crt` is trusted for registries."),
    key("webhook.secretName", ObjectName, "A Secret whose key `token` guards `/hook`."),
    key("commitStatus.provider", Choice(&["github", "gitlab", "gitea"]), "Report each commit's result to this forge."),
    key("commitStatus.apiUrl", Text, "The address of that forge's API."),
    key("commitStatus.secretName", ObjectName, "A Secret with a token for that API."),
    key("api.qps", Count, "The most requests a second to the Kubernetes API, apart from those for the Lease and the state.").default("500"),
    key("api.concurrency", Count, "The most requests in flight at once.").default("16"),
    key("api.timeout", Duration, "The deadline of each request.").default("30s"),
    key("api.watchTimeout", Duration, "How long a watch lasts before it is renewed, which bounds how long a dead one goes unnoticed.").default("1m"),
    key("http.listen", Text, "Serve `/healthz`, `/readyz`, `/metrics`, `/status` and `/hook` here. The chart sets `:3030`. Needs a restart."),
    key("leaderElection", Bool, "Hold a Lease while writing. The chart switches it on. Needs a restart.").default("false"),
    key("logFormat", Text, "`text` or `json`. `RUST_LOG` sets the level.").default("text"),
    key("cacheDir", Text, "Holds the git cache; safe to delete at any time. Unset: `croft` in the user's cache folder."),
];
