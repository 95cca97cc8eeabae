//! Charts, git repositories and files from other servers: only where allowed, pinned, and cached.
//!
//! A [`Fetcher`] owns the cache. Each load of a tree gets a [`Session`], which answers what the tree asks for and
//! records a [`Pin`] for each answer. Given those pins, a later session gives the same answers, from the cache if it
//! can. [`Fetcher::refresh`] moves the pins that float. All of it blocks.

mod allow;
mod cache;
mod chart;
mod digest;
mod failure;
mod fetcher;
mod file;
mod index;
pub mod limits;
mod load;
mod location;
mod logins;
mod pin;
mod policy;
mod repository;
mod session;
mod web;

pub use fetcher::{Fetcher, Refreshed};
pub use pin::{Pin, PinKind};
pub use policy::{Allowed, Policy, Progress, Secrets};
pub use session::Session;
