//! Versions and constraints by the rules of Masterminds/semver 3.1, which Flux v1 used. Cargo's and npm's differ.

mod constraint;
#[cfg(test)]
mod oracle;
mod version;

pub use constraint::Constraint;
pub use version::Version;
