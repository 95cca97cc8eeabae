//! One Kubernetes object, and where it came from.

mod app;
mod check;
mod mask;
mod role;

use std::fmt;
use std::sync::Arc;

pub use mask::masked;
pub use role::{HookPhase, HookStep, Role};
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Source};
use crate::yaml::Node;

/// How an object was made. Paths are from the tree's root.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// It is written out in the file that [`Object::source`] names.
    File,
    /// By `kustomize build` of this folder.
    Kustomization { folder: Arc<str> },
    /// By `helm template` of this folder. For a kustomization's chart, `folder` is only a name.
    Chart { folder: Arc<str> },
    /// By the generators of this `.flux.yaml`, run in this folder.
    FluxConfig { file: Arc<str>, working_folder: Arc<str> },
}

/// An object as kubectl would send it, less what a server fills in. Cheap to clone.
///
/// ```
/// use croft_manifests::{Object, Source};
///
/// let value = serde_json::json!({"kind": "Service", "apiVersion": "v1", "metadata": {"name": "web", "uid": "1"}});
/// let object = Object::from_value(value, Source::file("web.yaml"))?;
/// assert_eq!(object.json(), r#"{"apiVersion":"v1","kind":"Service","metadata":{"name":"web"}}"#);
/// # Ok::<(), croft_manifests::Diagnostic>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Object(Arc<Inner>);

#[derive(Clone, PartialEq)]
struct Inner {
    json: Box<str>,
    api_version: Box<str>,
    kind: Box<str>,
    name: Box<str>,
    namespace: Option<Box<str>>,
    annotations: Box<[(Box<str>, Box<str>)]>,
    provenance: Provenance,
}

/// What is known about an object besides its content.
#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Provenance {
    pub source: Source,
    pub app: Option<crate::app::AppName>,
    pub origin: Origin,
    /// The chart that made it for a kustomization.
    pub chart: Option<Origin>,
    pub volatile_paths: Box<[String]>,
    /// JSON pointers of what was decrypted. Absent if nothing was.
    pub secret_paths: Option<Box<[String]>>,
    pub role: Role,
    pub step: Option<HookStep>,
    pub has_lost_values: bool,
    pub generated_paths: Box<[String]>,
    /// The keys of a Secret's `data` that its chart wrote in `stringData`.
    pub string_keys: Box<[String]>,
}

impl Object {
    /// Checks that `value` is one object, and drops what a server fills in.
    pub fn from_value(value: Value, source: Source) -> Result<Object, Diagnostic> {
        Object::from_node(Node::from_value(&value), source)
    }

    pub(crate) fn from_node(mut node: Node<'_>, source: Source) -> Result<Object, Diagnostic> {
        check::normalise(&mut node, &source)?;
        let text = |node: Option<&Node>| node.and_then(Node::as_str).map(Box::from);
        let metadata = |key| node.get("metadata").and_then(|metadata| metadata.get(key));
        let annotations = metadata("annotations").and_then(Node::fields).unwrap_or_default();
        Ok(Object(Arc::new(Inner {
            json: serde_json::to_string(&node).expect("a node has only string keys").into(),
            api_version: text(node.get("apiVersion")).unwrap_or_default(),
            kind: text(node.get("kind")).unwrap_or_default(),
            name: text(metadata("name")).unwrap_or_default(),
            namespace: text(metadata("namespace")),
            annotations: annotations
                .iter()
                .filter_map(|(key, node)| Some((key.as_ref().into(), text(Some(node))?)))
                .collect(),
            provenance: Provenance {
                source,
                app: None,
                origin: Origin::File,
                chart: None,
                volatile_paths: Box::default(),
                secret_paths: None,
                role: Role::Ordinary,
                step: None,
                has_lost_values: false,
                generated_paths: Box::default(),
                string_keys: Box::default(),
            },
        })))
    }

    /// The same provenance with other content.
    pub(crate) fn with_value(&self, value: Value) -> Result<Object, Diagnostic> {
        let mut object = Object::from_value(value, self.source().clone())?;
        *object.provenance_mut() = self.0.provenance.clone();
        Ok(object)
    }

    pub(crate) fn provenance(&self) -> &Provenance {
        &self.0.provenance
    }

    pub(crate) fn provenance_mut(&mut self) -> &mut Provenance {
        &mut Arc::make_mut(&mut self.0).provenance
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.0.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Such as `Deployment`.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    /// Never empty, `.` or `..`, and without `/` or `%`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// As written; never empty.
    pub fn namespace(&self) -> Option<&str> {
        self.0.namespace.as_deref()
    }

    /// One of the object's own annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The object's own annotations, sorted by key.
    pub fn annotations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.annotations.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Compact JSON with sorted keys: equal objects have equal text.
    pub fn json(&self) -> &str {
        &self.0.json
    }

    /// [`Self::json`], parsed anew on each call.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.0.json).expect("the text was written as JSON, and its depth was checked")
    }

    /// Where it is written, or the best guess for a rendered object.
    pub fn source(&self) -> &Source {
        &self.0.provenance.source
    }

    /// How it was made.
    pub fn origin(&self) -> &Origin {
        &self.0.provenance.origin
    }

    /// As [`Self::origin`], but for an object that a chart made and Kustomize then built, the origin of that release.
    pub fn release_origin(&self) -> &Origin {
        self.0.provenance.chart.as_ref().unwrap_or(self.origin())
    }

    /// Whether Helm rendered it.
    pub fn from_chart(&self) -> bool {
        matches!(self.release_origin(), Origin::Chart { .. })
    }

    /// JSON pointers whose values differ between two renders of a chart. [`Self::json`] holds one render's.
    pub fn volatile_paths(&self) -> &[String] {
        &self.0.provenance.volatile_paths
    }

    /// Whether the values at [`Self::volatile_paths`] are not those that were deployed, so that it must not be created.
    pub fn has_lost_values(&self) -> bool {
        self.0.provenance.has_lost_values
    }

    /// JSON pointers of a Secret's values that its chart has generated or read back. Git does not set those.
    pub fn generated_paths(&self) -> &[String] {
        &self.0.provenance.generated_paths
    }

    /// What it is to its chart's release.
    pub fn role(&self) -> &Role {
        &self.0.provenance.role
    }

    /// When it is applied, if that is with its release's hooks.
    pub fn hook_step(&self) -> Option<HookStep> {
        self.0.provenance.step
    }

    /// Whether it holds something that SOPS decrypted, or that a chart generated or read from a Secret.
    pub fn sensitive(&self) -> bool {
        self.0.provenance.secret_paths.is_some()
    }

    /// JSON pointers of those values.
    pub fn secret_paths(&self) -> &[String] {
        self.0.provenance.secret_paths.as_deref().unwrap_or_default()
    }
}

/// `Kind/name`, after the namespace if one is written.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = self.namespace() {
            write!(f, "{namespace}/")?;
        }
        write!(f, "{}/{}", self.kind(), self.name())
    }
}

/// Shows no content, which may be secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.source())
    }
}
