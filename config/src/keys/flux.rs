//! The keys that only Flux v1's chart knows.

use super::Key;
use super::Role::{self, *};
use super::Shape::{self, *};

const fn key(role: Role, path: &'static str, shape: Shape, meaning: &'static str) -> Key {
    Key::new(role, path, shape, meaning).flux_only()
}

const UNSIGNED: &str =
    "unsigned commits would be deployed; put the signers' public keys in a Secret and set `git.verifySecretName`";
const NO_GPG: &str = "croft keeps no GPG keyring; see `git.verifySecretName` and `sops.secretName`";
const NO_GITCONFIG: &str = "it serves only `git.config.enabled`";
const NO_CLOUD: &str = "for ECR, give the registry a `credentialHelper` in `remotes`";

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    key(Setting, "git.secretDataKey", Text, "The key of the git Secret that holds the ssh identity.").default("identity"),
    key(Setting, "ssh.known_hosts", Text, "Host keys, added to the Secret's `known_hosts` and to the built-in ones."),
    key(Setting, "clusterRole.create", Bool, "`true`, with no `allowedNamespaces`, is a cluster-wide install; objects that name no namespace then go to `default`."),
    key(Setting, "syncGarbageCollection.dry", Bool, "Report what pruning would delete, and delete nothing.").default("false"),
    key(Setting, "registry.disableScanning", Bool, "No image updates.").default("false"),
    key(Setting, "registry.includeImage", Words, "Scan only images whose full name matches one of these globs."),
    key(Setting, "registry.excludeImage", Words, "Never scan these; exclusion wins.").under_flux("k8s.gcr.io/*"),
    key(Setting, "registry.useTimestampLabels", Words, "Date these images by their labels.").under_flux("index.docker.io/weaveworks/*,index.docker.io/fluxcd/*"),
    key(Setting, "registry.rps", Rate, "Requests a second to each registry host.").default("200"),
    key(Setting, "registry.burst", Count, "The burst above that rate.").default("125"),
    key(Setting, "registry.trace", Bool, "Log each registry request.").default("false"),
    key(Setting, "registry.dockercfg.enabled", Bool, "Read registry logins from a file as well.").default("false"),
    key(Setting, "registry.dockercfg.configFileName", Text, "That file.").default("/dockercfg/config.json"),

    key(Alias, "git.label", Text, "`git.syncTag`."),
    key(Alias, "git.ciSkip", Bool, "`git.commitSuffix`, with the text `[ci skip]`."),
    key(Alias, "syncGarbageCollection.enabled", Bool, "`sync.prune`, unless `syncGarbageCollection.dry` is on."),
    key(Alias, "sync.state", Choice(&["git", "secret"]), "`secret` unsets `git.syncTag`."),
    key(Alias, "sync.timeout", Duration, "`render.timeout`."),
    key(Alias, "manifestGeneration", Bool, "`render.commands`."),
    key(Alias, "registry.automationInterval", Duration, "`images.interval`."),
    key(Alias, "registry.pollInterval", Duration, "`images.interval`; wins over `registry.automationInterval`."),
    key(Alias, "registry.insecureHosts", Words, "`images.insecureHosts`."),
    key(Alias, "additionalArgs", List, "fluxd's flags: see [Flags](#flags)."),

    key(Pod, "clusterRole.name", Text, "Names the ClusterRole; with `create: false`, an existing one to bind cluster-wide."),
    key(Pod, "env.secretName", ObjectName, "A Secret for the container's `envFrom`; it feeds `$(VAR)`."),
    key(Pod, "registry.dockercfg.secretName", ObjectName, "The Secret that is mounted at `/dockercfg/`."),
    key(Pod, "ssh.secret.annotations", Map, "Annotations of the deploy-key Secret."),

    key(Refused, "git.verifySignatures", Bool, UNSIGNED),
    key(Refused, "git.verifySignaturesMode", Choice(&["none", "all", "first-parent"]), UNSIGNED),
    key(Refused, "git.signingKey", Text, "commits and tags would be pushed unsigned; remove the key to accept that"),
    key(Refused, "git.secret.enabled", Bool, "files that git-secret reveals would go missing and be pruned; encrypt them with SOPS and age, and set `sops.secretName`"),
    key(Refused, "sops.enabled", Bool, "croft decrypts with age keys only; put them in a Secret and set `sops.secretName`"),
    key(Refused, "git.config.enabled", Bool, "a global gitconfig can redirect URLs and carry credentials or CAs; put the real address in `git.url` and the rest in the Secret `git.secretName`"),
    key(Refused, "ssh.config", Text, "it can swap the host, proxy or key; put the host and port in `git.url` and the key in the Secret `git.secretName`"),
    key(Refused, "kube.config", Text, "it may name another cluster or namespace; remove it, and set `defaultNamespace` if it chose a namespace"),
    key(Refused, "kube.externalConfig", Bool, "that config may name another cluster or namespace; remove it, and set `defaultNamespace` if it chose a namespace"),
    key(Refused, "registry.ecr.require", Bool, "it asks for a failed start without an AWS login, and croft logs in only when asked; remove it and give the registry a `credentialHelper` in `remotes`"),
    key(Refused, "helmOperator", Map, "with `create: true`, HelmReleases would lose their operator; install it from its own chart first, then remove this key"),

    key(NoEffect, "git.setAuthor", Any, "it named the fluxctl user, and automated commits have none"),
    key(NoEffect, "git.config.secretName", Any, NO_GITCONFIG),
    key(NoEffect, "git.config.createSecret", Any, NO_GITCONFIG),
    key(NoEffect, "git.config.data", Any, NO_GITCONFIG),
    key(NoEffect, "gpgKeys.secretName", Any, NO_GPG),
    key(NoEffect, "gpgKeys.configMapName", Any, NO_GPG),
    key(NoEffect, "ssh.keygen.format", Any, "croft makes its key in OpenSSH's format"),
    key(NoEffect, "sync.interval", Any, "croft watches the cluster, and does not apply everything again on a timer"),
    key(NoEffect, "registry.cacheExpiry", Any, "croft has no cache server"),
    key(NoEffect, "registry.ecr.region", Any, NO_CLOUD),
    key(NoEffect, "registry.ecr.includeId", Any, NO_CLOUD),
    key(NoEffect, "registry.ecr.excludeId", Any, NO_CLOUD),
    key(NoEffect, "registry.acr.enabled", Any, NO_CLOUD),
    key(NoEffect, "registry.acr.hostPath", Any, NO_CLOUD),
    key(NoEffect, "registry.acr.secretName", Any, NO_CLOUD),
    key(NoEffect, "memcached", Any, "croft has no cache server"),
    key(NoEffect, "token", Any, "croft does not connect to Weave Cloud"),
    key(NoEffect, "createCRD", Any, "croft has no CRD"),
    key(NoEffect, "dashboards.enabled", Any, "croft's metrics differ from Flux's"),
    key(NoEffect, "dashboards.namespace", Any, "croft's metrics differ from Flux's"),
    key(NoEffect, "dashboards.nameprefix", Any, "croft's metrics differ from Flux's"),
    key(NoEffect, "rbac.pspEnabled", Any, "PodSecurityPolicy is gone from Kubernetes"),
];
