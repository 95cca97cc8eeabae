//! Follows a kustomization's references, so that only those files are copied and decrypted, and refuses
//! the ones that lead out of the repository. A reference that is missed here makes the build fail aloud.
//!
//! A chart takes its namespace from the kustomizations above it. So a base with one may have to be in the copy
//! several times, each time in another *layer*: a folder that has the layout of the repository.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::rewrite::Rewrite;
use super::url::{RemoteFolder, is_http};
use super::{Definition, Kustomization};
use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::limits;
use crate::render::copy::{Inputs, Role};
use crate::tree::{Entry, Lookup, Repo, join};
use crate::walk::KUSTOMIZATION_NAMES;
use crate::yaml::{self, Data, Node};

/// What the files behind a reference are to the kustomization.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    Resource,
    Component,
    /// The settings of a generator, transformer or validator, which may name more files.
    Plugin,
    Patch,
    /// A generator's input.
    Data,
}

/// How far references are followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Everything,
    /// Not to other servers, into submodules or into charts.
    OwnFiles,
}

pub(super) fn follow(repo: &Repo<'_>, folder: &Entry, extent: Extent) -> Result<Kustomization, Diagnostic> {
    let found = Kustomization {
        folder: folder.path.clone(),
        file: Source::file(&folder.path),
        is_component: false,
        refers_to: BTreeSet::new(),
        bases: BTreeSet::new(),
        resources: Vec::new(),
        generated: Vec::new(),
        charts: Vec::new(),
        inputs: Inputs::default(),
    };
    let (open, seen, scope, rewrite, chart_files) = Default::default();
    let mut follower = Follower { repo, extent, found, open, seen, scope, rewrite, chart_files, inherits: false };
    follower.folder(folder, Use::Resource)?;
    Ok(follower.found)
}

pub(super) struct Follower<'a> {
    pub repo: &'a Repo<'a>,
    pub extent: Extent,
    pub found: Kustomization,
    /// The folders whose references are being followed, outermost first.
    open: Vec<String>,
    /// By the path in the copy. The value is the inherited namespace, if a chart in there depends on that.
    seen: HashMap<(String, Use, Option<PluginUse>), Option<String>>,
    pub scope: Scope,
    /// For the file that is being read.
    pub rewrite: Rewrite,
    /// For the kustomization that is being read.
    pub chart_files: Vec<String>,
    /// Whether a chart met in the folder that is being read takes its namespace from the kustomizations.
    pub inherits: bool,
}

/// What a kustomization passes on to those that it refers to.
#[derive(Default, Clone)]
pub(super) struct Scope {
    pub layer: String,
    /// That of the nearest kustomization that has one.
    pub namespace: String,
    pub plugin: Option<PluginUse>,
    pub remote_depth: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PluginUse {
    /// Paths in a plugin's settings start from the kustomization that uses the plugin.
    pub base: String,
    pub is_generator: bool,
    /// Whether a kustomization changes the settings before they are used.
    pub is_edited: bool,
}

/// Where a reference is written.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    /// The folder that it starts from.
    pub base: &'a str,
    pub file: &'a Source,
}

