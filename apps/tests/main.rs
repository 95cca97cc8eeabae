//! Expansion as its callers see it, with the real kustomize, helm and sops.

#![allow(clippy::unwrap_used)]

mod argocd;
mod charts;
mod expansion;
mod references;
mod reuse;
mod secrets;
mod support;
