//! Flux's resources.

use croft_manifests::Object;
use croft_manifests::app::AppPolicy;

use crate::reader::{Class, Context, Fields, Reader, Recipe, Refused};

pub struct Flux;

impl Reader for Flux {
    fn classify(&self, _object: &Object) -> Class {
        Class::Object
    }

    fn read<'a>(
        &self,
        instruction: &Fields,
        _: &dyn Context<'a>,
        _: &mut AppPolicy,
    ) -> Result<Vec<Recipe<'a>>, Refused> {
        Err(instruction.refuse("kind", "is not supported", "remove it"))
    }
}