impl Follower<'_> {
    fn folder(&mut self, folder: &Entry, used_as: Use) -> Result<(), Diagnostic> {
        self.open.push(folder.path.clone());
        for name in KUSTOMIZATION_NAMES {
            if self.repo.child(folder, name)?.is_none() {
                continue;
            }
            let source = Source::file(&join(&folder.path, name));
            let file = self.resolve(&folder.path, name).map_err(|lookup| lookup.at(source, "the link's target"))?;
            let source = Source::file(&file.path);
            self.add(&file, Role::Yaml);
            if self.open.len() == 1 {
                self.found.file = source.clone();
            }
            let (outer, scope) = (std::mem::take(&mut self.rewrite), self.scope.clone());
            let outer_charts = (used_as != Use::Plugin).then(|| std::mem::take(&mut self.chart_files));
            yaml::try_each(&self.repo.read(&file)?, &source, &mut |document| {
                if self.open.len() == 1 {
                    self.found.is_component = document.get("kind").and_then(Node::as_str) == Some("Component");
                }
                self.kustomization(&document, Place { base: &folder.path, file: &source }, used_as)
            })?;
            self.rewrite
                .resources
                .extend(outer_charts.into_iter().flat_map(|it| std::mem::replace(&mut self.chart_files, it)));
            self.scope = scope;
            self.end_file(self.in_copy(&file.path), outer);
        }
        self.open.pop();
        Ok(())
    }

    fn kustomization(&mut self, document: &Node<'_>, place: Place<'_>, used_as: Use) -> Result<(), Diagnostic> {
        let namespace = field(document, "namespace").and_then(Node::as_str).filter(|name| !name.is_empty());
        namespace.into_iter().for_each(|name| name.clone_into(&mut self.scope.namespace));
        if used_as == Use::Plugin {
            self.note_edits(document, place)?;
        }
        for (key, node) in document.fields().unwrap_or_default() {
            match fold(key).as_str() {
                "resources" | "bases" => self.references(node, place, used_as)?,
                "components" if used_as == Use::Plugin => self.references(node, place, used_as)?,
                "components" => self.references(node, place, Use::Component)?,
                "crds" | "configurations" | "patchesstrategicmerge" => self.references(node, place, Use::Patch)?,
                list @ ("generators" | "transformers" | "validators") => {
                    let (base, is_edited) = (place.base.to_owned(), used_as == Use::Plugin);
                    let plugin = PluginUse { base, is_generator: list == "generators", is_edited };
                    let outer = self.scope.plugin.replace(plugin);
                    self.references(node, place, Use::Plugin)?;
                    self.scope.plugin = outer;
                }
                "patches" | "patchesjson6902" | "replacements" | "openapi" => self.file_fields(node, place)?,
                generator @ ("configmapgenerator" | "secretgenerator") => {
                    let kind = if generator == "secretgenerator" { "Secret" } else { "ConfigMap" };
                    self.found.generated.extend(items(node).iter().filter_map(|item| {
                        let name = item.get("name")?.as_str()?.to_owned();
                        Some(Definition { kind: kind.to_owned(), name, source: place.file.at(item.line) })
                    }));
                    self.file_fields(node, place)?;
                }
                _ => {}
            }
        }
        self.helm_charts(document, place)?;
        self.inherits &= namespace.is_none();
        Ok(())
    }

    /// The fields that name files, in a map or in each map of a list.
    pub fn file_fields(&mut self, maps: &Node<'_>, place: Place<'_>) -> Result<(), Diagnostic> {
        for (key, node) in items(maps).iter().filter_map(Node::fields).flatten() {
            match fold(key).as_str() {
                "path" | "paths" | "targetfilepath" => self.references(node, place, Use::Patch)?,
                "files" | "envs" | "env" => self.references(node, place, Use::Data)?,
                "replacements" => self.file_fields(node, place)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn references(&mut self, list: &Node<'_>, place: Place<'_>, used_as: Use) -> Result<(), Diagnostic> {
        for item in items(list) {
            // Kustomize takes a folder called 2024 for a path too.
            let text = match item.to_value() {
                Value::String(text) => text,
                Value::Number(number) => number.to_string(),
                _ => continue,
            };
            let source = place.file.at(item.line);
            let inline = text.contains('\n') || text.contains(": ") || text.starts_with('{');
            let replacement = match (used_as, text.split_once('=').filter(|_| !is_http(&text))) {
                (Use::Plugin, _) if inline => self.inline_plugins(&text, &source)?,
                (Use::Patch, _) if inline => None,
                (Use::Data, Some((key, path))) => {
                    self.reference(path, place, source, used_as)?.map(|path| format!("{key}={path}"))
                }
                _ => self.reference(&text, place, source, used_as)?,
            };
            self.rewrite.references.extend(replacement.map(|new| (text, new)));
        }
        Ok(())
    }

    /// Gives what the copy must have in the place of `path`, if that is something else.
    pub fn reference(
        &mut self,
        path: &str,
        place: Place<'_>,
        source: Source,
        used_as: Use,
    ) -> Result<Option<String>, Diagnostic> {
        let may_be_folder = !matches!(used_as, Use::Patch | Use::Data);
        let is_own_file = || self.repo.resolve(place.base, path).is_ok_and(|file| !file.is_folder());
        if path.contains("://") || may_be_folder && RemoteFolder::parse(path).is_some() && !is_own_file() {
            return self.remote(path, place, &source, used_as);
        }
        // Kustomize cancels `name/..` without looking, which could lead it where this check does not go.
        let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        if names.skip_while(|name| *name == "..").any(|name| name == "..") {
            return Err(Diagnostic::render(source, "the path has `..` after a name", "write it without the detour"));
        }
        self.check_reach(place, &source)?;
        match self.resolve(place.base, path) {
            Ok(target) if target.is_folder() && may_be_folder => {
                let copy = self.base(&target, &source, used_as)?;
                Ok((copy != self.in_copy(&target.path)).then(|| self.way_to(&copy, place)))
            }
            Ok(target) if target.is_folder() => Ok(None),
            Ok(target) => self.file(self.in_copy(&target.path), &target, used_as).map(|()| None),
            // Kustomize reports it, if it is a path at all.
            Err(Lookup::Missing) => Ok(None),
            Err(lookup) => match lookup.at(source, "the path") {
                error if error.kind == DiagnosticKind::Submodule && self.extent == Extent::OwnFiles => Ok(None),
                error => Err(error),
            },
        }
    }

    /// Follows the kustomization in `folder`, and gives that folder's path in the copy.
    pub fn base(&mut self, folder: &Entry, source: &Source, used_as: Use) -> Result<String, Diagnostic> {
        if self.open.contains(&folder.path) {
            let message = format!("the kustomization refers to itself, through {}", Source::file(&folder.path));
            return Err(Diagnostic::render(source.clone(), message, "remove this reference"));
        }
        if self.open.len() > limits::DEPTH {
            let message = format!("kustomizations are nested more than {} deep", limits::DEPTH);
            return Err(Diagnostic::limit(source.clone(), message));
        }
        // Several kustomizations may use one remote base without being overlays of one application.
        if !self.repo.is_remote(&folder.path) {
            self.found.bases.extend((used_as == Use::Resource).then(|| folder.path.clone()));
            self.found.refers_to.insert(folder.path.clone());
        }
        let key = |layer: &str| (join(layer, &folder.path), used_as, self.scope.plugin.clone());
        let fits =
            |layer: &String| self.seen.get(&key(layer)).into_iter().flatten().all(|it| *it == self.scope.namespace);
        let mut layers = std::iter::once(self.scope.layer.clone()).chain((1..).map(|number| format!("layer:{number}")));
        let layer = layers.find(fits).unwrap_or_default();
        let key = key(&layer);
        let copy = key.0.trim_end_matches('/').to_owned();
        if !self.seen.contains_key(&key) {
            let (layer, inherits) =
                (std::mem::replace(&mut self.scope.layer, layer), std::mem::take(&mut self.inherits));
            self.add(folder, Role::Verbatim);
            self.folder(folder, used_as)?;
            self.seen.insert(key.clone(), self.inherits.then(|| self.scope.namespace.clone()));
            (self.scope.layer, self.inherits) = (layer, inherits);
        }
        self.inherits |= self.seen.get(&key).is_some_and(Option::is_some);
        Ok(copy)
    }

    /// Puts a file at `copy`.
    pub fn file(&mut self, copy: String, file: &Entry, used_as: Use) -> Result<(), Diagnostic> {
        if self.seen.insert((copy.clone(), used_as, self.scope.plugin.clone()), None).is_some() {
            return Ok(());
        }
        self.found.inputs.add_as(copy.clone(), file, if used_as == Use::Data { Role::Data } else { Role::Yaml });
        match used_as {
            Use::Resource | Use::Component => self.found.resources.push((copy, file.clone())),
            Use::Plugin => {
                let outer = std::mem::take(&mut self.rewrite);
                self.plugins(&self.repo.read(file)?, &Source::file(&file.path))?;
                self.end_file(copy, outer);
            }
            Use::Patch | Use::Data => {}
        }
        Ok(())
    }

    /// Goes back to the file that `outer` is for.
    fn end_file(&mut self, copy: String, outer: Rewrite) {
        let rewrite = std::mem::replace(&mut self.rewrite, outer);
        if !rewrite.is_empty() {
            self.found.inputs.edit(copy, move |content, source| rewrite.apply(content, source));
        }
    }

    pub fn in_copy(&self, path: &str) -> String {
        join(&self.scope.layer, path).trim_end_matches('/').to_owned()
    }

    /// A relative path to `copy`.
    pub fn way_to(&self, copy: &str, from: Place<'_>) -> String {
        format!("./{}{copy}", "../".repeat(self.in_copy(from.base).split_terminator('/').count()))
    }

    fn add(&mut self, entry: &Entry, role: Role) {
        self.found.inputs.add_as(self.in_copy(&entry.path), entry, role);
    }

    /// The folders and links on the way are copied too, so that the path means the same in the copy.
    fn resolve(&mut self, base: &str, path: &str) -> Result<Entry, Lookup> {
        let mut passed = Vec::new();
        let target = self.repo.resolve_noting(base, path, &mut |entry| passed.push(entry.clone()))?;
        passed.iter().for_each(|entry| self.add(entry, Role::Verbatim));
        Ok(target)
    }
}

/// A list's items, or a single value as a list of one.
pub(super) fn items<'n, 'a>(node: &'n Node<'a>) -> &'n [Node<'a>] {
    match &node.data {
        Data::List(items) => items,
        Data::Null => &[],
        _ => std::slice::from_ref(node),
    }
}

/// `key` is in lower case.
pub(super) fn field<'n, 'a>(map: &'n Node<'a>, key: &str) -> Option<&'n Node<'a>> {
    map.fields()?.iter().rfind(|(written, _)| fold(written) == key).map(|(_, node)| node)
}

/// Kustomize matches keys without regard to case.
pub(super) fn fold(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}
