//! Decisions, with no server.

mod manifest;
mod scene;

mod choice;
mod deletion;
mod hold_bounds;
mod plan;
mod replacement;
mod rollout;
