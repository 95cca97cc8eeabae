//! Follows a kustomization's references, so that only those files are copied and decrypted, and refuses
//! the ones that lead out of the repository. A reference that is missed here makes the build fail aloud.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Definition, Kustomization};
use crate::diagnostic::{Diagnostic, Source};
use crate::limits;
use crate::render::copy::{Inputs, Role};
use crate::tree::{Entry, Lookup, Repo};
use crate::walk::KUSTOMIZATION_NAMES;
use crate::yaml::{self, Data, Node};

/// What the files behind a reference are to the kustomization.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Resource,
    Component,
    /// The settings of a generator, transformer or validator, which may name more files.
    Plugin,
    Patch,
    /// A generator's input.
    Data,
}

pub(super) fn follow(repo: &Repo<'_>, folder: &Entry) -> Result<Kustomization, Diagnostic> {
    let found = Kustomization {
        folder: folder.path.clone(),
        file: Source::file(&folder.path),
        is_component: false,
        refers_to: BTreeSet::new(),
        bases: BTreeSet::new(),
        resources: Vec::new(),
        generated: Vec::new(),
        inputs: Inputs::default(),
    };
    let mut follower = Follower { repo, found, open: Vec::new(), seen: HashSet::new(), plugin_base: None };
    follower.folder(folder, Use::Resource)?;
    Ok(follower.found)
}

struct Follower<'a> {
    repo: &'a Repo<'a>,
    found: Kustomization,
    /// The folders whose references are being followed, outermost first.
    open: Vec<String>,
    seen: HashSet<(String, Use, Option<String>)>,
    /// Paths in a plugin's settings start from the kustomization that uses the plugin.
    plugin_base: Option<String>,
}

/// Where a reference is written.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The folder that it starts from.
    base: &'a str,
    file: &'a Source,
}

