//! All that is known of the cluster, health included.

mod autoscalers;
mod dependents;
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
mod users;
mod watches;

pub use dependents::owned_data;
pub use observed::Observed;
pub use observer::{Members, Observer};
pub use pods::foreign_pods;
pub use rights::RightsCheck;
pub use store::{Found, Store};
pub use survey::Survey;
pub use users::{Usage, users_of};
