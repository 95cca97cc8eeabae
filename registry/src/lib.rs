//! A client for the reading half of the OCI distribution specification. Every call blocks.
//!
//! A [`Client`] downloads from one repository. [`scan`] asks about many, round after round, for image automation.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use croft_registry::{Access, Client, Repository};
//!
//! let mut client = Client::new(Repository::from_url("oci://registry.example/charts/db")?, Access::default());
//! let (manifest, mut archive) = (client.manifest("1.2.3")?, Vec::new());
//! client.blob(manifest.chart()?, 20 << 20, Duration::from_secs(120), &mut archive)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
mod challenge;
mod client;
mod credentials;
mod digest;
mod docker_config;
mod error;
mod exchange;
mod helper;
mod host;
mod login;
mod manifest;
pub mod reference;
mod referrers;
mod registry_error;
pub mod scan;
pub mod semver;
mod session;
mod tags;
mod throttle;
mod token;
mod user_config;

pub use client::{Access, Client};
pub use credentials::Credentials;
pub use docker_config::DockerConfig;
pub use error::{Error, ErrorKind};
pub use helper::{Helper, Helpers};
pub use host::HostSettings;
pub use login::{Login, LoginSource};
pub use manifest::{Layer, Manifest};
pub use reference::{Image, ReferenceError, Repository};
pub use referrers::Referrer;
pub use registry_error::RegistryError;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed: seed, failure_persistence: None, ..Default::default() }
}
