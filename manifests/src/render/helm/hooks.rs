//! What Helm's hook annotations say.

use crate::diagnostic::Skipped;
use crate::object::Object;

pub(crate) const HOOK: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

/// The events that a sync has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
}

impl Event {
    pub const ALL: [Self; 4] = [Self::PreInstall, Self::PostInstall, Self::PreUpgrade, Self::PostUpgrade];

    pub fn is_on(self, hook: &Object) -> bool {
        let name = match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
        };
        lists(hook, HOOK, name)
    }
}

pub(crate) fn is_hook(object: &Object) -> bool {
    object.annotation(HOOK).is_some()
}

pub(crate) fn is_for_no_sync(object: &Object) -> bool {
    is_hook(object) && !Event::ALL.iter().any(|event| event.is_on(object))
}

/// Helm too takes a weight that is not a number for 0.
pub(crate) fn weight(hook: &Object) -> i64 {
    hook.annotation(WEIGHT).and_then(|weight| weight.parse().ok()).unwrap_or(0)
}

pub(crate) fn is_deleted_on_success(hook: &Object) -> bool {
    lists(hook, DELETE_POLICY, "hook-succeeded")
}

pub(crate) fn is_deleted_on_failure(hook: &Object) -> bool {
    lists(hook, DELETE_POLICY, "hook-failed")
}

/// For a hook with none of the [`Event`]s. A test's name is often random, so it is left out.
pub(crate) fn skipped(hook: &Object) -> Skipped {
    let reason = if ["test", "test-success", "test-failure"].iter().any(|test| lists(hook, HOOK, test)) {
        "a Helm test"
    } else {
        "a Helm hook for deletion or rollback, which a sync has no step for"
    };
    Skipped::new(&hook.source().path, format!("its {} is {reason}", hook.kind()))
}

fn lists(hook: &Object, annotation: &str, wanted: &str) -> bool {
    hook.annotation(annotation).is_some_and(|list| list.split(',').any(|item| item.trim().eq_ignore_ascii_case(wanted)))
}
