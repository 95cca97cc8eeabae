//! What to load, and how.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Asks the cluster what it offers.
pub type CapabilitiesSource = Arc<dyn Fn() -> Result<Capabilities, String> + Send + Sync>;

/// The settings of one load.
#[derive(Default, Clone)]
pub struct Options {
    /// Folders or files, from the tree's root. An empty list means the root.
    pub paths: Vec<String>,
    /// Read files as Flux v1 did, and render nothing but a `.flux.yaml`.
    pub flux_v1: bool,
    /// Where objects without a namespace will go. Used only to find duplicates.
    pub default_namespace: Option<String>,
    /// Run the commands of a `.flux.yaml`.
    pub commands: bool,
    /// For all the programs of one load together. Two minutes if absent.
    pub timeout: Option<Duration>,
    pub helm: HelmOptions,
    /// The content of an age key file.
    pub age_keys: Option<String>,
    /// Called only when there is a chart. Without it, Helm assumes a cluster of its own version.
    pub cluster: Option<CapabilitiesSource>,
    /// Where programs are looked for, in place of `PATH`.
    pub search_path: Option<OsString>,
}

/// A key file with no key in it.
const NO_KEY: &str = "# stand-ins in the place of what is encrypted";

impl Options {
    /// Decrypts nothing. Each encrypted value is read as a stand-in, and each such file gets a warning of the kind
    /// [`Decrypt`](crate::DiagnosticKind::Decrypt). What is loaded so must never be applied.
    #[must_use]
    pub fn with_stand_ins(self) -> Self {
        Self { age_keys: Some(NO_KEY.to_owned()), ..self }
    }

    pub fn has_stand_ins(&self) -> bool {
        self.age_keys.as_deref() == Some(NO_KEY)
    }
}

/// How a chart is rendered.
#[derive(Default, Clone, PartialEq, Hash)]
pub struct HelmOptions {
    /// The chart's name if absent.
    pub release_name: Option<String>,
    /// Looked for in the chart's folder, then from the tree's root. Later files win.
    pub values_files: Vec<String>,
    /// Wins over the files. `null` means none.
    pub values: serde_json::Value,
    /// `.Release.Namespace`; `default` if absent.
    pub namespace: Option<String>,
}

/// What a chart sees as `.Capabilities`.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// Such as `v1.34.3`.
    pub kube_version: String,
    /// Each `group/version` and `group/version/Kind`.
    pub api_versions: Vec<String>,
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("paths", &self.paths)
            .field("flux_v1", &self.flux_v1)
            .field("default_namespace", &self.default_namespace)
            .field("commands", &self.commands)
            .field("timeout", &self.timeout)
            .field("helm", &self.helm)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for HelmOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HelmOptions")
            .field("release_name", &self.release_name)
            .field("values_files", &self.values_files)
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
