//! What an Application says about how its objects are kept.

use croft_manifests::app::{AppPolicy, Readiness, Removal};
use serde_json::Value;

use super::text::items;
use crate::reader::Fields;

pub(super) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

pub(super) fn read(instruction: &Fields, spec: &Fields, policy: &mut AppPolicy) {
    let finalizers = instruction.at("metadata");
    let deletes = |name: &&str| matches!(name.strip_prefix(FINALIZER), Some("" | "/background" | "/foreground"));
    let cascades = finalizers.texts("finalizers").iter().any(deletes);
    policy.removal = if cascades { Removal::Delete } else { Removal::Release };
    policy.readiness = Readiness::All;

    let sync = spec.map("syncPolicy");
    let automated = sync.map("automated");
    let [prune, self_heal, allow_empty] =
        ["prune", "selfHeal", "allowEmpty"].map(|key| automated.flag(key) == Some(true));
    policy.is_manual = !automated.exists() || automated.flag("enabled") == Some(false);
    // An approval names what it deletes, as a sync by hand with `--prune` does.
    policy.prune = prune || policy.is_manual && automated.flag("prune").is_none();
    policy.tolerates_drift = !self_heal || policy.is_manual;
    if allow_empty && prune {
        // croft's guards outrank it: the deletions of an app that renders nothing wait for an approval.
        automated.accept(&["allowEmpty"]);
    }
    sync.accept(&["retry"]);
    items(&sync, "syncOptions").iter().for_each(|(at, option)| follow_option(at, option.harmless(), policy));
}

fn follow_option(at: &Fields, option: &str, policy: &mut AppPolicy) {
    match option.split_once('=').unwrap_or_default() {
        // A confirmation is given in Argo CD, and so never comes.
        ("Prune", "false" | "confirm") => policy.prune = false,
        ("Delete", "false" | "confirm") => policy.removal = Removal::Release,
        ("Force", "true") => policy.force = true,
        // It is read with the differences.
        ("RespectIgnoreDifferences", "true") => {}
        ("PrunePropagationPolicy", "orphan") => {
            at.refuse("", "keeps what a deleted object owns, which is not supported", "remove it, or turn `prune` off");
        }
        // croft does these anyway.
        ("ServerSideApply" | "ApplyOutOfSyncOnly" | "PruneLast" | "FailOnSharedResource" | "Validate", "true")
        | ("Prune" | "Delete", "true")
        | ("CreateNamespace" | "Replace" | "Force" | "RespectIgnoreDifferences", "false") => {}
        (
            "ServerSideApply"
            | "ApplyOutOfSyncOnly"
            | "PruneLast"
            | "FailOnSharedResource"
            | "Validate"
            | "CreateNamespace"
            | "Replace"
            | "SkipDryRunOnMissingResource"
            | "ClientSideApplyMigration",
            "true" | "false",
        )
        | ("PrunePropagationPolicy", "foreground" | "background") => at.accept_as(option),
        _ => at.warn("", "is not a sync option of Argo CD, and has no effect", "check its spelling, or remove it"),
    }
}

/// The annotations on an Application or an ApplicationSet itself.
pub(super) fn follow_marks(instruction: &Fields, policy: &mut AppPolicy) {
    let (object, annotations) = (instruction.object(), instruction.at("metadata").at("annotations"));
    policy.is_suspended = object.annotation("argocd.argoproj.io/skip-reconcile") == Some("true");
    // Argo CD would not delete the instruction, and so not its objects.
    let mut options = object.annotation("argocd.argoproj.io/sync-options").unwrap_or_default().split(',');
    if options.any(|option| matches!(option.trim().split_once('='), Some(("Prune" | "Delete", "false" | "confirm")))) {
        policy.removal = Removal::Release;
    }
    let names = Vec::from_iter(annotations.peek("").and_then(Value::as_object).into_iter().flat_map(|all| all.keys()));
    let first = |prefix: &str| names.iter().find(|name| name.starts_with(prefix));
    if let Some(name) = first("notifications.argoproj.io/") {
        annotations.at(name).accept_as("notifications.argoproj.io/*");
    }
    if let Some(name) = first("argocd-image-updater.argoproj.io/") {
        annotations.warn(name, "has no effect, so no image is updated", "update the images in another way");
    }
}
