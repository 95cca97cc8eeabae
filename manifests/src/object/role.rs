//! What an object is to its chart's release.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Role {
    #[default]
    Ordinary,
    /// It is in a chart's `crds/`.
    Definition,
    /// A hook Job or Pod. It runs once for this revision.
    RunHook { goes_on_success: bool, goes_on_failure: bool },
    /// Any other hook that stays once it is made.
    LastingHook,
    /// Any other hook that goes when the runs up to this phase have succeeded.
    TemporaryHook { until: HookPhase },
    /// It is neither applied nor pruned, as a hook of another event.
    Dormant,
}

/// Before or after a release's ordinary objects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookPhase {
    Pre,
    Post,
}

/// A place in the order of a release's hooks. Each step has at most one Job or Pod, which ends before the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct HookStep {
    pub phase: HookPhase,
    pub number: u32,
}
