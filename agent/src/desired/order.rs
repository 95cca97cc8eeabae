//! In which order objects are applied. Deletion goes the other way.

use std::fmt;

use crate::model::key::Collection;

/// A group of objects that is healthy before the next is applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wave {
    /// Of a refused object whose wave is no number. It may have been meant to go first.
    Unreadable,
    PreSync(i64),
    /// A step of the hooks that Helm runs before a release's objects.
    BeforeRelease(u32),
    Sync(i64),
    AfterRelease(u32),
    PostSync(i64),
}

impl Default for Wave {
    fn default() -> Self {
        Self::Sync(0)
    }
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable => f.write_str("the wave whose number cannot be read"),
            Self::PreSync(0) => f.write_str("the pre-deploy step"),
            Self::PreSync(number) => write!(f, "pre-deploy step {number}"),
            Self::BeforeRelease(_) => f.write_str("a chart's pre-install or pre-upgrade step"),
            Self::AfterRelease(_) => f.write_str("a chart's post-install or post-upgrade step"),
            Self::Sync(number) => write!(f, "wave {number}"),
            Self::PostSync(0) => f.write_str("the post-deploy step"),
            Self::PostSync(number) => write!(f, "post-deploy step {number}"),
        }
    }
}

/// The step within a wave. All objects of one step are applied at once.
pub fn tier(collection: &Collection) -> u8 {
    match collection.group_kind() {
        ("", "Namespace") | ("apiextensions.k8s.io", _) => 0,
        // A binding needs its role, and a token Secret its account.
        ("", "ServiceAccount" | "ResourceQuota" | "LimitRange")
        | ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => 1,
        ("", "ConfigMap" | "Secret" | "Service" | "PersistentVolume" | "PersistentVolumeClaim")
        | ("rbac.authorization.k8s.io" | "storage.k8s.io" | "scheduling.k8s.io" | "node.k8s.io", _)
        | ("networking.k8s.io", "NetworkPolicy") => 2,
        // A webhook whose server is not there yet would refuse all that follows.
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => 4,
        _ => 3,
    }
}
