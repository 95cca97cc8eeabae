//! The apps of a commit and all that they may refer to, as far as they have been built.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use croft_manifests::app::AppName;
use croft_manifests::{Diagnostic, DiagnosticKind, Object};

use crate::outcome::Outcome;
use crate::yielded::{Key, Yield, is_data, name_of};
use crate::{argocd, limits};

/// One instruction, and where it stands among the others.
pub(crate) struct Node {
    pub instruction: Object,
    pub parent: Option<AppName>,
    depth: usize,
    /// Why its place makes it unknown, whatever it says.
    pub errors: Vec<Diagnostic>,
}

/// An object that instructions may refer to.
#[derive(Clone)]
pub(crate) struct Definition {
    pub object: Object,
    /// Absent for the root.
    pub app: Option<AppName>,
    /// A source of the same name that says something else.
    pub rival: Option<Object>,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub nodes: BTreeMap<AppName, Node>,
    /// Parents first.
    pub order: Vec<AppName>,
    pub definitions: HashMap<Key, Definition>,
    /// The root's objects that a bootstrap renders in its own way.
    superseded: Superseded,
}

#[derive(Default)]
struct Superseded {
    keys: HashSet<Key>,
    places: HashSet<(croft_manifests::Source, String)>,
}

pub(crate) type Outcomes = BTreeMap<AppName, Outcome>;

impl Catalog {
    pub fn new(root: &Yield, outcomes: &Outcomes, namespace: &str) -> Self {
        let mut catalog = Self::default();
        let mut parts = vec![root];
        for instruction in &root.instructions {
            let outcome = outcomes.get(&name_of(instruction)).filter(|outcome| outcome.is_of(instruction));
            if let Some(outcome) = outcome.filter(|outcome| outcome.is_bootstrap) {
                catalog.add_instruction(instruction, None);
                for object in outcome.yielded.iter().flat_map(Yield::all) {
                    catalog.superseded.keys.insert(Key::of(object, namespace));
                    catalog.superseded.places.insert((object.source().clone(), object.kind().to_owned()));
                }
                parts.extend(&outcome.yielded);
            }
        }
        let bootstraps = catalog.order.clone();
        let mut pending: VecDeque<_> = parts.into_iter().map(|part| (None, part)).collect();
        while let Some((app, part)) = pending.pop_front() {
            let is_original = std::ptr::eq(part, root);
            let data = part.contents.objects.iter().filter(|object| is_data(object.group(), object.kind()));
            let written = data.chain(&part.sources).map(|object| (Key::of(object, namespace), object));
            for (key, object) in written.chain(part.generated.iter().map(|(key, maker)| (key.clone(), maker))) {
                if !is_original || !catalog.supersedes(object, namespace) {
                    catalog.define(key, object, app.as_ref());
                }
            }
            for instruction in &part.instructions {
                let name = name_of(instruction);
                let is_replaced = is_original && catalog.supersedes(instruction, namespace);
                if is_replaced || bootstraps.contains(&name) || !catalog.add_instruction(instruction, app.as_ref()) {
                    continue;
                }
                let outcome = outcomes.get(&name).filter(|outcome| outcome.is_of(instruction));
                let yielded = outcome.and_then(|outcome| outcome.yielded.as_ref());
                pending
                    .extend(yielded.filter(|_| catalog.nodes[&name].errors.is_empty()).map(|part| (Some(name), part)));
            }
        }
        catalog
    }

    /// For an object of the root.
    pub fn supersedes(&self, object: &Object, namespace: &str) -> bool {
        let Superseded { keys, places } = &self.superseded;
        !keys.is_empty()
            && (keys.contains(&Key::of(object, namespace))
                || places.contains(&(object.source().clone(), object.kind().to_owned())))
    }

    /// The app itself, its parent, and so on.
    pub fn lineage<'a>(&'a self, app: &'a AppName) -> impl Iterator<Item = &'a AppName> {
        std::iter::successors(Some(app), |app| self.nodes.get(*app)?.parent.as_ref())
    }

    /// See [`App::above`](croft_manifests::app::App::above).
    pub fn above<'a>(&'a self, app: &'a AppName, bootstraps: impl Iterator<Item = &'a AppName>) -> Vec<AppName> {
        self.lineage(app).skip(1).chain(bootstraps).cloned().collect()
    }

    fn define(&mut self, key: Key, object: &Object, app: Option<&AppName>) {
        let is_source = !key.is_data();
        let first = || Definition { object: object.clone(), app: app.cloned(), rival: None };
        let known = self.definitions.entry(key).or_insert_with(first);
        if is_source && !say_the_same(&known.object, object) {
            known.rival = Some(object.clone());
        }
    }

    /// Says whether it is the first of its name.
    fn add_instruction(&mut self, instruction: &Object, parent: Option<&AppName>) -> bool {
        let name = name_of(instruction);
        let refuse =
            |kind, message: String, remedy| Diagnostic::new(instruction.source().clone(), kind, message, remedy);
        let Some(first) = self.nodes.get(&name) else {
            let depth = parent.and_then(|parent| self.nodes.get(parent)).map_or(0, |parent| parent.depth) + 1;
            let errors = Vec::from_iter((depth > limits::DEPTH).then(|| {
                let message = format!("apps are nested more than {} deep", limits::DEPTH);
                refuse(DiagnosticKind::Limit, message, "move it nearer to the root")
            }));
            self.order.push(name.clone());
            self.nodes.insert(name, Node { instruction: instruction.clone(), parent: parent.cloned(), depth, errors });
            return true;
        };
        // An Argo CD that manages itself has an Application with the instructions that lead to it.
        let is_usual = instruction.group() == argocd::GROUP && say_the_same(&first.instruction, instruction);
        let closes_a_circle = |parent: &&AppName| !is_usual && self.lineage(parent).skip(1).any(|above| *above == name);
        let (failing, error) = match parent.filter(closes_a_circle) {
            Some(parent) => {
                let message = format!("{parent} yields {name}, which yields it in turn");
                (parent, refuse(DiagnosticKind::Duplicate, message, "take one of them out of the other's path"))
            }
            None if say_the_same(&first.instruction, instruction) => return false,
            None => {
                let message = format!("{name} is also defined at {}, with another `spec`", first.instruction.source());
                (&name, refuse(DiagnosticKind::Duplicate, message, "remove or rename one of them"))
            }
        };
        self.nodes.get_mut(failing).into_iter().for_each(|node| node.errors.push(error.clone()));
        false
    }
}

fn say_the_same(a: &Object, b: &Object) -> bool {
    a.json() == b.json() || a.value()["spec"] == b.value()["spec"]
}
