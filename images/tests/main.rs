//! Whole rounds against a real registry and a real git repository.

#![expect(clippy::unwrap_used, reason = "a helper that fails must fail its test")]

mod access;
mod allowance;
mod challenges;
mod charts;
mod publishing;
mod scanning;
mod shop;
mod writing;

/// The git cache runs this test as its child process.
#[test]
fn git_child() {
    assert!(croft_git::child_main().is_none());
}
