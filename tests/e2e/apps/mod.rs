//! Flux and Argo CD repositories, read as apps.

mod accounts;
mod adoption;
pub mod flux_tree;
mod order;
