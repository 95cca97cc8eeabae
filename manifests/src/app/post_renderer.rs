//! A chart's post-renderers as one kustomization.

use serde_json::{Value, json};

use super::Twin;
use crate::diagnostic::Diagnostic;
use crate::render::{Chart, Kustomization};
use crate::tree::{MemoryTree, Repo, join};
use crate::walk::KUSTOMIZATION_NAMES;
use crate::yaml;

/// The folder that post-renderers are put in, one inside the next.
pub(super) const POST_RENDERERS: &str = "post-renderers:";
const RENDERED: &str = "rendered.yaml";

/// Each kustomization has the one before it as its only resource, and the first has the chart's objects.
pub(super) fn post_renderer(repo: &Repo<'_>, chart: Chart, steps: &[Twin<Value>]) -> Result<Kustomization, Diagnostic> {
    let (mut tree, mut files, mut folder) = (MemoryTree::default(), Vec::new(), POST_RENDERERS.to_owned());
    for (number, step) in steps.iter().enumerate().rev() {
        let resource = if number == 0 { RENDERED } else { "before" };
        let text = step.as_ref().map(|step| {
            let mut fields = step.as_object().cloned().unwrap_or_default();
            fields.insert("resources".to_owned(), json!([resource]));
            yaml::emit(&fields.into()).into_bytes()
        });
        let file = join(&folder, KUSTOMIZATION_NAMES[0]);
        tree.insert(&file, text.real().as_slice().into());
        files.push((file, text));
        folder = join(&folder, resource);
    }
    let own = Repo::new(&tree);
    let mut kustomization = Kustomization::read(&own, &own.get(POST_RENDERERS)?)?;
    for (file, text) in files {
        if text.is_secret() {
            kustomization.conceal(&file, text.harmless().clone());
        }
        repo.mount_file(file, text.real().as_slice().into());
    }
    kustomization.post_render(&folder, chart);
    Ok(kustomization)
}
