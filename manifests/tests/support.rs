//! A tree in memory that behaves like a commit, and short ways to load it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use croft_manifests::{ContentId, Diagnostic, Entry, EntryKind, Loaded, Loader, Object, Options, Tree, TreeError};
use croft_test_tools::{path_with, program};
use serde_json::Value;

const FILE: EntryKind = EntryKind::File { executable: false };

#[derive(Default, Clone)]
pub struct Files {
    entries: BTreeMap<String, (EntryKind, Vec<u8>, ContentId)>,
    unreadable: Option<String>,
    reads: RefCell<Vec<String>>,
}

pub fn files(texts: &[(&str, &str)]) -> Files {
    texts.iter().fold(Files::default(), |files, (path, text)| files.with(path, text))
}

fn id(content: &impl Hash) -> ContentId {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    ContentId(hasher.finish().to_be_bytes().into())
}

impl Files {
    pub fn with(self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.with_kind(path, FILE, bytes)
    }

    pub fn with_link(self, path: &str, target: &str) -> Self {
        self.with_kind(path, EntryKind::Symlink, target)
    }

    pub fn with_kind(mut self, path: &str, kind: EntryKind, bytes: impl AsRef<[u8]>) -> Self {
        self.entries.insert(path.to_owned(), (kind, bytes.as_ref().to_vec(), id(&bytes.as_ref())));
        self
    }

    pub fn with_unreadable(self, path: &str) -> Self {
        Files { unreadable: Some(path.to_owned()), ..self }
    }

    /// The files that were read since the last call.
    pub fn take_reads(&self) -> Vec<String> {
        self.reads.take()
    }

    pub fn write_to(&self, folder: &Path) {
        for (path, (_, bytes, _)) in &self.entries {
            std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            std::fs::write(folder.join(path), bytes).unwrap();
        }
    }

    pub fn load(&self, options: &Options) -> Loaded {
        Loader::default().load(self, options).unwrap_or_else(|errors| panic!("{}", shown(&errors)))
    }

    pub fn errors(&self, options: &Options) -> Vec<Diagnostic> {
        Loader::default().load(self, options).expect_err("the tree is refused")
    }

    /// Asserts that the tree is refused with all these words.
    #[track_caller]
    pub fn refused(&self, options: &Options, words: &[&str]) -> String {
        let text = shown(&self.errors(options));
        assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
        text
    }

    fn below<'a>(&'a self, folder: &str) -> impl Iterator<Item = (&'a str, EntryKind, &'a ContentId)> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let after = self.entries.range(prefix.clone()..);
        after.map_while(move |(path, (kind, _, id))| Some((path.strip_prefix(&prefix)?, *kind, id)))
    }

    fn folder(&self, path: String) -> Entry {
        let content: Vec<_> = self.below(&path).map(|(rest, _, id)| (rest, id)).collect();
        Entry { id: Some(id(&content)), path, kind: EntryKind::Folder }
    }

    fn check(&self, entry: &Entry) -> Result<(), TreeError> {
        if self.unreadable.as_ref() == Some(&entry.path) { Err(TreeError("damaged".into())) } else { Ok(()) }
    }
}

impl Tree for Files {
    fn root(&self) -> Entry {
        self.folder(String::new())
    }

    fn list(&self, folder: &Entry) -> Result<Vec<Entry>, TreeError> {
        self.check(folder)?;
        let mut entries = BTreeMap::new();
        for (rest, kind, id) in self.below(&folder.path) {
            let name = rest.split('/').next().unwrap();
            let path = if folder.path.is_empty() { name.to_owned() } else { format!("{}/{name}", folder.path) };
            let entry = || if name == rest { Entry { path, kind, id: Some(id.clone()) } } else { self.folder(path) };
            entries.entry(name).or_insert_with(entry);
        }
        Ok(entries.into_values().rev().collect())
    }

    fn size(&self, file: &Entry) -> Result<u64, TreeError> {
        Ok(self.entries[&file.path].1.len() as u64)
    }

    fn read(&self, file: &Entry) -> Result<Vec<u8>, TreeError> {
        self.check(file)?;
        self.reads.borrow_mut().push(file.path.clone());
        Ok(self.entries[&file.path].1.clone())
    }
}

pub fn shown(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect()
}

pub fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

/// `Kind/name` of each object, sorted.
pub fn names(loaded: &Loaded) -> Vec<String> {
    let mut names: Vec<_> = loaded.objects.iter().map(Object::to_string).collect();
    names.sort();
    names
}

pub fn skipped(loaded: &Loaded) -> Vec<&str> {
    let mut paths: Vec<_> = loaded.skipped.iter().map(|skipped| skipped.path.as_str()).collect();
    paths.sort_unstable();
    paths
}

#[track_caller]
pub fn object<'a>(loaded: &'a Loaded, name: &str) -> &'a Object {
    let found = loaded.objects.iter().find(|object| object.to_string().starts_with(name));
    found.unwrap_or_else(|| panic!("{name} is not among {:?}", names(loaded)))
}

pub fn paths(paths: &[&str]) -> Options {
    Options { paths: paths.iter().map(|path| (*path).to_owned()).collect(), ..Options::default() }
}

/// Options that find the real renderers.
pub fn rendering(synced: &[&str]) -> Options {
    Options { search_path: Some(path_with(&["helm", "kustomize", "sops"])), ..paths(synced) }
}

/// Puts a shell script in `folder`, and that folder first on the search path.
pub fn shadow(options: &mut Options, folder: &Path, name: &str, script: &str) {
    // Written by another process, since a file that any thread here has open for writing cannot be run.
    let file = folder.join(name);
    output_of(Command::new("tee").arg(&file), format!("#!/bin/sh\n{script}\n").as_bytes()).unwrap();
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
    let rest = options.search_path.take().unwrap();
    let folders = std::iter::once(folder.to_owned()).chain(std::env::split_paths(&rest));
    options.search_path = Some(std::env::join_paths(folders).unwrap());
}

/// The command's output, or its message if it fails.
pub fn output_of(command: &mut Command, stdin: &[u8]) -> Result<Vec<u8>, String> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(stdin).unwrap();
    input.rewind().unwrap();
    let output = command.stdin(input).output().unwrap();
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

/// The objects that kubectl prints for a file, given a command that works without a cluster.
pub fn kubectl(arguments: &[&str], file: &[u8]) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input.yaml"), file).unwrap();
    let mut command = Command::new(program("kubectl"));
    command.current_dir(&folder).env_clear().args(arguments).args(["--local", "-f", "input.yaml", "-o", "json"]);
    let stdout = output_of(&mut command, b"")?;
    Ok(serde_json::Deserializer::from_slice(&stdout).into_iter().map(Result::unwrap).collect())
}

/// The objects that kubectl would send for a file.
pub fn as_kubectl_reads(file: &[u8]) -> Result<Vec<Value>, String> {
    let mut objects = kubectl(&["label", "x=y"], file)?;
    for object in &mut objects {
        let labels = object["metadata"]["labels"].as_object_mut().unwrap();
        labels.remove("x");
        if labels.is_empty() {
            object["metadata"].as_object_mut().unwrap().remove("labels");
        }
        widen(object);
    }
    Ok(objects)
}

/// Go prints a large float without an exponent, which would be read here as an unsigned integer.
fn widen(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(widen),
        Value::Object(map) => map.values_mut().for_each(widen),
        _ => {}
    }
}

pub fn values(loaded: &Loaded) -> Vec<Value> {
    loaded.objects.iter().map(Object::value).collect()
}

pub fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}
