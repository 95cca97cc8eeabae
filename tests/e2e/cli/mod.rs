//! The commands other than `run` and `sync`.

mod advice;
mod check;
mod diff;
mod identity;
mod messages;
mod pause;
mod status;
