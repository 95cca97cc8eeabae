//! All that is known of the cluster.

pub mod health;
mod neighbours;
mod store;

pub use store::{Found, Store};
