//! Which other tool an object belongs to.

use serde_json::{Map, Value, json};

use super::Meta;
use crate::model::fields::Manager;
use crate::model::marks::{self, Instance};

/// How a tool marks what is its own. The first mark's value names the owner.
struct Tool {
    name: &'static str,
    marks: &'static [&'static str],
    precaution: &'static str,
}

/// What keeps each tool from deleting an object that croft takes. Helm goes by its own record, whatever the object says.
const FLUX: &str = "first annotate it in Flux's source with `kustomize.toolkit.fluxcd.io/prune: disabled` and let that sync, \
    or Flux deletes it when it is removed there";
const FLUX_HELM: &str = "first annotate it in the chart with `helm.sh/resource-policy: keep` and let that be released, \
    or Flux deletes it with the release";
const ARGO: &str = "first annotate it in Argo CD's source with `argocd.argoproj.io/sync-options: Prune=false,Delete=false` \
    and let that sync, or Argo CD deletes it when it is removed there";
const HELM: &str = "afterwards neither uninstall nor upgrade that release, as Helm would still delete it";
const CROFT: &str = "first annotate it in that croft's repository with `croft.sync/prune: \"false\"` and let that sync, \
    or that croft deletes it when it is removed there";
const APPLY_SET: &str = "only afterwards remove it from that set's files, or their next apply deletes it";

const HELM_MARKS: [&str; 2] = ["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];

const TOOLS: [Tool; 5] = [
    Tool {
        name: "the Flux v2 Kustomization",
        marks: &["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"],
        precaution: FLUX,
    },
    Tool {
        name: "the Flux v2 HelmRelease",
        marks: &["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"],
        precaution: FLUX_HELM,
    },
    Tool { name: "the Argo CD application", marks: &["argocd.argoproj.io/tracking-id"], precaution: ARGO },
    Tool { name: "the Argo CD application", marks: &["argocd.argoproj.io/instance"], precaution: ARGO },
    Tool { name: "the Helm release", marks: &HELM_MARKS, precaution: HELM },
];

/// Another tool's claim on an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    /// Such as `the Helm release shop`.
    pub name: String,
    /// What whoever takes the object must do, lest the owner delete it.
    pub precaution: &'static str,
    /// Whether it has put its own ApplySet label in the place of ours.
    pub has_the_label: bool,
    /// The name and the namespace of the Helm release, if that is the owner.
    pub helm_release: Option<(String, String)>,
}

impl Owner {
    /// `applied` is croft's own entry: a mark that git sets is no claim.
    pub(super) fn of(meta: &Meta, instance: &Instance, applied: Option<&Manager>) -> Option<Self> {
        if let Some(set) = meta.label(marks::PART_OF).filter(|set| *set != instance.id) {
            let is_croft = |entry: &&Manager| entry.name.starts_with("croft") && entry.mentions(marks::PART_OF);
            let (name, precaution) = match meta.managed_fields.iter().find(is_croft) {
                Some(entry) => {
                    (format!("another croft, {} (ApplySet {set})", entry.name.trim_start_matches("croft-")), CROFT)
                }
                None => (format!("the ApplySet {set}"), APPLY_SET),
            };
            return Some(Self { name, precaution, has_the_label: true, helm_release: None });
        }
        let by_mark = TOOLS.iter().find_map(|tool| {
            let mark = tool.marks.first()?;
            let value = meta.annotation(mark).or(meta.label(mark))?;
            let owner = value.split(':').next().unwrap_or(value);
            (!applied.is_some_and(|entry| entry.mentions(mark)))
                .then(|| (format!("{} {owner}", tool.name), tool.precaution))
        });
        // By default, Argo CD 2 tracks with a label that everyone else uses too.
        let by_manager = || {
            let application = meta.label("app.kubernetes.io/instance")?;
            let is_argo = meta.managed_fields.iter().any(|entry| entry.name.starts_with("argocd-"));
            is_argo.then(|| (format!("the Argo CD application {application}"), ARGO))
        };
        let (name, precaution) = by_mark.or_else(by_manager)?;
        let [release, namespace] = HELM_MARKS.map(|mark| meta.annotation(mark).map(str::to_owned));
        Some(Self {
            name,
            precaution,
            has_the_label: false,
            helm_release: release.zip(namespace).filter(|_| precaution == HELM),
        })
    }

    /// A merge patch for `labels` or `annotations` that removes every tool's claim.
    pub fn erasure() -> Value {
        let marks = TOOLS.iter().flat_map(|tool| tool.marks);
        Value::Object(marks.map(|mark| (mark.to_string(), json!(null))).collect::<Map<_, _>>())
    }
}
