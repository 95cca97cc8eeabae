//! Flux and Argo CD repositories, read as apps.

mod accounts;
mod adoption;
mod flux_tree;
mod order;
