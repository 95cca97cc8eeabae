//! A revision as objects to apply: its hooks in Helm's order, and what earlier revisions left.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Making, Operation, Release, Released, Revision, Subject, fields, identity};
use crate::diagnostic::{Diagnostic, Source};
use crate::loader::Contents;
use crate::object::{HookPhase, HookStep, Object, Role};
use crate::render::helm::hooks::{self, Event};
use crate::render::helm::standalone;
use crate::tree::{below, join};

/// On a hook Job or Pod. It gives each revision another manifest.
const REVISION: &str = "croft.sync/revision";
/// The Jobs of earlier revisions that stay. Older ones are pruned.
const MOST_LEFT_RUNS: usize = 50;
/// A Job's name is also a label's value.
const LONGEST_NAME: usize = 63;

type Identity = [String; 4];

/// `patched` is what Kustomize has made of the revision, if the chart is a kustomization's.
pub(crate) fn contents(
    release: Arc<Release>,
    subject: &Subject<'_>,
    patched: Option<Vec<Object>>,
) -> Result<Contents, Diagnostic> {
    let (folder, origin, namespace) = (subject.chart.place(), subject.chart.origin(), subject.namespace());
    let rendered = patched.as_ref().unwrap_or(&release.rendered);
    let skipped = rendered.iter().filter(|object| hooks::is_for_no_sync(object)).map(hooks::skipped).collect();
    let mut objects =
        patched.map_or_else(|| objects(&release, namespace), |patched| release.arrange(patched, namespace))?;
    // The chart may have moved since it was rendered.
    for object in objects.iter_mut().filter(|object| *object.release_origin() != origin) {
        let provenance = object.provenance_mut();
        if let Some(path) = below(&release.folder, &provenance.source.path) {
            provenance.source = Source::file(&join(folder, path));
        }
        provenance.origin = origin.clone();
    }
    Ok(Contents {
        objects,
        skipped,
        warnings: release.warnings.clone(),
        releases: vec![Released { id: subject.id.clone(), origin, release }],
        ..Contents::default()
    })
}

pub(super) fn objects(release: &Release, namespace: &str) -> Result<Vec<Object>, Diagnostic> {
    Parts::of(release).arrange(with_roles(release, namespace), namespace)
}

/// The revision's leftovers, each with its role.
pub(super) fn with_roles(release: &Release, namespace: &str) -> Vec<Object> {
    let is_rendered =
        |left: &Object| release.rendered.iter().any(|new| identity(new, namespace) == identity(left, namespace));
    let mut leftovers = release.leftovers.clone();
    for left in &mut leftovers {
        // While the chart has a hook, that is restored as its own phase made it. After that it is only left alone.
        left.provenance_mut().role = match hooks::is_hook(left) {
            true if !is_run(left) && is_rendered(left) => Role::LastingHook,
            false if !standalone::was_a_hook(left) => Role::Ordinary,
            _ => Role::Dormant,
        };
    }
    leftovers
}

/// What the order of a revision's objects depends on.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    pub revision: Revision,
    pub making: Making,
    pub runs_all_hooks: bool,
    pub rendered: &'a [Object],
}

impl<'a> Parts<'a> {
    pub fn of(release: &'a Release) -> Self {
        Self {
            revision: release.revision,
            making: release.making,
            runs_all_hooks: release.runs_all_hooks,
            rendered: &release.rendered,
        }
    }

    /// `leftovers` have their roles.
    pub fn arrange(self, leftovers: Vec<Object>, namespace: &str) -> Result<Vec<Object>, Diagnostic> {
        let mut arranged = Arranged::of(self, namespace)?;
        for left in leftovers {
            let role = *left.role();
            arranged.add_if_new(left, role, None);
        }
        for hook in self.rendered.iter().filter(|hook| Event::ALL.iter().any(|event| event.is_on(hook))) {
            arranged.add_if_new(hook.clone(), Role::Dormant, None);
        }
        Ok(arranged.objects)
    }
}

/// Helm removes no hook of an earlier revision. Nor does croft remove a Secret that a chart renders only while it is absent.
pub(super) fn leftovers(
    release: &Release,
    earlier: &[Arc<Release>],
    namespace: &str,
    is_looked_up: impl Fn(&Object) -> bool,
) -> Result<Vec<Object>, Diagnostic> {
    let mut arranged = Arranged::of(Parts::of(release), namespace)?;
    let (own, mut runs) = (arranged.objects.len(), 0);
    for kept in earlier.iter().rev() {
        for object in
            Arranged::of(Parts::of(kept), namespace)?.objects.into_iter().chain(kept.leftovers.iter().cloned())
        {
            let was_a_hook = hooks::is_hook(&object) || standalone::was_a_hook(&object);
            let stays = match object.role() {
                Role::TemporaryHook { .. } => false,
                _ if was_a_hook => !is_run(&object) || runs < MOST_LEFT_RUNS,
                _ => fields::is_secret(&object) && is_looked_up(&object),
            };
            let counts = is_run(&object);
            runs += usize::from(stays && arranged.add_if_new(object, Role::Dormant, None) && counts);
        }
    }
    Ok(arranged.objects.split_off(own))
}