impl Follower<'_> {
    fn folder(&mut self, folder: &Entry, used_as: Use) -> Result<(), Diagnostic> {
        self.open.push(folder.path.clone());
        for name in KUSTOMIZATION_NAMES {
            if self.repo.child(folder, name)?.is_none() {
                continue;
            }
            let source = Source::file(&crate::tree::join(&folder.path, name));
            let file = self.resolve(&folder.path, name).map_err(|lookup| lookup.at(source, "the link's target"))?;
            let source = Source::file(&file.path);
            self.found.inputs.add(&file, Role::Yaml);
            if self.open.len() == 1 {
                self.found.file = source.clone();
            }
            yaml::try_each(&self.repo.read(&file)?, &source, &mut |document| {
                if self.open.len() == 1 {
                    self.found.is_component = document.get("kind").and_then(Node::as_str) == Some("Component");
                }
                self.kustomization(&document, Place { base: &folder.path, file: &source }, used_as)
            })?;
        }
        self.open.pop();
        Ok(())
    }

    fn kustomization(&mut self, document: &Node<'_>, place: Place<'_>, used_as: Use) -> Result<(), Diagnostic> {
        for (key, node) in document.fields().unwrap_or_default() {
            match fold(key).as_str() {
                "resources" | "bases" => self.references(node, place, used_as)?,
                "components" if used_as == Use::Plugin => self.references(node, place, used_as)?,
                "components" => self.references(node, place, Use::Component)?,
                "crds" | "configurations" | "patchesstrategicmerge" => self.references(node, place, Use::Patch)?,
                "generators" | "transformers" | "validators" => {
                    let outer = self.plugin_base.replace(place.base.to_owned());
                    self.references(node, place, Use::Plugin)?;
                    self.plugin_base = outer;
                }
                "helmcharts" | "helmchartinflationgenerator" if !items(node).is_empty() => {
                    return Err(plugin(place.file.at(node.line)));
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
        Ok(())
    }

    /// The fields that name files, in a map or in each map of a list.
    fn file_fields(&mut self, maps: &Node<'_>, place: Place<'_>) -> Result<(), Diagnostic> {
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
            match used_as {
                Use::Plugin if inline => self.plugins(text.as_bytes(), &source, false)?,
                Use::Patch if inline => {}
                Use::Data => {
                    self.reference(text.split_once('=').map_or(&text, |(_, path)| path), place, source, used_as)?
                }
                _ => self.reference(&text, place, source, used_as)?,
            }
        }
        Ok(())
    }

    fn reference(&mut self, path: &str, place: Place<'_>, source: Source, used_as: Use) -> Result<(), Diagnostic> {
        let may_be_folder = !matches!(used_as, Use::Patch | Use::Data);
        if path.contains("://") || may_be_folder && is_git_url(path) {
            let message = "remote bases and files are not fetched, since they could change without a commit";
            return Err(Diagnostic::render(source, message, "commit a copy: `kustomize localize` makes one"));
        }
        // Kustomize cancels `name/..` without looking, which could lead it where this check does not go.
        let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        if names.skip_while(|name| *name == "..").any(|name| name == "..") {
            return Err(Diagnostic::render(source, "the path has `..` after a name", "write it without the detour"));
        }
        let target = match self.resolve(place.base, path) {
            Ok(target) => target,
            // Kustomize reports it, if it is a path at all.
            Err(Lookup::Missing) => return Ok(()),
            Err(lookup) => return Err(lookup.at(source, "the path")),
        };
        if target.is_folder() && may_be_folder && self.open.contains(&target.path) {
            return Err(Diagnostic::render(source, "the kustomization refers to itself", "remove this reference"));
        }
        if self.open.len() > limits::DEPTH {
            return Err(Diagnostic::limit(
                source,
                format!("kustomizations are nested more than {} deep", limits::DEPTH),
            ));
        }
        if !self.seen.insert((target.path.clone(), used_as, self.plugin_base.clone())) {
            return Ok(());
        }
        if target.is_folder() {
            if used_as == Use::Resource {
                self.found.bases.insert(target.path.clone());
            }
            if may_be_folder {
                self.found.refers_to.insert(target.path.clone());
                self.folder(&target, used_as)?;
            }
            return Ok(());
        }
        self.found.inputs.add(&target, if used_as == Use::Data { Role::Data } else { Role::Yaml });
        match used_as {
            Use::Resource | Use::Component => self.found.resources.push(target.path),
            Use::Plugin => self.plugins(&self.repo.read(&target)?, &Source::file(&target.path), true)?,
            Use::Patch | Use::Data => {}
        }
        Ok(())
    }

    /// Checks the settings of generators and transformers. Only Kustomize's own are run.
    fn plugins(&mut self, text: &[u8], source: &Source, is_file: bool) -> Result<(), Diagnostic> {
        let base = self.plugin_base.clone().unwrap_or_default();
        yaml::try_each(text, source, &mut |document| {
            let text = |key| document.get(key).and_then(Node::as_str);
            if text("apiVersion") != Some("builtin") || text("kind") == Some("HelmChartInflationGenerator") {
                return Err(plugin(source.at(document.line)));
            }
            self.file_fields(&document, Place { base: &base, file: source })
        })
        .map_err(|error| if is_file { error } else { Diagnostic { source: source.clone(), column: None, ..error } })
    }

    /// The folders and links on the way are copied too, so that the path means the same in the copy.
    fn resolve(&mut self, base: &str, path: &str) -> Result<Entry, Lookup> {
        let mut passed = Vec::new();
        let target = self.repo.resolve_noting(base, path, &mut |entry| passed.push(entry.clone()))?;
        passed.iter().for_each(|entry| self.found.inputs.add(entry, Role::Verbatim));
        Ok(target)
    }
}

/// A list's items, or a single value as a list of one.
fn items<'n, 'a>(node: &'n Node<'a>) -> &'n [Node<'a>] {
    match &node.data {
        Data::List(items) => items,
        Data::Null => &[],
        _ => std::slice::from_ref(node),
    }
}

/// Kustomize matches keys without regard to case.
fn fold(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

/// Kustomize tries these as repositories before it looks for a folder.
fn is_git_url(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let is_user =
        |user: &str| !user.is_empty() && user.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ["git::", "gh:", "github.com/", "github.com:"].iter().any(|start| path.starts_with(start))
        || path.split_once('@').is_some_and(|(user, rest)| is_user(user) && rest.contains([':', '/']))
}

fn plugin(source: Source) -> Diagnostic {
    let message = "plugins, functions and `helmCharts` are not run, since they could do anything in croft's pod";
    Diagnostic::render(source, message, "commit their output, or sync the chart as a path of its own")
}
