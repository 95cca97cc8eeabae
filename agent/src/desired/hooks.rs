//! Helm's and Argo CD's hooks: when each is applied, and when it goes.

use croft_manifests::app::AppName;
use croft_manifests::{HookPhase, Object, Role};

use super::Wave;
use crate::model::key::{JOB, POD};
use crate::model::marks::{ARGO_HOOK, HELM_HOOK};

const ARGO_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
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
    let number = own.or(argos).unwrap_or(0);
    if let Some((wave, hook)) = of_a_release(object) {
        return Timing::Applied(own.map_or(wave, Wave::Sync), hook);
    }
    match (object.annotation(ARGO_HOOK), object.annotation(HELM_HOOK)) {
        (Some(phases), _) => of_argo(object, phases, number),
        (None, Some(events)) => {
            match (object.app().map(AppName::kind).filter(|_| !object.from_chart()), argos_phase(events)) {
                // Where no chart is released, Flux knows no hooks, and Argo CD takes Helm's for its own.
                (Some("Kustomization"), _) => Timing::Applied(Wave::Sync(number), None),
                (Some("Application"), Some(phase)) => {
                    let weight = object.annotation(HELM_WEIGHT).and_then(|weight| weight.trim().parse().ok());
                    of_argo(object, phase, own.or(argos).or(weight).unwrap_or(0))
                }
                _ => Timing::Skipped(Wave::Sync(number), format!("Helm {events}")),
            }
        }
        (None, None) => Timing::Applied(Wave::Sync(number), None),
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
    let goes_on = |policy| object.annotation(ARGO_DELETE_POLICY).is_some_and(|policies| lists(policies, policy));
    let kind = (object.group(), object.kind());
    let life = match goes_on("HookSucceeded") {
        goes_on_success if kind == JOB || kind == POD => {
            Life::Run { goes_on_success, goes_on_failure: goes_on("HookFailed") }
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