pub(super) fn is_run(hook: &Object) -> bool {
    matches!((hook.group(), hook.kind()), ("batch", "Job") | ("", "Pod"))
}

struct Arranged<'a> {
    objects: Vec<Object>,
    positions: HashMap<Identity, usize>,
    namespace: &'a str,
}

impl<'a> Arranged<'a> {
    /// The ordinary objects, and the hooks that this revision runs.
    fn of(release: Parts<'_>, namespace: &'a str) -> Result<Self, Diagnostic> {
        let objects: Vec<_> = release.rendered.iter().filter(|object| !hooks::is_hook(object)).cloned().collect();
        let positions = objects
            .iter()
            .enumerate()
            .map(|(at, object)| (identity(object, namespace).map(str::to_owned), at))
            .collect();
        let mut arranged = Self { objects, positions, namespace };
        let events = match release.revision.operation {
            Operation::Install => [Event::PreInstall, Event::PostInstall],
            Operation::Upgrade => [Event::PreUpgrade, Event::PostUpgrade],
        };
        for (phase, event) in
            [HookPhase::Pre, HookPhase::Post].into_iter().zip(events).filter(|_| release.making == Making::Change)
        {
            let of_phase = match phase {
                HookPhase::Pre => [Event::PreInstall, Event::PreUpgrade],
                HookPhase::Post => [Event::PostInstall, Event::PostUpgrade],
            };
            let is_due =
                |hook: &&Object| of_phase.iter().any(|it| (*it == event || release.runs_all_hooks) && it.is_on(hook));
            let mut due: Vec<_> = release.rendered.iter().filter(is_due).collect();
            due.sort_by_key(|hook| (hooks::weight(hook), hook.name()));
            // Helm waits only for Jobs and Pods, so all else shares a step with the next of those.
            let mut step = HookStep { phase, number: 0 };
            if phase == HookPhase::Pre && !due.is_empty() {
                let definitions = arranged.objects.iter_mut().filter(|object| *object.role() == Role::Definition);
                definitions.for_each(|definition| definition.provenance_mut().step = Some(step));
            }
            for hook in due {
                if is_run(hook) {
                    arranged.add_run(hook, step, release.revision.number)?;
                    step.number += 1;
                } else {
                    arranged.add_support(hook, step);
                }
            }
        }
        Ok(arranged)
    }

    fn position(&self, object: &Object) -> Option<usize> {
        self.positions.get(&identity(object, self.namespace).map(str::to_owned)).copied()
    }

    fn add_if_new(&mut self, mut object: Object, role: Role, step: Option<HookStep>) -> bool {
        let is_new = self.position(&object).is_none();
        if is_new {
            self.positions.insert(identity(&object, self.namespace).map(str::to_owned), self.objects.len());
            let provenance = object.provenance_mut();
            (provenance.role, provenance.step) = (role, step);
            self.objects.push(object);
        }
        is_new
    }

    /// Helm would delete the first of two runs with one name. Here the second gets a number.
    fn add_run(&mut self, hook: &Object, step: HookStep, revision: u32) -> Result<(), Diagnostic> {
        let role = Role::RunHook {
            goes_on_success: hooks::is_deleted_on_success(hook),
            goes_on_failure: hooks::is_deleted_on_failure(hook),
        };
        let mut value = hook.value();
        value["metadata"]["annotations"][REVISION] = revision.to_string().into();
        // The server does this for a Job with no label at all, which croft's own label would prevent.
        let pod_labels = value["spec"]["template"]["metadata"]["labels"].clone();
        if pod_labels.is_object() && value["metadata"]["labels"].as_object().is_none_or(|labels| labels.is_empty()) {
            value["metadata"]["labels"] = pod_labels;
        }
        for number in 2.. {
            if self.add_if_new(hook.with_value(value.clone())?, role, Some(step)) {
                break;
            }
            let suffix = format!("-{number}");
            let stem: String = hook.name().chars().take(LONGEST_NAME - suffix.len()).collect();
            value["metadata"]["name"] = (stem + &suffix).into();
        }
        Ok(())
    }

    fn add_support(&mut self, hook: &Object, step: HookStep) {
        // Helm never deletes a definition.
        let is_temporary = hooks::is_deleted_on_success(hook) && hook.kind() != "CustomResourceDefinition";
        let role = if is_temporary { Role::TemporaryHook { until: step.phase } } else { Role::LastingHook };
        let Some(position) = self.position(hook) else {
            self.add_if_new(hook.clone(), role, Some(step));
            return;
        };
        // It is an ordinary object too, or a hook of both phases. It comes with the first, and stays for the last.
        let known = self.objects[position].provenance_mut();
        known.step = known.step.or((step.phase == HookPhase::Pre).then_some(step));
        if matches!(known.role, Role::TemporaryHook { .. }) {
            known.role = role;
        }
    }
}
