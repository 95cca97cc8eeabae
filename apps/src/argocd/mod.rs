//! Argo CD's resources. Each field means what it means to Argo CD 3.

mod application;
mod differences;
mod glob;
mod jq;
mod kinds;
mod policy;
mod secrets;
mod set;
mod source;
mod template;
mod text;

use croft_manifests::Object;
use croft_manifests::app::AppPolicy;
pub(crate) use kinds::{APPLICATION, GROUP};
pub(crate) use secrets::CLUSTER;

use crate::reader::{Class, Context, Fields, Reader, Recipe, Refused};

pub struct ArgoCd;

impl Reader for ArgoCd {
    fn classify(&self, object: &Object) -> Class {
        kinds::classify(object)
    }

    fn generated_sources(&self, source: &Object) -> Vec<(&'static str, &'static str, String)> {
        Vec::from_iter(secrets::declared_by(source).map(|(kind, name)| (kinds::GROUP, kind, name)))
    }

    fn read<'a>(
        &self,
        instruction: &Fields,
        context: &dyn Context<'a>,
        policy: &mut AppPolicy,
    ) -> Result<Vec<Recipe<'a>>, Refused> {
        let spec = kinds::spec(instruction)?;
        let recipes = match instruction.object().kind() {
            kinds::APPLICATION_SET => set::read(&spec, context, policy).map(|recipe| vec![recipe]),
            _ => application::read(instruction, &spec, context, policy),
        };
        policy::follow_marks(instruction, policy);
        recipes
    }
}
