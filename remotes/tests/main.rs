//! The library against real chart repositories, registries and git servers.

#![allow(clippy::unwrap_used)]

mod artifacts;
mod bad_answers;
mod cache;
mod charts;
mod files;
mod git_sources;
mod large_index;
mod logins;
mod mirrors;
mod registries;
mod repositories;
mod signatures;
mod support;

/// The tests run this binary again with this one test, which is how it becomes git's child.
#[test]
fn an_ordinary_process_is_not_a_child() {
    assert!(croft_git::child_main().is_none());
}
