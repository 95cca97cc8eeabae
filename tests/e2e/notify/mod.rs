//! Notifications, to receivers on loopback.

mod delivery;
mod events;

use croft_tests::prelude::*;

const JOURNAL: &str = "ConfigMap/croft-state-notify";

/// A tenant whose croft notifies one webhook, through the Secret `hook`.
fn with_webhook() -> (Tenant, Receiver) {
    let (t, receiver) = (Tenant::new(), Receiver::start());
    t.croft.set("notify", json!([receiver.target(&t, "webhook", "hook")]));
    (t, receiver)
}

/// Waits until croft has stored that it has nothing more to deliver.
fn wait_until_recorded(t: &Tenant) {
    wait_until("nothing waits", || text(&t.field(JOURNAL, "/data/journal.json")).contains(r#""waiting":[]"#));
}
