//! The crate as its callers see it, held against the real kubectl, kustomize, helm and sops.

#![allow(clippy::unwrap_used)]

mod containment;
mod examples;
mod files;
mod flux;
mod helm;
mod kubectl;
mod kustomize;
mod limits;
mod merge;
mod properties;
mod releases;
mod remotes;
mod reuse;
mod sops;
mod support;
mod trees;
