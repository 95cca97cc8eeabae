//! Carries a plan out. No other code writes the objects of a repository.

mod audit;
mod change_set;
mod executor;
mod fights;
mod forget;
mod reach;
mod records;
mod retries;
mod warnings;
mod write;

pub use audit::content_drift;
pub use change_set::{ChangeSet, Progress, Written};
pub use executor::{Executor, Removal};
pub use forget::{delete_state, release_all};
pub use reach::Reach;
pub use records::delete_record;
pub use retries::Retries;
pub use warnings::ServerWarnings;
pub use write::{Detail, Predecessors, Writer};
