//! One commit that does everything, for the tests of crashes and faults: it adds a kind, changes, replaces and prunes.

use std::ops::Deref;

use croft_tests::prelude::*;

pub struct Eventful {
    tenant: Tenant,
    lasting: Vec<(&'static str, String)>,
}

fn web(label: &str) -> Value {
    let web = deployment("web", "app:1").annotated("croft.sync/recreate", "true");
    web.with("/spec/selector/matchLabels/app", label).with("/spec/template/metadata/labels/app", label)
}

impl Eventful {
    /// Syncs the commit before it, edits by hand, and commits it.
    pub fn new() -> Self {
        let t = Tenant::new();
        t.deploy(&[config_map("changed", "1"), config_map("same", "1"), secret("pruned", "abc"), web("old")]);
        t.create(&config_map("foreign", "1"));
        t.edit_field("ConfigMap/changed", "/data/by-hand", "1");
        let lasting = ["ConfigMap/changed", "ConfigMap/same", "ConfigMap/foreign"].map(|name| (name, t.uid(name)));
        t.commit(&[config_map("changed", "2"), config_map("same", "1"), service("added"), web("new")]);
        Self { tenant: t, lasting: lasting.into() }
    }

    /// A later commit without the kind that was added.
    pub fn drop_the_new_kind(&self) {
        self.commit(&[config_map("changed", "2"), config_map("same", "1"), web("new")]);
    }

    /// What must hold at any time.
    #[track_caller]
    pub fn assert_unharmed(&self) {
        for (name, uid) in &self.lasting {
            assert_eq!(&self.uid(name), uid, "{name}");
        }
        assert_eq!(self.field("ConfigMap/changed", "/data/by-hand"), "1");
    }

    /// Whether the namespace equals git, which has these Services.
    pub fn equals_git(&self, services: &[&str]) -> bool {
        self.field("ConfigMap/changed", "/data/key") == "2"
            && self.field("Deployment/web", "/spec/selector/matchLabels/app") == "new"
            && self.names("Service") == services
            && self.names("Secret").is_empty()
    }

    #[track_caller]
    pub fn wait_until_synced(&self) {
        wait_until("the namespace equals git", || self.equals_git(&["added"]));
        self.assert_unharmed();
    }
}

impl Deref for Eventful {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}

impl AsRef<Tenant> for Eventful {
    fn as_ref(&self) -> &Tenant {
        &self.tenant
    }
}
