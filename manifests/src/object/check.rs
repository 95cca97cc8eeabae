//! What makes a document an object, and what is dropped from it.

use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::limits;
use crate::yaml::{Data, Node};

const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
/// Written by kubectl and by the Deployment controller.
const SERVER_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];
/// A Job's name is also a label value.
const JOB_NAME_BYTES: usize = 63;

pub(super) fn normalise(node: &mut Node<'_>, source: &Source) -> Result<(), Diagnostic> {
    if too_deep(node, limits::DEPTH) {
        return Err(Diagnostic::limit(
            source.clone(),
            format!("the object is nested more than {} deep", limits::DEPTH),
        ));
    }
    check_type(node, source)?;
    node.remove("status");
    let Some(metadata) = node.get_mut("metadata").filter(|metadata| metadata.fields().is_some()) else {
        return Err(invalid(source, None, "the object has no `metadata` map", "add `metadata` with a `name`"));
    };
    for key in SERVER_METADATA {
        metadata.remove(key);
    }
    if let Some(annotations) = metadata.get_mut("annotations") {
        let dropped = SERVER_ANNOTATIONS.iter().filter_map(|key| annotations.remove(key)).count();
        if dropped > 0 && annotations.fields().is_some_and(<[_]>::is_empty) {
            metadata.remove("annotations");
        }
    }
    for key in ["name", "namespace"] {
        if metadata.get(key).is_some_and(|node| node.is_null() || node.as_str() == Some("")) {
            metadata.remove(key);
        }
    }
    if metadata.get("name").is_none() {
        let name = hook_name(metadata).ok_or_else(|| nameless(metadata, source))?;
        metadata.remove("generateName");
        metadata.insert("name", Node::text(name));
    }
    ["name", "namespace"].into_iter().try_for_each(|key| check_name(metadata, key, source))?;
    ["labels", "annotations"].into_iter().try_for_each(|key| check_strings(metadata, key, source))
}

fn too_deep(node: &Node<'_>, levels_left: usize) -> bool {
    match &node.data {
        Data::List(items) => levels_left == 0 || items.iter().any(|item| too_deep(item, levels_left - 1)),
        Data::Map(fields) => levels_left == 0 || fields.iter().any(|(_, node)| too_deep(node, levels_left - 1)),
        _ => false,
    }
}

fn check_type(node: &Node<'_>, source: &Source) -> Result<(), Diagnostic> {
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-'))
    };
    for (key, parts, example) in [("apiVersion", 2, "apps/v1"), ("kind", 1, "Deployment")] {
        let field = node.get(key).filter(|field| !field.is_null());
        if !field.and_then(Node::as_str).is_some_and(|text| text.splitn(parts, '/').all(is_word)) {
            let message =
                if field.is_some() { format!("`{key}` is not valid") } else { format!("the document has no `{key}`") };
            let remedy = format!(
                "give it one like `{key}: {example}`; or, if the file holds no manifests, move it out of git.path"
            );
            return Err(invalid(source, field, &message, &remedy));
        }
    }
    Ok(())
}

/// Argo CD and Helm make a new object for each run of a hook. Here it is one object, named after its phase.
fn hook_name(metadata: &Node<'_>) -> Option<String> {
    let annotations = metadata.get("annotations")?;
    let phase = annotations.get("argocd.argoproj.io/hook").or(annotations.get("helm.sh/hook"))?.as_str()?;
    let prefix = metadata.get("generateName")?.as_str()?.trim_end_matches(['-', '.']);
    let phase: String = phase.chars().filter(char::is_ascii_alphanumeric).take(JOB_NAME_BYTES / 2).collect();
    let prefix: String = prefix.chars().take(JOB_NAME_BYTES - 1 - phase.len()).collect();
    (!prefix.is_empty() && !phase.is_empty()).then(|| format!("{prefix}-{}", phase.to_ascii_lowercase()))
}

fn nameless(metadata: &Node<'_>, source: &Source) -> Diagnostic {
    let generated = metadata.get("generateName");
    let message = match generated {
        Some(_) => "the object has only a `generateName`, so each sync would make another",
        None => "the object has no `metadata.name`",
    };
    invalid(source, generated, message, "give it a `metadata.name`")
}

/// A name becomes part of a URL's path. The server checks the rest.
fn check_name(metadata: &Node<'_>, key: &str, source: &Source) -> Result<(), Diagnostic> {
    let Some(node) = metadata.get(key) else { return Ok(()) };
    let Some(name) = node.as_str() else {
        return Err(invalid(source, Some(node), &format!("`metadata.{key}` is not a string"), "put it in quotes"));
    };
    if matches!(name, "." | "..") || name.contains(|c: char| matches!(c, '/' | '%') || c.is_control()) {
        let message = format!("`metadata.{key}` is `.` or `..`, or has a `/`, a `%` or a control character");
        return Err(invalid(source, Some(node), &message, "use lower-case letters, digits and `-`"));
    }
    Ok(())
}

fn check_strings(metadata: &Node<'_>, key: &str, source: &Source) -> Result<(), Diagnostic> {
    let Some(map) = metadata.get(key).filter(|map| !map.is_null()) else { return Ok(()) };
    let Some(fields) = map.fields() else {
        return Err(invalid(source, Some(map), &format!("`metadata.{key}` is not a map"), "write `key: value` lines"));
    };
    match fields.iter().find(|(_, node)| node.as_str().is_none() && !node.is_null()) {
        Some((_, node)) => {
            let message = format!("a value in `metadata.{key}` is not a string");
            Err(invalid(source, Some(node), &message, "put it in quotes"))
        }
        None => Ok(()),
    }
}

fn invalid(source: &Source, at: Option<&Node<'_>>, message: &str, remedy: &str) -> Diagnostic {
    let source = at.filter(|node| node.line > 0).map_or_else(|| source.clone(), |node| source.at(node.line));
    Diagnostic::new(source, DiagnosticKind::InvalidObject, message, remedy)
}
