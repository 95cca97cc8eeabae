//! Flux's sources, as far as an instruction refers to them.

mod access;
mod composed;
mod generator;
mod git;
mod ignore;
mod registry;
mod visible;

use croft_manifests::app::AppPolicy;
pub(super) use generator::artifact_names;
pub(super) use registry::{artifact_request, chart_request};

use super::kinds::{self, EXTERNAL_ARTIFACT, SOURCES};
use crate::reader::{Context, Fields, Files, Refused};

/// A `sourceRef` or a `chartRef`.
pub(super) struct Reference {
    pub kind: String,
    pub namespace: String,
    name: String,
    at: Fields,
}

impl Reference {
    pub fn read(at: &Fields, own_namespace: &str, kinds: &[&str]) -> Result<Reference, Refused> {
        at.pass(&["apiVersion"]);
        let (kind, name) = (at.required("kind")?.to_owned(), at.required("name")?.to_owned());
        if !kinds.contains(&kind.as_str()) {
            let message = format!("is {}, which is not supported here", at.shown("kind"));
            return Err(at.refuse("kind", &message, &format!("use {}", kinds.join(" or "))));
        }
        Ok(Reference {
            kind,
            name,
            namespace: at.text("namespace").unwrap_or(own_namespace).to_owned(),
            at: at.clone(),
        })
    }

    /// The source's `spec`, with the fields that all sources have already read.
    fn find(&self, context: &dyn Context<'_>, policy: &mut AppPolicy) -> Result<Option<Fields>, Refused> {
        let Some(source) = context.find(&self.at, SOURCES, &self.kind, &self.namespace, &self.name)? else {
            return Ok(None);
        };
        let spec = kinds::spec(&source)?;
        spec.accept(&["interval", "timeout", "accessFrom"]);
        // Flux keeps no copy of a registry's charts, so there is nothing to suspend.
        if spec.flag("suspend") == Some(true) && spec.peek("type").is_none_or(|kind| kind != "oci") {
            spec.warn("suspend", "suspends the apps that use this source", "remove it to let them go on");
            policy.is_suspended = true;
        }
        Ok(Some(spec))
    }

    pub fn required(&self, context: &dyn Context<'_>, policy: &mut AppPolicy) -> Result<Fields, Refused> {
        self.find(context, policy)?.ok_or_else(|| {
            let message =
                format!("names {}/{}/{}, which is not in git", self.namespace, self.kind, self.at.shown("name"));
            self.at.refuse("", &message, "add it to the repository, or correct the name or the namespace")
        })
    }
}

/// The files of the source that `at` names, without those that Flux leaves out.
pub(super) fn files<'a>(
    at: &Fields,
    namespace: &str,
    context: &dyn Context<'a>,
    policy: &mut AppPolicy,
) -> Result<Files<'a>, Refused> {
    let reference = Reference::read(at, namespace, &["GitRepository", "OCIRepository", EXTERNAL_ARTIFACT])?;
    if reference.kind == EXTERNAL_ARTIFACT {
        return generator::files(&reference, context, policy);
    }
    repository_files(&reference, context, policy)
}

fn repository_files<'a>(
    reference: &Reference,
    context: &dyn Context<'a>,
    policy: &mut AppPolicy,
) -> Result<Files<'a>, Refused> {
    if reference.kind == "OCIRepository" {
        let spec = reference.required(context, policy)?;
        let files = context.artifact(&spec.at("url"), &artifact_request(&spec, &reference.namespace, context)?)?;
        let is_copied = spec.map("layerSelector").peek("operation").is_some_and(|operation| operation == "copy");
        let ignore = spec.text("ignore");
        return Ok(if is_copied { files } else { visible::part(files, ignore) });
    }
    Ok(match reference.find(context, policy)? {
        Some(spec) => visible::part(git::files(&spec, &reference.namespace, context)?, spec.text("ignore")),
        // An installer makes the one for the repository itself, and does not commit it.
        None => visible::part(context.this_commit(), None),
    })
}
