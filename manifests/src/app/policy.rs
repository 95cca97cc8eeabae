//! How an app's objects are to be kept.

use std::time::Duration;

use super::AppName;

/// What an instruction says besides where its objects come from. The default deletes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AppPolicy {
    /// The apps that must be ready before this one is written. They may not exist, but they form no cycle.
    pub depends_on: Vec<AppName>,
    /// Whether an object that leaves the app is deleted.
    pub prune: bool,
    /// What becomes of its objects when its instruction is removed.
    pub removal: Removal,
    /// Whether an object is created anew when an immutable field changes.
    pub force: bool,
    pub is_suspended: bool,
    /// Whether its changes wait for an approval.
    pub is_manual: bool,
    pub tolerates_drift: bool,
    pub readiness: Readiness,
    /// How long it may take to become ready.
    pub timeout: Option<Duration>,
    /// The account to write as: its namespace and its name.
    pub service_account: Option<(String, String)>,
    pub ignored: Vec<IgnoredFields>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Removal {
    /// They stay, and are no longer croft's.
    #[default]
    Release,
    Delete,
}

/// Whose health makes an app ready, once it is applied.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Readiness {
    #[default]
    Applied,
    All,
    /// These, which need not be its own, and may be instructions.
    Listed(Vec<ObjectRef>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObjectRef {
    pub api_version: Option<String>,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectRef {
    /// The app that it names, if it is a Flux Kustomization or HelmRelease. `namespace` is for one that has none.
    pub fn app(&self, namespace: &str) -> Option<AppName> {
        let (group, _) = self.api_version.as_deref()?.split_once('/')?;
        matches!(group, "kustomize.toolkit.fluxcd.io" | "helm.toolkit.fluxcd.io")
            .then(|| AppName::new(&self.kind, self.namespace.as_deref().unwrap_or(namespace), &self.name))
    }
}

/// Fields whose live values are left alone.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IgnoredFields {
    pub selector: Selector,
    /// JSON pointers. The empty one stands for the whole object.
    pub pointers: Vec<String>,
    /// Whether they are left alone when git changes the object too, and not only when drift is repaired.
    pub also_on_change: bool,
}

/// Some of an app's objects, as a Kustomize target: what is absent matches all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selector {
    /// This and the next four are regular expressions that must match the whole value.
    pub group: Option<String>,
    pub version: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// In the syntax of label selectors, as is the next.
    pub labels: Option<String>,
    pub annotations: Option<String>,
}
