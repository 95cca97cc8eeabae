//! What the settings say about remotes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::request::AppAccess;

/// One entry of the setting `remotes`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Allowed {
    /// A prefix in whole path segments, or `*`.
    pub url: String,
    pub secret_name: Option<String>,
    /// Takes the place of the prefix.
    pub mirror: Option<String>,
    pub credential_helper: Option<String>,
}

/// Reads a Secret's data by its name, or says why it cannot. It is called only when a server is contacted.
pub type Secrets = Arc<dyn Fn(&str) -> Result<BTreeMap<String, Vec<u8>>, String> + Send + Sync>;

/// Is given one line before each download.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// What may be fetched, and how. The default allows nothing.
#[derive(Clone)]
pub struct Policy {
    pub allowed: Vec<Allowed>,
    pub secrets: Secrets,
    /// Registries that may be spoken to without TLS.
    pub insecure_hosts: Vec<String>,
    /// For one download.
    pub timeout: Duration,
    /// ssh host keys, besides those of each Secret.
    pub known_hosts: Option<String>,
    /// Whether the user's Docker config and git and ssh logins may be used, as is right outside a pod.
    pub uses_own_logins: bool,
    /// With these keys, a remote must be signed by one of them, or be fixed by its commit or digest.
    pub signers: Option<BTreeMap<String, Vec<u8>>>,
    /// The URL of the tree that is loaded, for relative URLs.
    pub origin: Option<String>,
    pub progress: Option<Progress>,
    /// For a refresh: from the session that gave the pins.
    pub app_access: AppAccess,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            allowed: Vec::new(),
            secrets: Arc::new(|_| Err("no Secrets are at hand".to_owned())),
            insecure_hosts: Vec::new(),
            timeout: Duration::from_secs(60),
            known_hosts: None,
            uses_own_logins: false,
            signers: None,
            origin: None,
            progress: None,
            app_access: AppAccess::default(),
        }
    }
}
