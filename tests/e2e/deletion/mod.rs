//! What is deleted when it leaves git, and what stays.

mod empty;
mod holds;
mod paths;
mod prune;
mod prune_guards;
mod settings;
mod trailer_outage;
