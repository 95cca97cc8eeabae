//! The `patchFile` of a `patchUpdated` configuration.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::Generation;
use super::merge::{ELEMENT_ORDER, Strategy};
use crate::diagnostic::{Diagnostic, Source};
use crate::object::Object;
use crate::tree::{Lookup, Repo, file_name, join, parent};
use crate::yaml;

pub(super) struct PatchFile {
    pub source: Source,
    written: String,
    /// Each with its line, which is 0 for a new one.
    patches: Vec<(u32, Value)>,
    /// The lines of the patches that were changed.
    changed: BTreeSet<u32>,
}

impl PatchFile {
    /// The file may be missing, but its folder may not.
    pub fn read(repo: &Repo<'_>, generation: &Generation, path: &str) -> Result<PatchFile, Diagnostic> {
        let (base, config) = (&generation.working_folder, &generation.file);
        let Some(file) = repo.find(base, path, config, "the `patchFile`")? else {
            let what = "the folder of the `patchFile`";
            let folder = repo.find(base, parent(path), config, what)?.filter(|folder| folder.is_folder());
            let folder = folder.ok_or_else(|| Lookup::Missing.at(config.clone(), what))?;
            return Self::parse(b"", Source::file(&join(&folder.path, file_name(path))));
        };
        Self::parse(&repo.read(&file)?, Source::file(&file.path))
    }

    fn parse(bytes: &[u8], source: Source) -> Result<PatchFile, Diagnostic> {
        let mut patches = yaml::documents(bytes, &source)?;
        patches.retain(|(_, patch)| !patch.is_object() || patch.get("kind").is_some());
        Ok(PatchFile { written: yaml::decode(bytes, &source)?.into_owned(), source, patches, changed: BTreeSet::new() })
    }

    pub fn apply(&self, objects: &mut [Object]) -> Result<(), Diagnostic> {
        for (line, patch) in &self.patches {
            let refuse = |message: String, remedy| Diagnostic::render(self.source.at(*line), message, remedy);
            let Some(object) = objects.iter_mut().find(|object| is_for(patch, object)) else {
                let message = "no generated object has this patch's kind, namespace and name".to_owned();
                return Err(refuse(message, "remove the patch, or write those three as the generators do"));
            };
            let mut value = object.value();
            let merged = Strategy::of(object).merge(&mut value, patch);
            merged.map_err(|error| refuse(format!("the patch cannot be applied: {error}"), "correct the patch"))?;
            *object =
                object.with_value(value).map_err(|error| Diagnostic { source: self.source.at(*line), ..error })?;
        }
        Ok(())
    }

    /// Makes the patch for `object`, which is already patched, also set the value at a JSON pointer.
    pub fn set(&mut self, object: &Object, pointer: &str, text: &str) -> Result<(), Diagnostic> {
        let index = self.patches.iter().position(|(_, patch)| is_for(patch, object)).unwrap_or_else(|| {
            let mut metadata = json!({"name": object.name()});
            if let Some(namespace) = object.namespace() {
                metadata["namespace"] = namespace.into();
            }
            self.patches
                .push((0, json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata})));
            self.patches.len() - 1
        });
        self.changed.insert(self.patches[index].0);
        let tokens: Vec<_> = croft_syntax::pointer::steps(pointer).collect();
        record(&mut self.patches[index].1, &object.value(), &tokens, text, Strategy::of(object)).ok_or_else(|| {
            let message = format!("the patch for {object} cannot set {pointer}");
            Diagnostic::render(self.source.clone(), message, "make the change by hand")
        })
    }

    /// The file with the changed patches written anew, and the rest as it was.
    pub fn text(&self) -> String {
        let document = |patch: &Value| format!("---\n{}", yaml::emit(patch));
        if self.written.trim_start().starts_with('{') {
            return self.patches.iter().map(|(_, patch)| document(patch)).collect();
        }
        let (mut text, mut replaced) = (String::new(), false);
        for (number, line) in (1..).zip(self.written.lines()) {
            replaced &= !line.starts_with("---");
            match self.patches.iter().find(|(at, _)| *at == number && self.changed.contains(at)) {
                Some((_, patch)) => {
                    text += &yaml::emit(patch);
                    replaced = true;
                }
                None if replaced => {}
                None => text.extend([line, "\n"]),
            }
        }
        text.extend(self.patches.iter().filter(|(line, _)| *line == 0).map(|(_, patch)| document(patch)));
        if self.written.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
    }
}

/// Flux's identity has no API group, and no default namespace.
fn is_for(patch: &Value, object: &Object) -> bool {
    let namespace = patch["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
    patch["kind"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case(object.kind()))
        && patch["metadata"]["name"] == object.name()
        && namespace == object.namespace()
}

/// Descends `patch` and `current` together along `tokens`.
fn record(patch: &mut Value, current: &Value, tokens: &[String], text: &str, strategy: Strategy) -> Option<()> {
    let Some((field, rest)) = tokens.split_first() else {
        *patch = text.into();
        return Some(());
    };
    if patch.is_null() {
        *patch = Value::Object(Map::new());
    }
    let patch = patch.as_object_mut()?;
    let Some(Value::Array(items)) = current.get(field) else {
        return record(patch.entry(field).or_insert(Value::Null), &current[field], rest, text, strategy);
    };
    let (index, rest) = rest.split_first()?;
    let index: usize = index.parse().ok()?;
    let Some(key) = strategy.merge_key(field) else {
        // A list that is not merged has to be in the patch whole.
        let list = patch.entry(field).or_insert_with(|| Value::Array(items.clone()));
        return record(list.get_mut(index)?, items.get(index)?, rest, text, strategy);
    };
    // Without this, the order of the patch's items would become that of the list.
    patch.insert(format!("{ELEMENT_ORDER}{field}"), items.iter().map(|item| json!({key: item[key]})).collect());
    let changes = patch.entry(field).or_insert_with(|| json!([])).as_array_mut()?;
    let item = items.get(index)?;
    if !changes.iter().any(|change| change[key] == item[key]) {
        changes.push(json!({key: item[key]}));
        // Flux and kubectl want the patch's items in that order too.
        changes.sort_by_key(|change| items.iter().position(|item| item[key] == change[key]).unwrap_or(usize::MAX));
    }
    record(changes.iter_mut().find(|change| change[key] == item[key])?, item, rest, text, strategy)
}
