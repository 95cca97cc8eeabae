//! Where croft may write.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value as Json;

use crate::values::Values;
use crate::{Compat, ConfigError, Crds, Settings, syntax};

/// `allowedNamespaces` as it was written. Taking "unset" for "empty" is what broke Flux v1's tenants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AllowedNamespaces {
    /// The key is missing.
    Unset,
    /// `null`.
    Null,
    /// `""`, `","` or `[""]`.
    Blank,
    /// `[]`.
    Empty,
    /// `"*"` or `["*"]`.
    Any,
    /// At least one name.
    Named(BTreeSet<String>),
}

impl AllowedNamespaces {
    pub(crate) fn read(values: &Values) -> Result<Self, ConfigError> {
        const KEY: &str = "allowedNamespaces";
        let names = values.words(KEY);
        match values.present(KEY).map(|entry| &entry.value) {
            None => Ok(Self::Unset),
            Some(Json::Null) => Ok(Self::Null),
            Some(Json::Array(items)) if items.is_empty() => Ok(Self::Empty),
            _ if names.is_empty() => Ok(Self::Blank),
            _ if names.iter().all(|name| name == "*") => Ok(Self::Any),
            _ if names.iter().any(|name| name == "*") => {
                Err(values.invalid(KEY, "has `*` beside names; keep either the `*` or the names"))
            }
            _ => match names.iter().position(|name| !syntax::is_namespace(name)) {
                None => Ok(Self::Named(names.into_iter().collect())),
                Some(index) => {
                    let rule = "(lower-case letters, digits and `-`); write \"*\" alone for any namespace";
                    Err(values.invalid(KEY, format!("item {} is not a namespace's name {rule}", index + 1)))
                }
            },
        }
    }
}

/// The namespaces that croft may write to, and whether it may write outside any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    release_namespace: String,
    default_namespace: String,
    namespaces: Option<BTreeSet<String>>,
    cluster_scoped: bool,
}

/// Why an object is refused. `Display` names the setting that would allow it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutOfScope {
    #[error("namespace {0} is out of scope; add it to `allowedNamespaces`")]
    Namespace(String),
    #[error("cluster-scoped objects are out of scope; `allowClusterScoped: true` allows them")]
    ClusterScoped,
}

impl Settings {
    /// Flux v1's cluster-wide install: `clusterRole.create: true`, and no namespace named.
    pub(crate) fn is_flux_cluster_wide(&self) -> bool {
        self.flux_cluster_role
            && !matches!(self.allowed_namespaces, AllowedNamespaces::Any | AllowedNamespaces::Named(_))
    }

    /// The scope of an instance that lives in `release_namespace`.
    pub fn scope(&self, release_namespace: &str) -> Result<Scope, ConfigError> {
        if !syntax::is_namespace(release_namespace) {
            let message = format!("{release_namespace:?} is not a namespace's name; check -n and the kubeconfig");
            return Err(ConfigError::Scope(message));
        }
        let mut own = BTreeSet::from([release_namespace.to_owned()]);
        let namespaces = match &self.allowed_namespaces {
            _ if self.is_flux_cluster_wide() => None,
            AllowedNamespaces::Any => None,
            AllowedNamespaces::Empty => (self.compat == Compat::FluxV1).then_some(own),
            AllowedNamespaces::Unset | AllowedNamespaces::Null | AllowedNamespaces::Blank => Some(own),
            AllowedNamespaces::Named(names) => {
                own.extend(names.iter().cloned());
                Some(own)
            }
        };
        // Anywhere but where Flux put them, objects without a namespace would be second copies.
        let fallback = if self.flux_cluster_role { "default" } else { release_namespace };
        let scope = Scope {
            release_namespace: release_namespace.to_owned(),
            default_namespace: self.default_namespace.as_deref().unwrap_or(fallback).to_owned(),
            namespaces,
            cluster_scoped: self.allow_cluster_scoped.unwrap_or(self.is_flux_cluster_wide()),
        };
        match self.default_namespace.as_deref().map(|namespace| scope.check(Some(namespace))) {
            Some(Err(cause)) => Err(ConfigError::Scope(format!("`defaultNamespace`: {cause}"))),
            _ => Ok(scope),
        }
    }
}

impl Scope {
    /// Where the state and the Lease live. Always in scope.
    pub fn release_namespace(&self) -> &str {
        &self.release_namespace
    }

    /// Where objects that name no namespace go. Check them all the same: Flux's `default` may be out of scope.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// The namespaces in scope; `None` means any.
    pub fn namespaces(&self) -> Option<&BTreeSet<String>> {
        self.namespaces.as_ref()
    }

    /// Whether cluster-scoped objects are allowed.
    pub fn cluster_scoped(&self) -> bool {
        self.cluster_scoped
    }

    /// Whether an object in `namespace` may be written; `None` stands for a cluster-scoped one.
    pub fn check(&self, namespace: Option<&str>) -> Result<(), OutOfScope> {
        match (namespace, &self.namespaces) {
            (None, _) if !self.cluster_scoped => Err(OutOfScope::ClusterScoped),
            (Some(name), Some(allowed)) if !allowed.contains(name) => Err(OutOfScope::Namespace(name.to_owned())),
            _ => Ok(()),
        }
    }
}

impl Crds {
    /// Whether a chart's `crds/` is applied by an instance with this scope.
    pub fn are_applied_in(self, scope: &Scope) -> bool {
        self == Self::Apply || (self == Self::Auto && scope.cluster_scoped)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespaces {
            Some(names) => f.write_str(&names.iter().map(String::as_str).collect::<Vec<_>>().join(", "))?,
            None => f.write_str("any namespace")?,
        }
        f.write_str(if self.cluster_scoped { ", and cluster-scoped objects" } else { "" })
    }
}
