use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

pub use croft_manifests::RemoteErrorKind::{Missing, NotAllowed, Refused, Unavailable};
pub use croft_manifests::Remotes;
use croft_manifests::{
    ArtifactReference, ArtifactRequest, ChartRequest, FetchedChart, Login, RemoteError, RemoteErrorKind,
    RepositoryRequest,
};
pub use croft_remotes::{Allowed, Fetcher, Pin, Policy, Session};
pub use croft_test_git::{Answer, Auth, Fault, FileServer};
use croft_tests::registry::Registry;
use tempfile::TempDir;

pub const NOTHING: [&str; 0] = [];
const INNER: &str = "CROFT_TEST_INNER";

/// A fetcher in a folder of its own, which is also the home of git's children.
pub struct Client {
    pub fetcher: Fetcher,
    pub policy: Policy,
    pub home: TempDir,
}

impl Client {
    pub fn allowing(urls: &[&str]) -> Self {
        Self::with(urls.iter().map(|url| entry(url)).collect())
    }

    pub fn with(allowed: Vec<Allowed>) -> Self {
        let home = TempDir::with_prefix("croft-remotes.").unwrap();
        let policy = Policy { allowed, timeout: Duration::from_secs(120), ..Policy::default() };
        Self { fetcher: fetcher(home.path(), "test"), policy, home }
    }

    /// The first entry gets a Secret with this data.
    pub fn set_secret(&mut self, data: &[(&str, &str)]) {
        let data: BTreeMap<_, _> =
            data.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect();
        self.policy.allowed[0].secret_name = Some("login".into());
        self.policy.secrets = Arc::new(move |_| Ok(data.clone()));
    }

    pub fn session(&self, known: &[Pin]) -> Session {
        self.fetcher.session(self.policy.clone(), known)
    }

    /// The pins that `ask` leaves.
    pub fn pins<T>(&self, ask: impl FnOnce(&Session) -> Result<T, RemoteError>) -> Vec<Pin> {
        let session = self.session(&[]);
        ask(&session).unwrap();
        session.pins()
    }

    /// The same, and later refreshes have that load's logins and keys.
    pub fn load<T>(&mut self, known: &[Pin], ask: impl FnOnce(&Session) -> Result<T, RemoteError>) -> Vec<Pin> {
        let session = self.session(known);
        ask(&session).unwrap();
        self.policy.app_access = session.app_access();
        session.pins()
    }

    /// A refresh in which nothing fails.
    #[track_caller]
    pub fn refresh(&self, pins: &[Pin]) -> Vec<Pin> {
        let refreshed = self.fetcher.refresh(&self.policy, pins);
        assert_eq!(refreshed.failures, []);
        refreshed.pins
    }

    /// A refresh that keeps the one pin, and lists it.
    #[track_caller]
    pub fn failed_refresh(&self, pins: &[Pin]) -> Result<(), RemoteError> {
        let refreshed = self.fetcher.refresh(&self.policy, pins);
        let [(pin, error)] = &refreshed.failures[..] else { panic!("{refreshed:?}") };
        assert_eq!((&refreshed.pins[..], pin), (pins, &pins[0]));
        Err(error.clone())
    }

    pub fn files(&self) -> Vec<PathBuf> {
        files_under(&self.home.path().join("cache"))
    }

    pub fn delete_cache(&self) {
        fs::remove_dir_all(self.home.path().join("cache")).unwrap();
    }
}

pub fn fetcher(home: &Path, instance: &str) -> Fetcher {
    let (set_home, path) = (format!("HOME={}", home.display()), format!("PATH={}", env::var("PATH").unwrap()));
    let this = env::current_exe().unwrap();
    let variables = ["-i", &path, &set_home, "GIT_CONFIG_NOSYSTEM=1", "CROFT_GIT_CHILD=1"];
    let command = [this.to_str().unwrap(), "--exact", "an_ordinary_process_is_not_a_child"];
    Fetcher::new(&home.join("cache"), instance).with_git_child("env", &[&variables[..], &command].concat())
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files_under(&entry.path())).collect(),
        Err(_) => path.is_file().then(|| path.to_owned()).into_iter().collect(),
    }
}

pub fn entry(url: &str) -> Allowed {
    Allowed { url: url.into(), ..Allowed::default() }
}

pub fn mirrored(url: &str, mirror: &str) -> Allowed {
    Allowed { mirror: Some(mirror.into()), ..entry(url) }
}

pub fn chart(session: &Session, repository: &str, name: &str, version: &str) -> Result<FetchedChart, RemoteError> {
    session.chart(&ChartRequest { repository: repository.into(), name: name.into(), version: version.into() })
}

/// The commit's id, and the text of its one file.
pub fn repository(session: &Session, url: &str, reference: &str) -> Result<(String, String), RemoteError> {
    let reference = (!reference.is_empty()).then(|| reference.to_owned());
    let fetched = session.repository(&RepositoryRequest { url: url.into(), reference })?;
    let file = fetched.tree.list(&fetched.tree.root()).unwrap().remove(0);
    Ok((fetched.commit, String::from_utf8_lossy(&fetched.tree.read(&file).unwrap()).into_owned()))
}

pub fn login(data: &[(&str, &str)]) -> Option<Login> {
    Some(Login(Arc::new(data.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect())))
}

/// A registry, and a client that may fetch all of it.
pub fn registry() -> (Registry, Client) {
    let registry = Registry::start();
    let mut client = Client::allowing(&[&format!("oci://{}", registry.host())]);
    client.policy.insecure_hosts = vec![registry.host().to_owned()];
    (registry, client)
}

/// For the repository `app`.
pub fn artifact(registry: &Registry, reference: ArtifactReference) -> ArtifactRequest {
    let url = format!("oci://{}", registry.image("app"));
    ArtifactRequest { url, reference, layer: None, login: None, cosign_keys: Vec::new() }
}

/// What each request since the last call asked of the repository `app`, without digests.
pub fn pulls(registry: &Registry) -> Vec<String> {
    let short = |target: &str| {
        let path = target.trim_start_matches("/v2/app/").split('?').next().unwrap();
        let digest = path.find("sha256").map_or("", |at| &path[at + "sha256".len()..][..65]);
        path.replace(digest, "")
    };
    registry.take_pulls().iter().map(|pull| short(&pull.target)).collect()
}

pub fn file(session: &Session, url: &str) -> Result<String, RemoteError> {
    Ok(String::from_utf8_lossy(&session.file(url)?.bytes).into_owned())
}

/// Every secret of these tests ends in "marker".
#[track_caller]
pub fn fails<T>(result: Result<T, RemoteError>, kind: RemoteErrorKind, words: &str) -> RemoteError {
    let error = result.err().expect("a failure");
    assert!(
        error.kind == kind && error.to_string().contains(words) && !error.to_string().contains("marker"),
        "{error:?}"
    );
    error
}

/// Bytes that do not compress.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed + 1), next).skip(2).map(|state| (state >> 56) as u8).take(length).collect()
}

/// In a test that [`run_alone`] has started, what it was given.
pub fn inner_value() -> Option<String> {
    env::var(INNER).ok()
}

/// Runs one test in a process of its own, after the words of `wrapper`. Returns what it printed.
pub fn run_alone(wrapper: &[&str], test: &str, value: &str) -> String {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap()).args(["--exact", test, "--nocapture"]).env(INNER, value);
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    printed
}
