//! Every flag of fluxd 1.25.4.

use Takes::*;
use Use::*;

use crate::keys::Shape;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    /// Nothing, or `=true` and the like; never the next item.
    Switch,
    /// One value; the last wins.
    One,
    /// Comma-separated values, added to those so far.
    Many,
}

#[derive(Clone, Copy)]
pub(crate) enum Use {
    /// Sets this key of the values.
    Key(&'static str),
    /// Flux's chart has no key for it; `translate` knows which setting it becomes.
    Alias(Shape),
    NoEffect(&'static str),
    Refused(&'static str),
}

pub(crate) struct Flag {
    pub name: &'static str,
    pub takes: Takes,
    pub effect: Use,
}

const fn flag(name: &'static str, takes: Takes, effect: Use) -> Flag {
    Flag { name, takes, effect }
}

const NO_CACHE: Use = NoEffect("croft has no cache server");
const NO_CLOUD: Use = NoEffect("for ECR, give the registry a `credentialHelper` in `remotes`");
const OWN_KEY: Use = NoEffect("croft makes a key of its own choice, and only if the Secret has none");
const NO_UPSTREAM: Use = NoEffect("croft does not connect to Weave Cloud");
const OWN_CLIENT: Use = NoEffect("croft talks to the Kubernetes API itself");
const EXITS: Use = Refused("fluxd printed and exited; remove it");

#[rustfmt::skip]
pub(crate) const FLAGS: &[Flag] = &[
    flag("--git-url", One, Key("git.url")),
    flag("--git-branch", One, Key("git.branch")),
    flag("--git-path", Many, Key("git.path")),
    flag("--git-poll-interval", One, Key("git.pollInterval")),
    flag("--git-timeout", One, Key("git.timeout")),
    flag("--git-readonly", Switch, Key("git.readonly")),
    flag("--git-user", One, Key("git.user")),
    flag("--git-email", One, Key("git.email")),
    flag("--git-label", One, Key("git.label")),
    flag("--git-ci-skip", Switch, Key("git.ciSkip")),
    flag("--git-sync-tag", One, Alias(Shape::Text)),
    flag("--git-ci-skip-message", One, Alias(Shape::Text)),
    flag("--k8s-allow-namespace", Many, Key("allowedNamespaces")),
    flag("--k8s-namespace-whitelist", Many, Key("allowedNamespaces")),
    flag("--k8s-default-namespace", One, Key("defaultNamespace")),
    flag("--k8s-secret-name", One, Key("git.secretName")),
    flag("--k8s-secret-data-key", One, Key("git.secretDataKey")),
    flag("--sync-garbage-collection", Switch, Key("syncGarbageCollection.enabled")),
    flag("--sync-garbage-collection-dry", Switch, Key("syncGarbageCollection.dry")),
    flag("--sync-state", One, Key("sync.state")),
    flag("--sync-timeout", One, Key("sync.timeout")),
    flag("--manifest-generation", Switch, Key("manifestGeneration")),
    flag("--log-format", One, Key("logFormat")),
    flag("--automation-interval", One, Alias(Shape::Duration)),
    flag("--registry-disable-scanning", Switch, Key("registry.disableScanning")),
    flag("--registry-rps", One, Key("registry.rps")),
    flag("--registry-burst", One, Key("registry.burst")),
    flag("--registry-trace", Switch, Key("registry.trace")),
    flag("--registry-insecure-host", Many, Key("registry.insecureHosts")),
    flag("--registry-include-image", Many, Key("registry.includeImage")),
    flag("--registry-exclude-image", Many, Key("registry.excludeImage")),
    flag("--registry-use-labels", Many, Key("registry.useTimestampLabels")),
    flag("--docker-config", One, Key("registry.dockercfg.configFileName")),
    flag("--listen", One, Alias(Shape::Text)),

    flag("--git-verify-signatures", Switch, Key("git.verifySignatures")),
    flag("--git-verify-signatures-mode", One, Key("git.verifySignaturesMode")),
    flag("--git-signing-key", One, Key("git.signingKey")),
    flag("--git-secret", Switch, Key("git.secret.enabled")),
    flag("--sops", Switch, Key("sops.enabled")),
    flag("--registry-require", Many, Refused("it asks for a failed start without a cloud login, and croft logs in only when asked; remove it and give the registry a `credentialHelper` in `remotes`")),
    flag("--k8s-unsafe-exclude-resource", Many, Refused("it shielded those kinds from pruning; annotate such objects with `croft.sync/prune: \"false\"`, then remove it")),
    flag("--kube-config", One, Refused("it may name another cluster; remove it, and install croft in the cluster that it syncs")),
    flag("--version", Switch, EXITS),
    flag("--help", Switch, EXITS),

    flag("--registry-poll-interval", One, NoEffect("it lost to `--automation-interval`, which Flux's chart always passed")),
    flag("--memcached-hostname", One, NO_CACHE),
    flag("--memcached-port", One, NO_CACHE),
    flag("--memcached-service", One, NO_CACHE),
    flag("--memcached-timeout", One, NO_CACHE),
    flag("--registry-cache-expiry", One, NO_CACHE),
    flag("--registry-ecr-region", Many, NO_CLOUD),
    flag("--registry-ecr-include-id", Many, NO_CLOUD),
    flag("--registry-ecr-exclude-id", Many, NO_CLOUD),
    flag("--ssh-keygen-bits", One, OWN_KEY),
    flag("--ssh-keygen-type", One, OWN_KEY),
    flag("--ssh-keygen-format", One, OWN_KEY),
    flag("--ssh-keygen-dir", One, OWN_KEY),
    flag("--git-notes-ref", One, NoEffect("croft writes no git notes")),
    flag("--git-set-author", Switch, Key("git.setAuthor")),
    flag("--git-gpg-key-import", Many, NoEffect("croft keeps no GPG keyring")),
    flag("--sync-interval", One, Key("sync.interval")),
    flag("--listen-metrics", One, NoEffect("metrics are served at `http.listen`")),
    flag("--connect", One, NO_UPSTREAM),
    flag("--token", One, NO_UPSTREAM),
    flag("--rpc-timeout", One, NO_UPSTREAM),
    flag("--kubernetes-kubectl", One, OWN_CLIENT),
    flag("--k8s-in-cluster", Switch, OWN_CLIENT),
    flag("--k8s-verbosity", One, OWN_CLIENT),
    flag("--k8s-secret-volume-mount-path", One, NoEffect("croft reads its Secret through the API")),
];
