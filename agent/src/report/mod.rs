//! How an instance stands, and those who are told.

pub mod events;
pub mod forge;
pub mod journal;
pub mod logging;
pub mod metrics;
pub mod overview;
