//! The agent as a process: following commits, its endpoints, leadership and settings.

mod big_hook;
mod commits;
mod http;
mod kubeconfig;
mod leader;
mod monitoring;
mod other_writers;
mod reload;
