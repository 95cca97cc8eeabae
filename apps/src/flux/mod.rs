//! Flux's resources. Each field means what it means to Flux's controllers.

mod glob;
mod kinds;
mod kustomization;
mod metadata;
mod patches;
mod policy;
mod references;
mod release;
mod source;
mod substitute;

use croft_manifests::Object;
use croft_manifests::app::AppPolicy;

use crate::reader::{Class, Context, Fields, Reader, Recipe, Refused};

pub struct Flux;

impl Reader for Flux {
    fn classify(&self, object: &Object) -> Class {
        kinds::classify(object)
    }

    fn generated_sources(&self, object: &Object) -> Vec<(&'static str, &'static str, String)> {
        source::artifact_names(object)
            .into_iter()
            .map(|name| (kinds::SOURCES, kinds::EXTERNAL_ARTIFACT, name))
            .collect()
    }

    fn read<'a>(
        &self,
        instruction: &Fields,
        context: &dyn Context<'a>,
        policy: &mut AppPolicy,
    ) -> Result<Vec<Recipe<'a>>, Refused> {
        let spec = kinds::spec(instruction)?;
        policy::read_shared(&spec, context.app(), policy);
        let read = if instruction.object().kind() == kinds::HELM_RELEASE { release::read } else { kustomization::read };
        let recipe = read(&spec, context, policy);
        policy::follow_marks(instruction, policy);
        Ok(vec![recipe?])
    }
}
