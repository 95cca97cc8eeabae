//! Helm's and Argo CD's hooks: when each is applied, and when it goes.

use croft_manifests::app::AppName;
use croft_manifests::{HookPhase, Object, Role};

use super::Wave;
use crate::model::key::{JOB, POD};
use crate::model::marks::{ARGO_HOOK, HELM_HOOK};

pub(super) const APPLICATION: &str = "Application";
const ARGO_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
const HELM_WEIGHT: &str = "helm.sh/hook-weight";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hook {
    pub tool: Tool,
    pub life: Life,
    /// Whether it is for a sync that fails, and no other.
    pub is_for_failure: bool,
    /// Whether the first release of croft skipped it. To upgrade from that must not run it.
    pub was_skipped: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Helm(HookPhase),
    Argo,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// A Job or a Pod. It runs once for each manifest.
    Run {
        goes_on_success: bool,
        goes_on_failure: bool,
    },
    Lasting,
    /// It is there until the runs that may need it have succeeded.
    Temporary,
}

/// What an object's hook annotations, or its place in a release, make of it.
pub(super) enum Timing {
    Applied(Wave, Option<Hook>),
    /// A hook for something that a sync does not have, in words.
    Skipped(Wave, String),
}

/// `own` is the number in croft's annotation, and `argos` that in Argo CD's.
pub(super) fn timing(object: &Object, own: Option<i64>, argos: Option<i64>) -> Timing {
    let weight = || object.annotation(HELM_WEIGHT).filter(|_| is_in_application(object))?.trim().parse().ok();
    let number = own.or(argos).or_else(weight).unwrap_or(0);
    match of_a_release(object) {
        Some((_, Some(hook))) if is_in_application(object) && own.is_none() && object.hook_step().is_some() => {
            return of_an_applications_release(object, hook, number);
        }
        Some((wave, hook)) => return Timing::Applied(own.map_or(wave, Wave::Sync), hook),
        None => {}
    }
    let plain_app = object.app().map(AppName::kind).filter(|_| !object.from_chart());
    match (object.annotation(ARGO_HOOK), object.annotation(HELM_HOOK)) {
        (Some(phases), _) => of_argo(object, phases, number),
        (None, Some(events)) => match (plain_app, argos_phase(events)) {
            // Where no chart is released, Flux knows no hooks, and Argo CD takes Helm's for its own.
            (Some("Kustomization"), _) => Timing::Applied(Wave::Sync(number), None),
            (Some(APPLICATION), Some(phase)) => of_argo(object, phase, number),
            (Some(APPLICATION), None) if events == "crd-install" => Timing::Applied(Wave::Sync(number), None),
            _ => Timing::Skipped(Wave::Sync(number), format!("Helm {events}")),
        },
        (None, None) => Timing::Applied(Wave::Sync(number), None),
    }
}

fn is_in_application(object: &Object) -> bool {
    object.app().is_some_and(|app| app.kind() == APPLICATION)
}

/// Argo CD orders a chart's hooks with its own, and its annotations win. The release still says when they are due.
fn of_an_applications_release(object: &Object, helms: Hook, number: i64) -> Timing {
    let is_post = object.hook_step().is_some_and(|step| step.phase == HookPhase::Post);
    let phases = object.annotation(ARGO_HOOK).unwrap_or(if is_post { "PostSync" } else { "PreSync" });
    match of_argo(object, phases, number) {
        Timing::Applied(wave, Some(Hook { life, is_for_failure: false, .. })) => {
            // What a run needs stays until the whole sync is over.
            let tool = if life == Life::Temporary { Tool::Helm(HookPhase::Post) } else { helms.tool };
            Timing::Applied(wave, Some(Hook { tool, life, ..helms }))
        }
        other => other,
    }
}

fn argos_phase(helms_events: &str) -> Option<&'static str> {
    let phase = |event: &str| match event.trim() {
        "pre-install" | "pre-upgrade" => Some("PreSync"),
        "post-install" | "post-upgrade" => Some("PostSync"),
        _ => None,
    };
    helms_events.split(',').find_map(phase)
}

fn of_a_release(object: &Object) -> Option<(Wave, Option<Hook>)> {
    let step = object.hook_step();
    let wave = step.map_or(Wave::default(), |step| match step.phase {
        HookPhase::Pre => Wave::BeforeRelease(step.number),
        HookPhase::Post => Wave::AfterRelease(step.number),
    });
    let own_phase = step.map_or(HookPhase::Pre, |step| step.phase);
    let (phase, life) = match *object.role() {
        Role::RunHook { goes_on_success, goes_on_failure } => {
            (own_phase, Life::Run { goes_on_success, goes_on_failure })
        }
        Role::LastingHook => (own_phase, Life::Lasting),
        Role::TemporaryHook { until } => (until, Life::Temporary),
        _ => return step.map(|_| (wave, None)),
    };
    Some((wave, Some(Hook { tool: Tool::Helm(phase), life, is_for_failure: false, was_skipped: false })))
}

/// One object has one wave, so of several phases it runs in the first.
fn of_argo(object: &Object, phases: &str, number: i64) -> Timing {
    let lists = |list: &str, wanted: &str| list.split(',').any(|item| item.trim() == wanted);
    let waves =
        [("PreSync", Wave::PreSync(number)), ("Sync", Wave::Sync(number)), ("PostSync", Wave::PostSync(number))];
    let wave = waves.into_iter().find(|(phase, _)| lists(phases, phase)).map(|(_, wave)| wave);
    if lists(phases, "Skip") || (wave.is_none() && !lists(phases, "SyncFail")) {
        return Timing::Skipped(Wave::Sync(number), format!("Argo CD {}", phases.trim()));
    }
    let has = |name, policy| object.annotation(name).is_some_and(|policies| lists(policies, policy));
    let goes_on =
        |argos, helms| has(ARGO_DELETE_POLICY, argos) || (is_in_application(object) && has(HELM_DELETE_POLICY, helms));
    let kind = (object.group(), object.kind());
    let life = match goes_on("HookSucceeded", "hook-succeeded") {
        goes_on_success if kind == JOB || kind == POD => {
            Life::Run { goes_on_success, goes_on_failure: goes_on("HookFailed", "hook-failed") }
        }
        // A custom resource, such as a Workflow, may be the work itself.
        true if croft_manifests::kinds::is_built_in(object.group()) => Life::Temporary,
        _ => Life::Lasting,
    };
    let was_skipped = kind != JOB || !matches!(phases.trim(), "PreSync" | "PostSync");
    Timing::Applied(
        wave.unwrap_or(Wave::Sync(number)),
        Some(Hook { tool: Tool::Argo, life, is_for_failure: wave.is_none(), was_skipped }),
    )
}
