//! New image tags, as edits to a repository.
//!
//! An [`Automation`] reads policies from the manifests, asks the registries for tags, and commits each container's
//! best one. It has no access to Kubernetes: what it needs from there comes through [`Cluster`].

mod choose;
mod history;
mod keyring;
mod message;
mod policy;
mod publish;
mod report;
mod round;
mod scanner;
mod settings;
mod targets;
mod write;

pub use croft_registry::{Image, ReferenceError, RegistryError, Repository};
use croft_registry::{reference, semver};
pub use report::{Reason, Report, Row, Severity};
pub use round::Automation;
pub use settings::{Cluster, Git, Mode, RegistrySettings, Render, Settings};
pub use targets::is_automated;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed: seed, failure_persistence: None, ..Default::default() }
}
