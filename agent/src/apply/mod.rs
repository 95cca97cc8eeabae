//! Carries a plan out. No other code writes the objects of a repository.

mod write;

pub use write::{Applied, Detail, Removed, WriteError, Writer};
