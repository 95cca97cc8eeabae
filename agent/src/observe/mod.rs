//! All that is known of the cluster.

mod autoscalers;
pub mod health;
mod own_objects;
mod pods;
mod store;

pub use autoscalers::autoscaled;
pub use own_objects::own_among;
pub use pods::{foreign_pods, users_of};
pub use store::{Found, Store};
