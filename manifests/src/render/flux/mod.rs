//! The generators of a Flux v1 `.flux.yaml`.

mod config;
mod gaps;
mod merge;
mod patch_file;
mod shell;
mod update;

pub(crate) use config::FluxConfig;
pub use update::{FluxImageUpdate, update_flux_images};

use self::config::{Generators, Updates};
use self::patch_file::PatchFile;
use self::shell::Shell;
use super::{Context, compare, output};
use crate::diagnostic::{Diagnostic, Source};
use crate::file::Dialect;
use crate::gap::Gap;
use crate::loader::Contents;
use crate::object::{Object, Origin};
use crate::tree::{Entry, below};

/// A `.flux.yaml` with generators, applied to one synced folder.
pub(crate) struct Generation {
    file: Source,
    working_folder: String,
    generators: Generators,
}

impl Generation {
    pub fn new(file: &Entry, working_folder: &Entry, generators: Generators) -> Self {
        Generation { file: Source::file(&file.path), working_folder: working_folder.path.clone(), generators }
    }

    pub fn origin(&self) -> Origin {
        Origin::FluxConfig { file: self.file.path.clone(), working_folder: self.working_folder.as_str().into() }
    }

    /// What a command reads cannot be traced. Only the submodules in and around the synced folder are fetched.
    pub fn reads(&self, submodule: &Entry) -> bool {
        below(&self.working_folder, &submodule.path).or(below(&submodule.path, &self.working_folder)).is_some()
    }

    pub fn run(&self, context: &Context<'_>) -> Result<Contents, Vec<Diagnostic>> {
        let shell = Shell::new(context, self)?;
        let mut loaded = Contents::default();
        for generator in &self.generators.commands {
            let stdout = shell.run(generator, "the generator", None)?;
            let part = output::read(&stdout, Dialect::FluxV1, &|_, _| self.file.at(generator.line))?;
            if part.objects.is_empty() {
                loaded.gaps.push(Gap::new(self.file.at(generator.line), "has a generator that gives no object"));
            }
            loaded.gaps.extend(part.gaps);
            loaded.objects.extend(part.objects);
            loaded.warnings.extend(part.warnings);
        }
        // More likely a pattern that matched nothing than a wish to delete everything.
        if loaded.objects.is_empty() && !self.generators.commands.is_empty() {
            let remedy = "have them print manifests, or write `generators: []` if there are to be none";
            return Err(Diagnostic::render(self.file.clone(), "the generators gave no object", remedy).into());
        }
        loaded.gaps.extend(gaps::find(self, &shell.inputs, context.repo)?);
        if let Updates::PatchFile(path) = &self.generators.updates {
            PatchFile::read(context.repo, self, path)?.apply(&mut loaded.objects)?;
        }
        // What a command decrypts cannot be traced, so every Secret is taken to hold some of it.
        if shell.has_encrypted_files {
            loaded.objects.iter_mut().filter(|object| object.kind() == "Secret").for_each(mark_data_secret);
        }
        Ok(loaded)
    }
}

fn mark_data_secret(secret: &mut Object) {
    let mut paths = compare::differences(&secret.value(), None);
    paths.retain(|path| path.starts_with("/data/") || path.starts_with("/stringData/"));
    secret.provenance_mut().secret_paths = Some(paths.into());
}
