//! Making objects equal git, and keeping them so.

mod budgets;
mod drift;
mod exclusive;
mod immutable;
mod objects;
mod ownership;
mod rejected_applies;
mod repeated_keys;
mod replacement;
mod server_side_apply;
mod server_warnings;
mod shared_fields;
mod sops_secret;
