//! All that is known of the cluster, health included.

mod autoscalers;
pub mod health;
mod lister;
mod observed;
mod observer;
mod own_objects;
mod pods;
mod rights;
mod store;
mod survey;
mod unlabelled;
mod updates;
mod watches;

pub use observed::Observed;
pub use observer::{Members, Observer};
pub use pods::{foreign_pods, users_of};
pub use rights::RightsCheck;
pub use store::{Found, Store};
pub use survey::Survey;
