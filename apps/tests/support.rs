//! A repository in memory, and all that surrounds its loads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use croft_apps::reader::DataKind;
use croft_apps::{ArgoCd, Bytes, Expander, Flux, Live, Load, ThisRepository};
use croft_manifests::app::App;
use croft_manifests::release::{self, Answer, History, Host, Progress, Query, ReleaseId};
use croft_manifests::*;
use croft_test_tools::{path_with, program};
use tempfile::TempDir;

pub const URL: &str = "https://git.example/team/shop";

/// It syncs the folder `root`. The namespaces `shop` and `other` are in scope.
pub struct Instance {
    pub files: BTreeMap<String, String>,
    pub options: Options,
    pub cluster: Cluster,
    pub has_host: bool,
    pub servers: Servers,
    loader: Loader,
    expander: Expander,
    programs: TempDir,
}

impl Instance {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let programs = tempfile::tempdir().unwrap();
        for name in ["kustomize", "helm", "sops"] {
            let (file, log, real) = (programs.path().join(name), programs.path().join("log"), program(name));
            let hang = "case \"$*\" in *hanging*) exec sleep 600;; esac";
            let script = format!("#!/bin/sh\necho {name} >> {log:?}\n{hang}\nexec {real:?} \"$@\"\n");
            // Written by another process, since a file that any thread here has open for writing cannot be run.
            let write = ["-c", "printf %s \"$1\" > \"$2\"", "sh", &script];
            assert!(Command::new("sh").args(write).arg(&file).status().unwrap().success());
            std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        let rest = path_with(&[]);
        let folders = std::iter::once(programs.path().to_owned()).chain(std::env::split_paths(&rest));
        let options = Options {
            paths: vec!["root".into()],
            default_namespace: Some("shop".into()),
            search_path: Some(std::env::join_paths(folders).unwrap()),
            ..Options::default()
        };
        let files = files.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect();
        let (cluster, servers, loader, expander) = Default::default();
        Self { files, options, cluster, has_host: false, servers, loader, expander, programs }
    }

    pub fn with_host(self) -> Self {
        Self { has_host: true, ..self }
    }

    pub fn put(&mut self, path: &str, text: impl Into<String>) -> &mut Self {
        self.files.insert(path.to_owned(), text.into());
        self
    }

    pub fn restart(&mut self) -> &mut Self {
        (self.loader, self.expander) = Default::default();
        self
    }

    /// The programs that have run since the last call.
    pub fn take_runs(&self) -> Vec<String> {
        let log = self.programs.path().join("log");
        let runs = std::fs::read_to_string(&log).unwrap_or_default();
        std::fs::write(log, "").unwrap();
        runs.lines().map(str::to_owned).collect()
    }

    pub fn try_load(&mut self) -> (Contents, Vec<Diagnostic>) {
        let tree = &tree(self.files.iter().map(|(path, text)| (&**path, &**text)));
        let commit = format!("{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.files));
        let repository =
            &ThisRepository { commit, urls: vec![URL.into()], branches: vec!["main".into()], ..Default::default() };
        let (options, host) = (&self.options, self.has_host.then_some(&self.cluster.records as &dyn Host));
        let load = Load {
            readers: &[&Flux, &ArgoCd],
            tree,
            options,
            repository,
            is_in_scope: &|namespace| ["shop", "other"].contains(&namespace),
            host,
            live: Some(&self.cluster),
            remotes: Some(&self.servers),
        };
        let (contents, errors) = self.expander.expand(self.loader.hosted(tree, options, host), load);
        for released in &contents.releases {
            let record = release::write_record(std::slice::from_ref(&released.release)).unwrap();
            self.cluster.records.0.insert(released.id.clone(), record);
        }
        (contents, errors)
    }

    /// The root is sound.
    #[track_caller]
    pub fn load(&mut self) -> Commit {
        let (contents, errors) = self.try_load();
        assert_eq!(shown(&errors), "");
        Commit(contents)
    }

    /// So is every app.
    #[track_caller]
    pub fn load_all(&mut self) -> Commit {
        self.load().with_unknown(&[])
    }
}

pub fn tree<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> MemoryTree {
    let mut tree = MemoryTree::default();
    files.into_iter().for_each(|(path, text)| tree.insert(path, text.as_bytes().into()));
    tree
}

pub fn shown(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect()
}

pub struct Commit(pub Contents);

impl Commit {
    /// Each object, and the last part of its app's name.
    pub fn objects(&self) -> Vec<String> {
        let show = |object: &Object| format!("{object} of {}", object.app().map_or("root", |app| app.name()));
        let mut names: Vec<_> = self.0.objects.iter().map(show).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn object(&self, name: &str) -> &Object {
        let found = self.0.objects.iter().find(|object| object.to_string().ends_with(name));
        found.unwrap_or_else(|| panic!("{name} is not among {:?}", self.objects()))
    }

    pub fn apps(&self) -> Vec<&str> {
        self.0.apps.iter().map(|app| app.name.name()).collect()
    }

    #[track_caller]
    pub fn app(&self, name: &str) -> &App {
        self.0.apps.iter().find(|app| app.name.name() == name).unwrap()
    }

    /// Asserts that exactly these apps are unknown, each with these words in its errors.
    #[track_caller]
    pub fn with_unknown(self, wanted: &[(&str, &str)]) -> Self {
        let errors = |app: &App| Some((app.name.name().to_owned(), shown(&app.unknown.as_ref()?.errors)));
        let found: BTreeMap<_, _> = self.0.apps.iter().filter_map(errors).collect();
        let has = |(app, words): &(&str, &str)| found.get(*app).is_some_and(|errors| errors.contains(words));
        assert!(found.len() == wanted.len() && wanted.iter().all(has), "{found:#?}");
        self
    }
}

#[derive(Default)]
pub struct Cluster {
    /// The one key of each object, by the object's name. Absent for a read that fails.
    pub data: BTreeMap<&'static str, Option<(&'static str, &'static str)>>,
    pub reads: RefCell<Vec<String>>,
    records: Records,
}

impl Live for Cluster {
    fn read(&self, _: DataKind, namespace: &str, name: &str) -> Result<Option<Bytes>, String> {
        self.reads.borrow_mut().push(format!("{namespace}/{name}"));
        let data = self.data.get(name).map(|data| data.ok_or("the server is down")).transpose()?;
        Ok(data.map(|(key, value)| Arc::new([(key.to_owned(), value.into())].into())))
    }
}

#[derive(Default)]
struct Records(BTreeMap<ReleaseId, Vec<u8>>);

impl Host for Records {
    fn history(&self, id: &ReleaseId, _: &BTreeMap<ReleaseId, String>) -> Result<History, String> {
        let progress = Progress { is_installed: Some(true), deployed_as: None, is_retry: false };
        let recorded =
            |record: &Vec<u8>| History::Recorded { revisions: release::read_record(record).unwrap(), progress };
        Ok(self.0.get(id).map_or(History::New, recorded))
    }

