//! What readers have found, as diagnostics with a file, a line and a field.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use croft_manifests::{Diagnostic, DiagnosticKind, Object, Source, Tree, TreeReader};
use croft_syntax::pointer;
use croft_syntax::yaml::{self, Data, Item, Node};

use crate::reader::Finding;

pub(crate) fn finding(finding: &Finding, tree: &dyn Tree) -> Diagnostic {
    let Finding { object, pointer, message, remedy, .. } = finding;
    let subject = match field(pointer) {
        field if field.is_empty() => object.to_string(),
        field => format!("`{field}` of {object}"),
    };
    Diagnostic::new(place(finding, tree), DiagnosticKind::InvalidObject, format!("{subject} {message}"), remedy)
}

/// One note for all the fields that have no effect.
pub(crate) fn accepted(findings: &[Finding], tree: &dyn Tree) -> Option<Diagnostic> {
    let name =
        |finding: &Finding| if finding.message.is_empty() { field(&finding.pointer) } else { finding.message.clone() };
    let fields: BTreeSet<_> = findings.iter().map(|finding| format!("`{}`", name(finding))).collect();
    let message = format!("these fields are accepted and have no effect: {}", Vec::from_iter(fields).join(", "));
    let remedy = "croft watches for drift and retries by itself; `git.pollInterval` and `remotesInterval` say how often it fetches";
    Some(Diagnostic::new(place(findings.first()?, tree), DiagnosticKind::InvalidObject, message, remedy))
}

/// One note for each reason.
pub(crate) fn skipped(objects: &[(Object, &'static str, &'static str)]) -> impl Iterator<Item = Diagnostic> {
    let mut reasons = BTreeMap::new();
    for (object, message, remedy) in objects {
        reasons.entry((*message, *remedy)).or_insert((object, BTreeSet::new())).1.insert(object.to_string());
    }
    reasons.into_iter().map(|((message, remedy), (first, all))| {
        let more = if all.len() > 1 { format!(" and {} more", all.len() - 1) } else { String::new() };
        Diagnostic::new(
            first.source().clone(),
            DiagnosticKind::InvalidObject,
            format!("{message}: {first}{more}"),
            remedy,
        )
    })
}

/// Such as `spec.sources[1].plugin`.
fn field(pointer: &str) -> String {
    let step = |step: String| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
    pointer::steps(pointer).map(step).collect::<String>().trim_start_matches('.').to_owned()
}

/// A field that a patch or a template has added is put at the nearest one that the file has.
fn place(finding: &Finding, tree: &dyn Tree) -> Source {
    let source = finding.object.source();
    let text = TreeReader::new(tree).text(&source.path).ok().flatten().unwrap_or_default();
    let mut line = None;
    yaml::read(&text, &mut |item| match item {
        Item::Document(node) if Some(node.line) == source.line => {
            // An Application that an ApplicationSet makes has its fields from the template.
            let is_generated = node.get("kind").and_then(Node::as_str) == Some("ApplicationSet")
                && finding.object.kind() == "Application";
            let template = if is_generated { "/spec/template" } else { "" };
            line = line_of(&node, &format!("{template}{}", finding.pointer), &text);
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    Source { path: source.path.clone(), line: line.or(source.line) }
}

fn line_of(mut node: &Node<'_>, pointer: &str, text: &str) -> Option<u32> {
    let (lines, mut line) = (Vec::from_iter(text.lines()), None);
    for step in pointer::steps(pointer) {
        let next = match &node.data {
            Data::List(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
            _ => node.get(&step),
        };
        let Some(next) = next else { break };
        // A map or a list begins below its key.
        let has_key = |number: &u32| {
            let text =
                lines.get(*number as usize - 1).map_or("", |text| text.trim_start_matches([' ', '-', '"', '\'']));
            text.strip_prefix(&step).is_some_and(|rest| rest.trim_start_matches(['"', '\'']).starts_with(':'))
        };
        line = (node.line.max(1)..=next.line).rev().find(has_key).or(Some(next.line).filter(|line| *line > 0));
        node = next;
    }
    line
}
