//! The settings in force, with the scope that follows from them.

use std::collections::BTreeSet;
use std::sync::Arc;

use croft_config::{Compat, ConfigError, Inputs, Loaded, Scope, Settings};
use croft_manifests::{HelmOptions, Options};

use crate::model::marks::Instance;
use crate::model::problem::Reason;

#[derive(Debug, Clone)]
pub struct Setup {
    pub settings: Settings,
    pub scope: Scope,
    /// Whether `name` was given, and is not just the default.
    pub is_named: bool,
    /// What the values file has that is worth a word.
    pub notes: Vec<String>,
}

impl Setup {
    pub fn load(inputs: &Inputs, release_namespace: &str) -> Result<Arc<Self>, ConfigError> {
        Self::of(croft_config::load(inputs)?, release_namespace)
    }

    pub fn of(loaded: Loaded, release_namespace: &str) -> Result<Arc<Self>, ConfigError> {
        if let Some(word) = loaded.settings.mute.iter().find(|word| Reason::named(word).is_none()) {
            let cause = format!("has {word:?}, which is no reason; write it as `croft status` does, such as Skipped");
            return Err(loaded.invalid("mute", cause));
        }
        Ok(Arc::new(Self {
            is_named: loaded.is_given("name"),
            scope: loaded.settings.scope(release_namespace)?,
            settings: loaded.settings,
            notes: loaded.notes,
        }))
    }

    pub fn instance(&self) -> Instance {
        Instance::new(&self.settings.name, self.scope.release_namespace())
    }

    /// The reasons of the notes that summaries leave out.
    pub fn muted(&self) -> BTreeSet<Reason> {
        self.settings.mute.iter().filter_map(|word| Reason::named(word)).collect()
    }

    pub fn concurrency(&self) -> usize {
        self.settings.api.concurrency.max(1)
    }

    /// Whether a chart's `crds/` is applied.
    pub fn applies_definitions(&self) -> bool {
        self.settings.releases.crds.are_applied_in(&self.scope)
    }

    pub fn is_flux_v1(&self) -> bool {
        self.settings.compat == Compat::FluxV1
    }

    /// How to load manifests, as far as the settings alone say: without SOPS keys and the cluster's capabilities.
    pub fn load_options(&self) -> Options {
        let render = &self.settings.render;
        Options {
            paths: self.settings.git.paths.clone(),
            flux_v1: self.is_flux_v1(),
            default_namespace: Some(self.scope.default_namespace().to_owned()),
            commands: render.commands,
            timeout: Some(render.timeout),
            helm: HelmOptions {
                release_name: render.helm.release_name.clone(),
                values_files: render.helm.values_files.clone(),
                values: render.helm.values.clone(),
                namespace: Some(self.scope.release_namespace().to_owned()),
            },
            ..Options::default()
        }
    }
}

/// Whether this process runs in a pod, where no user's own credentials are about.
pub fn is_in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}
