//! What a person on call can do with rights in the namespace alone.

mod approve;
mod freeze;
mod record;
mod refresh;
mod rollback;
mod windows;

use croft_tests::prelude::*;

/// With no values file.
fn croft(t: &Tenant, arguments: &[&str]) -> Outcome {
    Outcome::of(t.croft.bare_command(arguments), "")
}

fn version(number: u32) -> Vec<Value> {
    vec![config_map("version", &number.to_string()), canary()]
}

#[track_caller]
fn assert_version(t: &Tenant, number: u32) {
    assert_eq!(t.field("ConfigMap/version", "/data/key"), number.to_string());
}

#[track_caller]
fn wait_for_version(t: &Tenant, number: u32) {
    t.wait_for_field("ConfigMap/version", "/data/key", number.to_string());
}

#[track_caller]
fn freeze(t: &Tenant) {
    croft(t, &["freeze", "--reason", "sale weekend"]).succeeded();
}

#[track_caller]
fn wait_for_metrics(agent: &Process, expected: &[(&str, f64)]) {
    let web = Web::of(agent);
    wait_until(&format!("{expected:?}"), || expected.iter().all(|(name, value)| web.metric(name) == *value));
}
