//! A revision whose objects go through Kustomize. Its hooks are put in order only afterwards, so that they can be patched.

use std::collections::HashMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::arrange::{self, Parts};
use super::{Release, identity};
use crate::diagnostic::Diagnostic;
use crate::object::{Object, Role};
use crate::render::helm::hooks::{self, Event};

impl Release {
    /// What Helm has rendered, and what earlier revisions have left, which must get the same names as it did then.
    pub(crate) fn to_patch(&self, namespace: &str, with_old_runs: bool) -> Vec<Object> {
        let mut objects = self.rendered.clone();
        let positions: HashMap<_, _> = self.rendered.iter().map(|it| identity(it, namespace)).zip(0..).collect();
        for left in arrange::with_roles(self, namespace) {
            // Kustomize takes no name twice. That hook does not run in this revision, so the one that was left counts.
            match positions.get(&identity(&left, namespace)).copied() {
                Some(position) => objects[position] = left,
                None if with_old_runs || !arrange::is_run(&left) => objects.push(left),
                None => {}
            }
        }
        objects
    }

    /// `patched` is what Kustomize has made of [`Self::to_patch`].
    pub(crate) fn arrange(&self, patched: Vec<Object>, namespace: &str) -> Result<Vec<Object>, Diagnostic> {
        let (leftovers, rendered): (Vec<_>, Vec<_>) = patched.into_iter().partition(is_left);
        Parts { rendered: &rendered, ..Parts::of(self) }.arrange(leftovers, namespace)
    }

    /// Whether the revision can stand for `patched`. A Job that a patch has changed would run again, and for the wrong
    /// event, so that takes a new revision. One that is new, and that nothing else holds yet, notes how its runs are.
    pub(crate) fn accept(release: &mut Arc<Self>, patched: &[Object]) -> bool {
        let is_run =
            |hook: &&Object| arrange::is_run(hook) && !is_left(hook) && Event::ALL.iter().any(|it| it.is_on(hook));
        let mut runs: Vec<_> = patched.iter().filter(is_run).map(Object::json).collect();
        runs.sort_unstable();
        let digest = Some(Sha256::digest(runs.concat()).into());
        Arc::get_mut(release).into_iter().for_each(|new| new.patched_runs = digest);
        // An inherited one has no hooks.
        release.patched_runs == digest || release.patched_runs.is_none() && !patched.iter().any(hooks::is_hook)
    }
}

fn is_left(object: &Object) -> bool {
    matches!(object.role(), Role::Dormant | Role::LastingHook)
}
