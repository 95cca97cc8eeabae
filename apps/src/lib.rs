//! Flux's and Argo CD's resources as instructions.
//!
//! A reader for each tool turns one instruction into a policy and recipes. It knows nothing of git or of the cluster.

mod argocd;
mod flux;
pub mod reader;
mod values;

pub use argocd::ArgoCd;
pub use flux::Flux;
