//! What a round needs to be told, and to ask.

use std::collections::BTreeMap;
use std::path::PathBuf;

use croft_git::{Cache, Remote};
use croft_manifests::{Diagnostic, Loader, Object, Options, Tree};
use croft_registry::{Helper, HostSettings};

use crate::reference::{Repository, glob};

/// How registries are reached.
#[derive(Debug, Clone, PartialEq)]
pub struct RegistrySettings {
    /// Hosts, with or without a port, whose certificates are not checked and which may speak plain HTTP.
    pub insecure_hosts: Vec<String>,
    /// PEM certificates that are trusted besides the system's.
    pub ca: Option<Vec<u8>>,
    /// Requests a second, for each host.
    pub rps: f64,
    pub burst: u32,
    /// Log each request.
    pub trace: bool,
    /// Globs on a repository's full name. None means all.
    pub include: Vec<String>,
    /// Wins over `include`.
    pub exclude: Vec<String>,
    /// Repositories whose build time is read from a label.
    pub timestamp_labels: Vec<String>,
    /// A Docker config file with logins besides those of the pull Secrets.
    pub docker_config: Option<PathBuf>,
}

impl Default for RegistrySettings {
    fn default() -> Self {
        Self {
            insecure_hosts: Vec::new(),
            ca: None,
            rps: 200.0,
            burst: 125,
            trace: false,
            include: Vec::new(),
            exclude: Vec::new(),
            timestamp_labels: Vec::new(),
            docker_config: None,
        }
    }
}

impl RegistrySettings {
    /// With no guard: a cluster's images are often on its own network.
    pub(crate) fn for_hosts(&self) -> HostSettings {
        let Self { insecure_hosts, ca, rps, burst, trace, .. } = self.clone();
        HostSettings { insecure_hosts, ca, rps, burst, trace, guard: None }
    }

    pub(crate) fn scans(&self, repository: &Repository) -> bool {
        (self.include.is_empty() || any_matches(&self.include, repository)) && !any_matches(&self.exclude, repository)
    }

    pub(crate) fn dates_by_label(&self, repository: &Repository) -> bool {
        any_matches(&self.timestamp_labels, repository)
    }
}

fn any_matches(globs: &[String], repository: &Repository) -> bool {
    let name = repository.to_string();
    globs.iter().any(|pattern| glob(pattern, &name))
}

/// The settings of one round.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub registry: RegistrySettings,
    /// Where objects without a namespace go.
    pub default_namespace: String,
    pub mode: Mode,
    /// The followed branch if absent.
    pub push_branch: Option<String>,
    pub author: String,
    pub email: String,
    /// Appended to the commit message as it is.
    pub commit_suffix: String,
}

/// What becomes of an update.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Mode {
    /// It is listed.
    #[default]
    List,
    /// It is listed with this reason for not pushing it.
    Withhold(String),
    /// It is committed and pushed.
    Push,
}

/// Loads a tree as the caller does, such as with its remotes. It gives all the objects, or all that is wrong.
pub type Render<'a> = &'a dyn Fn(&mut Loader, &dyn Tree, &Options) -> Result<Vec<Object>, Vec<Diagnostic>>;

/// The repository. It is not touched unless there is an update.
pub struct Git<'a> {
    pub cache: &'a mut Cache,
    pub remote: &'a Remote,
    /// How the repository is rendered.
    pub options: &'a Options,
    /// Keys of which one must have signed a commit before it is rendered.
    pub signers: Option<&'a BTreeMap<String, Vec<u8>>>,
}

/// What automation asks of the cluster. An error is a sentence with a remedy, and holds no secret.
pub trait Cluster: Sync {
    /// Refuses a namespace that is out of scope. It sends no request.
    fn check_scope(&self, namespace: &str) -> Result<(), String>;
    /// The names in a ServiceAccount's `imagePullSecrets`; none if there is no such account.
    fn pull_secrets_of(&self, namespace: &str, account: &str) -> Result<Vec<String>, String>;
    /// The Docker config file in a Secret.
    fn docker_config(&self, namespace: &str, secret: &str) -> Result<Vec<u8>, String>;
    /// The credential helper that the settings name for a repository. It sends no request.
    fn credential_helper(&self, _repository: &Repository) -> Option<Helper> {
        None
    }
    /// Why the live object must be left alone, if it must. Asked only when it has an update.
    fn hold(&self, namespace: &str, object: &Object) -> Result<Option<String>, String>;
    /// Why nothing may be pushed now, if so. Asked right before a push, since a pause may have begun during the scan.
    fn pause(&self) -> Result<Option<String>, String>;
}
