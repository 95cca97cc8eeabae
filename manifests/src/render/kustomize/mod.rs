//! `kustomize build`.

mod references;

use std::collections::BTreeSet;
use std::path::Path;

use super::copy::{Inputs, Role};
use super::program::Program;
use super::scratch::Scratch;
use super::{Context, output};
use crate::debris;
use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::file::{self, Dialect};
use crate::gap::{Gap, Reach};
use crate::loader::Contents;
use crate::object::{Object, Origin};
use crate::tree::{Entry, Repo, Tree};

/// Every file that `kustomize build` of a folder reads, with the folder's own kustomization file first.
pub fn kustomization_files(tree: &dyn Tree, folder: &str) -> Result<Vec<String>, Diagnostic> {
    let repo = Repo::new(tree);
    let kustomization = Kustomization::read(&repo, &repo.get(folder)?)?;
    let own = &*kustomization.file.path;
    let others = kustomization.inputs.files().map(|(path, ..)| path).filter(|path| *path != own);
    Ok(std::iter::once(own).chain(others).map(str::to_owned).collect())
}

/// A folder with a kustomization file, and all that it refers to.
pub(crate) struct Kustomization {
    folder: String,
    file: Source,
    is_component: bool,
    /// The kustomizations that it uses in any way, at any remove.
    refers_to: BTreeSet<String>,
    /// Those of them that it takes resources from.
    bases: BTreeSet<String>,
    /// The files that hold its resources.
    resources: Vec<String>,
    /// What its generators make.
    generated: Vec<Definition>,
    pub(super) inputs: Inputs,
}

/// Where an object starts out, before a kustomization renames it.
struct Definition {
    kind: String,
    name: String,
    source: Source,
}

impl Kustomization {
    pub fn read(repo: &Repo<'_>, folder: &Entry) -> Result<Kustomization, Diagnostic> {
        references::follow(repo, folder)
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }

    pub fn is_component(&self) -> bool {
        self.is_component
    }

    pub fn refers_to(&self) -> impl Iterator<Item = &str> {
        self.refers_to.iter().map(String::as_str)
    }

    pub fn bases(&self) -> impl Iterator<Item = &str> {
        self.bases.iter().map(String::as_str)
    }

    pub(super) fn build(&self, context: &Context<'_>) -> Result<Contents, Vec<Diagnostic>> {
        let (scratch, stand_ins) = self.inputs.copy(context, &self.file)?;
        let (written, gaps) = self.written(context.repo, &scratch);
        let build = || {
            let remedy = "run `kustomize build` on the folder to see the same";
            let mut kustomize = Program::tool(context, &scratch, "kustomize", self.file.clone(), remedy)?;
            kustomize.command.arg("build").arg(Path::new(".").join(&self.folder));
            output::read(&kustomize.run(context, &scratch)?, Dialect::Native, &|_, object| {
                object.and_then(|object| self.best_source(object, &written)).unwrap_or(&self.file).clone()
            })
        };
        let mut loaded = stand_ins.conceal(build(), &scratch, &build).map_err(|mut errors| {
            errors.extend(self.syntax_errors(context.repo));
            errors
        })?;
        // Kustomize renames objects, so the file that one came from is a guess, and any may have come from a gap.
        let whole_build = Reach::Render(Origin::Kustomization { folder: self.folder().into() });
        loaded.gaps.extend(gaps.into_iter().map(|gap| gap.reaching(whole_build.clone())));
        for file in self.settings_files() {
            loaded.gaps.extend(debris::gap(context.repo, file, whole_build.clone())?);
        }
        Ok(loaded)
    }

    /// The patches and the settings of generators and transformers, which can make or name objects too.
    fn settings_files(&self) -> impl Iterator<Item = &Entry> {
        let resources: BTreeSet<_> = self.resources.iter().map(String::as_str).collect();
        let files = self.inputs.files().filter(move |(path, _, role)| *role == Role::Yaml && !resources.contains(path));
        files.map(|(_, file, _)| file)
    }

    /// The objects in the resource files, sorted by kind and name; and the gaps there, which Kustomize passes over.
    fn written(&self, repo: &Repo<'_>, scratch: &Scratch) -> (Vec<Definition>, Vec<Gap>) {
        let (mut written, mut all_gaps) = (Vec::new(), Vec::new());
        for path in &self.resources {
            // The copy is read because it is decrypted. Only then do its lines differ from the file's.
            let copied = std::fs::read(scratch.files().join(path)).unwrap_or_default();
            let same = repo.get(path).and_then(|file| repo.size(&file)).is_ok_and(|size| size == copied.len() as u64);
            let Contents { objects, gaps, .. } = file::parse(&copied, &Source::file(path), Dialect::Native).loaded;
            all_gaps.extend(gaps);
            written.extend(objects.iter().map(|object| Definition {
                kind: object.kind().to_owned(),
                name: object.name().to_owned(),
                source: if same { object.source().clone() } else { Source::file(path) },
            }));
        }
        written.sort_by(|a, b| (&a.kind, &a.name).cmp(&(&b.kind, &b.name)));
        (written, all_gaps)
    }

    /// The definition with the object's name, or else with the longest part of it: prefixes and suffixes are added.
    fn best_source<'a>(&'a self, object: &Object, written: &'a [Definition]) -> Option<&'a Source> {
        let exact = written.binary_search_by(|at| (&*at.kind, &*at.name).cmp(&(object.kind(), object.name())));
        let best = exact.ok().map(|index| &written[index]).or_else(|| {
            let candidates = written.iter().chain(&self.generated).rev();
            candidates
                .filter(|at| at.kind == object.kind() && object.name().contains(&at.name))
                .max_by_key(|at| at.name.len())
        });
        best.map(|definition| &definition.source)
    }

    /// Kustomize seldom says where in a file it failed.
    fn syntax_errors(&self, repo: &Repo<'_>) -> Vec<Diagnostic> {
        let files = self.inputs.files().filter(|(.., role)| *role == Role::Yaml);
        files
            .filter_map(|(path, file, _)| crate::yaml::documents(&repo.read(file).ok()?, &Source::file(path)).err())
            .filter(|error| error.kind == DiagnosticKind::Syntax)
            .collect()
    }
}
