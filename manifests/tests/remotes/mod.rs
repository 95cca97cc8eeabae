//! What a tree names on other servers. The servers are maps in memory.

mod archives;
mod bases;
mod dependencies;
mod helm_charts;
mod patched_releases;
mod submodules;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use croft_manifests::*;
use croft_test_tools::{path_with, program};
use serde_json::Value;

use crate::support::*;

const CHARTS: &str = "https://charts.example.invalid";

#[derive(Default)]
pub struct Servers {
    /// By name and version. A range gives the last.
    charts: BTreeMap<(String, String), Vec<u8>>,
    /// By `URL REFERENCE`.
    repositories: BTreeMap<String, Files>,
    files: BTreeMap<String, String>,
    is_down: bool,
    asked: Mutex<Vec<String>>,
}

impl Servers {
    fn with_chart(self, name: &str, version: &str, files: &[(&str, &str)]) -> Self {
        self.with_archive(name, version, package(name, version, files))
    }

    fn with_archive(mut self, name: &str, version: &str, archive: Vec<u8>) -> Self {
        self.charts.insert((name.into(), version.into()), archive);
        self
    }

    fn with_repository(mut self, url_and_reference: &str, tree: Files) -> Self {
        self.repositories.insert(url_and_reference.into(), tree);
        self
    }

    pub fn with_file(mut self, url: &str, text: &str) -> Self {
        self.files.insert(url.into(), text.into());
        self
    }

    fn take_asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }

    fn answer<T>(&self, what: String, found: Option<T>) -> Result<T, RemoteError> {
        let (kind, cause) = match self.is_down {
            true => (RemoteErrorKind::Unavailable, "is down"),
            false => (RemoteErrorKind::Missing, "is not there"),
        };
        self.asked.lock().unwrap().push(what.clone());
        let error = RemoteError { kind, message: format!("{what} {cause}"), remedy: "wait".into() };
        found.filter(|_| !self.is_down).ok_or(error)
    }

    #[track_caller]
    fn load(&self, tree: &dyn Tree, options: &Options) -> Loaded {
        self.load_with(&mut Loader::default(), tree, options)
    }

    #[track_caller]
    fn load_with(&self, loader: &mut Loader, tree: &dyn Tree, options: &Options) -> Loaded {
        let (Contents { objects, skipped, warnings, .. }, errors) = loader.with_remotes(tree, options, None, self);
        assert!(errors.is_empty(), "{}", shown(&errors));
        Loaded { objects, skipped, warnings }
    }

    #[track_caller]
    pub fn refuse(&self, tree: &Files, options: &Options, words: &[&str]) -> Vec<Diagnostic> {
        let (_, errors) = Loader::default().with_remotes(tree, options, None, self);
        let text = shown(&errors);
        assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
        errors
    }
}

impl Remotes for Servers {
    fn chart(&self, ChartRequest { name, version, .. }: &ChartRequest) -> Result<FetchedChart, RemoteError> {
        let is_range = !version.starts_with(|first: char| first.is_ascii_digit());
        let found = self.charts.iter().rfind(|((own, at), _)| own == name && (is_range || at == version));
        let ((_, version), archive) = self.answer(format!("chart {name} {version}"), found)?;
        Ok(FetchedChart { version: version.clone(), digest: String::new(), archive: archive.as_slice().into() })
    }

    fn repository(
        &self,
        RepositoryRequest { url, reference }: &RepositoryRequest,
    ) -> Result<FetchedRepository, RemoteError> {
        let key = format!("{url} {}", reference.as_deref().unwrap_or("HEAD"));
        let tree = self.answer(key.clone(), self.repositories.get(&key).or(self.repositories.get("*")))?;
        let url = url.replace("../", "https://git.example.invalid/team/");
        Ok(FetchedRepository { url, commit: String::new(), tree: Arc::new(Shared(Mutex::new(tree.clone()))) })
    }

    fn file(&self, url: &str) -> Result<FetchedFile, RemoteError> {
        let text = self.answer(format!("file {url}"), self.files.get(url))?;
        Ok(FetchedFile { digest: String::new(), bytes: text.as_bytes().into() })
    }
}

struct Shared(Mutex<Files>);

impl Tree for Shared {
    fn root(&self) -> Entry {
        self.0.lock().unwrap().root()
    }

    fn list(&self, folder: &Entry) -> Result<Vec<Entry>, TreeError> {
        self.0.lock().unwrap().list(folder)
    }

    fn size(&self, file: &Entry) -> Result<u64, TreeError> {
        self.0.lock().unwrap().size(file)
    }

    fn read(&self, file: &Entry) -> Result<Vec<u8>, TreeError> {
        self.0.lock().unwrap().read(file)
    }
}

fn write_all(folder: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.join(path), text).unwrap();
    }
}

/// A real program in `folder`, which reaches nothing but loopback.
fn run(name: &str, folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program(name));
    command.current_dir(folder).args(arguments).env_clear().env("HOME", folder).env("PATH", path_with(&["helm"]));
    command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://offline.invalid:99999")));
    command
}

fn package(name: &str, version: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let description = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
    write_all(&folder.path().join("chart"), &[&[("Chart.yaml", description.as_str())], files].concat());
    output_of(&mut run("helm", folder.path(), &["package", "chart"]), b"").unwrap();
    std::fs::read(folder.path().join(format!("{name}-{version}.tgz"))).unwrap()
}

/// Sorted, so that two programs' outputs can be compared.
fn sorted(loaded: &Loaded) -> Vec<Value> {
    let mut objects = loaded.objects.clone();
    objects.sort_by_key(Object::to_string);
    objects.iter().map(Object::value).collect()
}

fn no_programs() -> Options {
    Options { search_path: Some("".into()), ..Options::default() }
}

/// Options under which each run of helm and kustomize is noted, and what takes those notes: for helm, its release.
fn watching(folder: &Path) -> (Options, impl Fn() -> Vec<String>) {
    let (mut options, log) = (rendering(&[]), folder.join("log"));
    for (name, note) in [("helm", "echo \"$*\" | sed 's/.* -- //; s/ .*//'"), ("kustomize", "echo kustomize")] {
        let script = format!("{note} >> '{}'\nexec '{}' \"$@\"", log.display(), program(name).display());
        shadow(&mut options, folder, name, &script);
    }
    let take = move || {
        let mut runs = Vec::from_iter(std::fs::read_to_string(&log).unwrap().lines().map(str::to_owned));
        std::fs::write(&log, "").unwrap();
        runs.dedup();
        runs
    };
    (options, take)
}
