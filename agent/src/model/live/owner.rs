//! Which other tool an object belongs to.

use serde_json::{Map, Value, json};

use super::Meta;
use crate::model::fields::Manager;
use crate::model::marks::{self, Instance};

/// How a tool marks what is its own. The first mark's value names the owner.
struct Tool {
    name: &'static str,
    marks: &'static [&'static str],
}

const TOOLS: [Tool; 5] = [
    Tool {
        name: "the Flux v2 Kustomization",
        marks: &["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"],
    },
    Tool {
        name: "the Flux v2 HelmRelease",
        marks: &["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"],
    },
    Tool { name: "the Argo CD application", marks: &["argocd.argoproj.io/tracking-id"] },
    Tool { name: "the Argo CD application", marks: &["argocd.argoproj.io/instance"] },
    Tool { name: "the Helm release", marks: &["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"] },
];

/// Another tool's claim on an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    /// Such as `the Helm release shop`.
    pub name: String,
    /// Whether it has put its own ApplySet label in the place of ours.
    pub has_the_label: bool,
}

impl Owner {
    /// `applied` is croft's own entry: a mark that git sets is no claim.
    pub(super) fn of(meta: &Meta, instance: &Instance, applied: Option<&Manager>) -> Option<Self> {
        if let Some(set) = meta.label(marks::PART_OF).filter(|set| *set != instance.id) {
            let is_croft = |entry: &&Manager| entry.name.starts_with("croft") && entry.mentions(marks::PART_OF);
            let name = match meta.managed_fields.iter().find(is_croft) {
                Some(entry) => format!("another croft, {} (ApplySet {set})", entry.name.trim_start_matches("croft-")),
                None => format!("the ApplySet {set}"),
            };
            return Some(Self { name, has_the_label: true });
        }
        let by_mark = TOOLS.iter().find_map(|tool| {
            let mark = tool.marks.first()?;
            let value = meta.annotation(mark).or(meta.label(mark))?;
            let owner = value.split(':').next().unwrap_or(value);
            (!applied.is_some_and(|entry| entry.mentions(mark))).then(|| format!("{} {owner}", tool.name))
        });
        // By default, Argo CD 2 tracks with a label that everyone else uses too.
        let by_manager = || {
            let application = meta.label("app.kubernetes.io/instance")?;
            let is_argo = meta.managed_fields.iter().any(|entry| entry.name.starts_with("argocd-"));
            is_argo.then(|| format!("the Argo CD application {application}"))
        };
        by_mark.or_else(by_manager).map(|name| Self { name, has_the_label: false })
    }

    /// A merge patch for `labels` or `annotations` that removes every tool's claim.
    pub fn erasure() -> Value {
        let marks = TOOLS.iter().flat_map(|tool| tool.marks);
        Value::Object(marks.map(|mark| (mark.to_string(), json!(null))).collect::<Map<_, _>>())
    }
}
