//! How one part of an app is built from a tree.

use serde_json::Value;

use super::Twin;
use crate::remote::FetchedChart;

/// Paths are from the tree's root.
#[derive(Clone)]
pub enum Build {
    /// Exactly these files, as plain manifests.
    Files(Vec<String>),
    /// `kustomize build` of a folder.
    Kustomize {
        folder: String,
        /// Takes the place of the folder's own kustomization file, which it then need not have.
        kustomization: Option<Twin<Value>>,
        /// Whether a kustomization may name files that are not below its own folder.
        reads_any_file: bool,
    },
    Chart(Box<ChartBuild>),
    /// Objects that the instruction itself stands for, as the Applications of an ApplicationSet.
    Objects(Vec<Twin<Value>>),
}

#[derive(Clone)]
pub enum ChartSource {
    /// A folder with a `Chart.yaml`, or an archive.
    Path(String),
    Fetched(FetchedChart),
}

/// A chart as a release.
#[derive(Clone)]
#[non_exhaustive]
pub struct ChartBuild {
    pub source: ChartSource,
    /// `.Release.Name`.
    pub release: String,
    /// `.Release.Namespace`.
    pub namespace: String,
    /// Where Helm kept its records of the release, if not in `namespace`.
    pub storage_namespace: Option<String>,
    /// Takes the place of the chart's own `values.yaml`.
    pub default_values: Option<Twin<Value>>,
    /// Given to Helm as one values file.
    pub values: Twin<Value>,
    pub mode: HelmMode,
    pub install_hooks: bool,
    pub upgrade_hooks: bool,
    pub definitions: Definitions,
    pub validates_schema: bool,
    /// Takes the place of the cluster's version.
    pub kube_version: Option<String>,
    /// Offered besides the cluster's APIs.
    pub api_versions: Option<Vec<String>>,
    /// Kustomizations without `resources`, which the chart's objects go through in turn.
    pub post_renderers: Vec<Twin<Value>>,
    /// Whether hooks go through them too.
    pub post_renders_hooks: bool,
}

impl ChartBuild {
    /// As `helm upgrade --install` with no flags.
    pub fn new(source: ChartSource, release: &str, namespace: &str) -> Self {
        Self {
            source,
            release: release.to_owned(),
            namespace: namespace.to_owned(),
            storage_namespace: None,
            default_values: None,
            values: Twin::plain(Value::Null),
            mode: HelmMode::Release,
            install_hooks: true,
            upgrade_hooks: true,
            definitions: Definitions::AsSet,
            validates_schema: true,
            kube_version: None,
            api_versions: None,
            post_renderers: Vec::new(),
            post_renders_hooks: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum HelmMode {
    /// As under Helm: an install, then upgrades, with `lookup`.
    Release,
    /// As under Argo CD: always an install, and `lookup` finds nothing. Generated values are kept all the same.
    Template,
}

/// What becomes of a chart's `crds/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Definitions {
    /// What `render.helm.crds` says.
    AsSet,
    Skip,
}
