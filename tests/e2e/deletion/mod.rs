//! What is deleted when it leaves git, and what stays.

mod dependents;
mod empty;
mod folders;
mod foreign_marks;
mod gaps;
mod holds;
mod paths;
mod prune;
mod prune_guards;
mod settings;
mod trailer_outage;
mod users;
