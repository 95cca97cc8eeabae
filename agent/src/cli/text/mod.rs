//! Turning results into text for people. Nothing here reads the cluster or git.

pub mod change;
mod controls;
pub mod finding;
mod headline;
mod notes;
pub mod overview;
pub mod preview;
pub mod style;
