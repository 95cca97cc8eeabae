//! Decisions, with no server. `scene` sets up one moment; `sim` runs whole passes against a model cluster.

mod adoption;
mod manifest;
mod scene;
mod sim;

mod apps;
mod choice;
mod deletion;
mod foreign_marks;
mod gaps;
mod hold_bounds;
mod holds;
mod hooks;
mod jobs;
mod order;
mod pins;
mod plan;
mod random;
mod replacement;
mod rollback;
mod rollout;
mod waves;
