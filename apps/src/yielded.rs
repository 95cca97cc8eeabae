//! What the root or one app yields, sorted by what each object is to the tools.

use std::fmt;

use croft_manifests::app::AppName;
use croft_manifests::{Contents, Diagnostic, DiagnosticKind, Object, kinds};

use crate::load::Load;
use crate::reader::Class;

/// What tells one object from another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Object, default_namespace: &str) -> Self {
        let (group, kind) = (object.group(), object.kind());
        let namespace = object.namespace().unwrap_or(default_namespace);
        Self::new(group, kind, if kinds::is_cluster_scoped(group, kind) { "" } else { namespace }, object.name())
    }

    /// Whether it is a ConfigMap's or a Secret's.
    pub fn is_data(&self) -> bool {
        is_data(&self.group, &self.kind)
    }
}

pub(crate) fn is_data(group: &str, kind: &str) -> bool {
    group.is_empty() && matches!(kind, "ConfigMap" | "Secret")
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} {}/{}", self.kind, self.namespace, self.name)
    }
}

pub(crate) fn name_of(instruction: &Object) -> AppName {
    AppName::new(instruction.kind(), instruction.namespace().unwrap_or_default(), instruction.name())
}

/// All but `contents.objects` have a namespace.
#[derive(Default)]
pub(crate) struct Yield {
    /// Its objects are those to apply.
    pub contents: Contents,
    pub instructions: Vec<Object>,
    pub sources: Vec<Object>,
    /// The sources that some of those would make, each with its maker.
    pub generated: Vec<(Key, Object)>,
    /// Each with its reason and its remedy.
    pub skipped: Vec<(Object, &'static str, &'static str)>,
}

impl Yield {
    /// `errors` loses those about an instruction or a source that is there twice: only the apps concerned fail for that.
    pub fn new(mut contents: Contents, errors: &mut Vec<Diagnostic>, load: &Load<'_>) -> Self {
        let (objects, mut sorted) = (std::mem::take(&mut contents.objects), Self::default());
        for object in objects {
            let class = load.classify(&object);
            if class == Class::Object {
                contents.objects.push(object);
                continue;
            }
            errors.retain(|error| !is_repeat_of(error, &object));
            let object = object.or_in_namespace(load.default_namespace());
            match class {
                Class::App => sorted.instructions.push(object),
                Class::Skipped { message, remedy } => sorted.skipped.push((object, message, remedy)),
                Class::Source | Class::Object => {
                    let made = load.reader(&object).into_iter().flat_map(|reader| reader.generated_sources(&object));
                    let namespace = object.namespace().unwrap_or_default();
                    let keys = made.map(|(group, kind, name)| Key::new(group, kind, namespace, &name));
                    sorted.generated.extend(keys.map(|key| (key, object.clone())));
                    sorted.sources.push(object);
                }
            }
        }
        Self { contents, ..sorted }
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        let skipped = self.skipped.iter().map(|(object, ..)| object);
        self.contents.objects.iter().chain(&self.instructions).chain(&self.sources).chain(skipped)
    }
}

pub(crate) fn is_repeat_of(error: &Diagnostic, object: &Object) -> bool {
    error.kind == DiagnosticKind::Duplicate
        && error.source == *object.source()
        && error.message.starts_with(&format!("{object} "))
}
