//! Everything that talks to the API server.

mod access;
mod client;
mod connect;
mod discovery;
mod error;
mod fence;
pub(crate) mod lease;
mod problem;
mod request;
mod rights;
pub(crate) mod secret;
mod secret_cache;
mod state_store;
pub(crate) mod token;
mod warnings;
mod watch;
mod watch_set;

pub use access::Cluster;
pub(crate) use client::parse;
pub use client::{Api, Limits};
pub use connect::{ConnectError, Target};
pub use discovery::{Discovery, Resource, capabilities};
pub use error::{ApiError, Cause, Status};
pub use fence::Fence;
pub use request::{Request, escape};
pub use rights::{AccessError, Need, Rights};
pub use secret::SecretData;
pub use secret_cache::Secrets;
pub(crate) use state_store::config_maps;
pub use state_store::{Installed, StateError, Stored};
pub use warnings::WarningSink;
pub use watch::Seen;
pub use watch_set::{WatchSet, Watched};
