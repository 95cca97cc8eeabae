//! Charts, git repositories, OCI artifacts and files from other servers: only where allowed, pinned, and cached.
//!
//! A [`Fetcher`] owns the cache. Each load of a tree gets a [`Session`], which answers what the tree asks for and
//! records a [`Pin`] for each answer. Given those pins, a later session gives the same answers, from the cache if it
//! can. [`Fetcher::refresh`] moves the pins that float. All of it blocks.

mod allow;
mod artifact;
mod cache;
mod chart;
mod cosign;
mod digest;
mod failure;
mod fetcher;
mod file;
mod index;
pub mod limits;
mod load;
mod location;
mod logins;
mod oci;
mod pin;
mod policy;
mod repository;
mod request;
mod session;
mod tags;
mod web;

pub use fetcher::{Fetcher, Refreshed};
pub use pin::{Pin, PinKind, Terms};
pub use policy::{Allowed, Policy, Progress, Secrets};
pub use request::AppAccess;
pub use session::Session;
