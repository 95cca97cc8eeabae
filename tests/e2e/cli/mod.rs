//! The commands other than `run` and `sync`.

mod check;
mod diff;
mod identity;
mod pause;
mod status;