    fn has_another_version(&self, _: &Object) -> Result<bool, String> {
        Ok(false)
    }

    fn look_up(&self, query: &Query) -> Result<Answer, String> {
        let found = serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "looked-up"}});
        Ok(if query.name.as_deref() == Some("looked-up") { Answer::Found(found) } else { Answer::Nothing })
    }

    fn allows_lookup(&self) -> bool {
        true
    }

    fn applies_definitions(&self) -> bool {
        false
    }
}

/// One git repository and one chart, which are down while they are absent.
#[derive(Default)]
pub struct Servers {
    pub repository: Option<Arc<MemoryTree>>,
    pub chart: Option<FetchedChart>,
}

fn down() -> RemoteError {
    RemoteError { kind: RemoteErrorKind::Unavailable, message: "the server is down".into(), remedy: "wait".into() }
}

impl Remotes for Servers {
    fn chart(&self, _: &ChartRequest) -> Result<FetchedChart, RemoteError> {
        self.chart.clone().ok_or_else(down)
    }

    fn repository(&self, request: &RepositoryRequest) -> Result<FetchedRepository, RemoteError> {
        let tree = self.repository.clone().ok_or_else(down)?;
        Ok(FetchedRepository { url: request.url.clone(), commit: "c".repeat(40), tree })
    }

    fn file(&self, _: &str) -> Result<FetchedFile, RemoteError> {
        Err(down())
    }
}

fn document(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}\n")
}

/// A name may be followed by more metadata.
pub fn config_map(name: &str, data: &str) -> String {
    document("v1", "ConfigMap", name, &format!("data: {{{data}}}"))
}

pub fn secret(name: &str, data: &str) -> String {
    document("v1", "Secret", name, &format!("stringData: {{{data}}}"))
}

pub fn kustomization_from(source: &str, name: &str, path: &str, fields: &[&str]) -> String {
    let fields: String = fields.iter().map(|field| format!("\n  {field}")).collect();
    let spec =
        format!("spec:\n  path: {path}\n  prune: true\n  sourceRef: {{kind: GitRepository, name: {source}}}{fields}");
    document("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, &spec)
}

/// It builds the folder of its name.
pub fn kustomization(name: &str, fields: &[&str]) -> String {
    kustomization_from("flux-system", name, name, fields)
}

pub fn git_repository(name: &str, url: &str) -> String {
    let spec = format!("spec: {{url: '{url}', ref: {{branch: main}}}}");
    document("source.toolkit.fluxcd.io/v1", "GitRepository", name, &spec)
}

/// Of the folder `chart`.
pub fn helm_release(name: &str, fields: &[&str]) -> String {
    let fields: String = fields.iter().map(|field| format!("\n  {field}")).collect();
    let chart = "chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: flux-system}}}";
    document("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, &format!("spec:\n  {chart}{fields}"))
}

pub const CHART: (&str, &str) = ("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.10.0}");
