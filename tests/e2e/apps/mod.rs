//! Flux and Argo CD repositories, read as apps.

mod accounts;
mod adoption;
mod applications;
pub mod flux_tree;
mod order;
