//! The cluster as a pull request's charts see it: empty, and with releases that exist only for this comparison.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use croft_manifests::Object;
use croft_manifests::release::{Answer, History, Host, Progress, Query, ReleaseId, Released};

use crate::model::setup::Setup;
use crate::source::lock;

pub(super) struct EmptyCluster<'a> {
    setup: &'a Setup,
    /// The base's charts, as if just installed. Both sides start from them, and so share their generated values.
    installed: &'a [Released],
    /// Those that are upgraded although nothing about them has changed.
    upgraded: &'a HashSet<ReleaseId>,
    /// Each release that was begun, and whether it has looked something up.
    begun: Mutex<Vec<(ReleaseId, bool)>>,
}

impl<'a> EmptyCluster<'a> {
    pub fn new(setup: &'a Setup, installed: &'a [Released], upgraded: &'a HashSet<ReleaseId>) -> Self {
        Self { setup, installed, upgraded, begun: Mutex::default() }
    }

    /// Whether a chart that is not among `rendered` may have failed for want of what it looked up.
    pub fn has_disappointed(&self, rendered: &[Released]) -> bool {
        lock(&self.begun).iter().any(|(id, has_asked)| *has_asked && rendered.iter().all(|done| done.id != *id))
    }
}

impl Host for EmptyCluster<'_> {
    fn history(&self, release: &ReleaseId, _: &BTreeMap<ReleaseId, String>) -> Result<History, String> {
        lock(&self.begun).push((release.clone(), false));
        let progress =
            Progress { is_installed: Some(true), deployed_as: None, is_retry: self.upgraded.contains(release) };
        let installed = self.installed.iter().find(|installed| installed.id == *release);
        Ok(installed.map_or(History::New, |it| History::Recorded { revisions: vec![it.release.clone()], progress }))
    }

    fn has_another_version(&self, _: &Object) -> Result<bool, String> {
        Ok(false)
    }

    fn look_up(&self, _: &Query) -> Result<Answer, String> {
        lock(&self.begun).last_mut().into_iter().for_each(|(_, has_asked)| *has_asked = true);
        Ok(Answer::Nothing)
    }

    fn allows_lookup(&self) -> bool {
        self.setup.settings.releases.lookup
    }

    fn applies_definitions(&self) -> bool {
        self.setup.applies_definitions()
    }
}
