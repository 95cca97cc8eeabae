//! One round: scan, and only if there is an update, go to git.

use std::collections::{BTreeMap, BTreeSet};

use croft_manifests::Object;

use crate::keyring::Keyring;
use crate::publish::publish;
use crate::report::{Reason, Report, Row};
use crate::scanner::{Reverted, Scanner};
use crate::settings::{Cluster, Git, Render, Settings};
use crate::targets::{Key, Target, targets};

/// Image automation for one repository. It remembers build times and reverted tags, only to save requests.
#[derive(Default)]
pub struct Automation {
    scanner: Scanner,
    reverted: Reverted,
}

impl Automation {
    /// For a caller that makes only one round. Otherwise a round dates a limited number of each repository's tags.
    pub fn dating_all_tags() -> Self {
        Self { scanner: Scanner::dating_all_tags(), ..Self::default() }
    }

    /// Finds a candidate for each automated container in `objects`, and makes at most one commit.
    ///
    /// `objects` may be out of date: an update is decided again on the newest commit before it is written.
    /// This blocks, and must not be called on an async runtime's thread.
    pub fn round(&mut self, objects: &[Object], settings: &Settings, cluster: &dyn Cluster, git: &mut Git) -> Report {
        self.round_with(objects, settings, cluster, git, &|loader, tree, options| {
            Ok(loader.load(tree, options)?.objects)
        })
    }

    /// As [`round`](Self::round), for a repository that takes more than a plain load.
    pub fn round_with(
        &mut self,
        objects: &[Object],
        settings: &Settings,
        cluster: &dyn Cluster,
        git: &mut Git,
        render: Render,
    ) -> Report {
        self.scanner.start_round(&settings.registry);
        let keyring = Keyring::new(cluster, settings.registry.docker_config.as_deref());
        let mut round =
            Round { memory: self, settings, cluster, keyring, holds: BTreeMap::new(), keys: BTreeSet::new() };
        let targets = round.targets(objects);
        let mut report = Report { rows: round.rows(&targets), commit: None };
        if report.rows.iter().any(is_due) {
            match publish(&mut round, git, render) {
                Ok(published) => report = published,
                Err(cause) => settle(&mut report.rows, |tag| Reason::PushFailed { tag, cause: cause.clone() }),
            }
        }
        let keys = round.keys;
        self.reverted.retain(|key, _| keys.contains(key));
        self.scanner.end_round();
        report
    }
}

pub(crate) struct Round<'a> {
    memory: &'a mut Automation,
    pub settings: &'a Settings,
    pub cluster: &'a dyn Cluster,
    keyring: Keyring<'a>,
    /// What the cluster said of each object that has an update.
    holds: BTreeMap<String, Result<Option<String>, String>>,
    /// The containers that were seen. What is remembered of others is dropped.
    keys: BTreeSet<Key>,
}

impl Round<'_> {
    pub fn targets(&mut self, objects: &[Object]) -> Vec<Target> {
        let mut targets = targets(objects, &self.settings.default_namespace);
        for target in &mut targets {
            self.keys.insert(target.key());
            if let Err(why) = self.cluster.check_scope(&target.namespace) {
                target.scan = Err(Reason::Held(why));
            }
        }
        targets
    }

    /// A row for each target. Called again in the same round, it asks the registries nothing twice.
    pub fn rows(&mut self, targets: &[Target]) -> Vec<Row> {
        let mut rows = self.memory.scanner.rows(targets, &self.keyring, &self.memory.reverted);
        for (row, target) in rows.iter_mut().zip(targets).filter(|(row, _)| is_due(row)) {
            let ask = || self.cluster.hold(&target.namespace, &target.object);
            match self.holds.entry(row.object.clone()).or_insert_with(ask) {
                Ok(None) => {}
                Ok(Some(why)) => row.reason = Reason::Held(why.clone()),
                Err(cause) => settle(std::slice::from_mut(row), |tag| Reason::PushFailed { tag, cause: cause.clone() }),
            }
        }
        rows
    }

    pub fn pass_over(&mut self, target: &Target, tag: &str) {
        self.memory.reverted.entry(target.key()).or_default().insert(tag.to_owned());
    }
}

/// Whether the row has an update that nothing has stopped so far.
pub(crate) fn is_due(row: &Row) -> bool {
    matches!(row.reason, Reason::Available { .. })
}

/// Says what became of each update that is due.
pub(crate) fn settle(rows: &mut [Row], outcome: impl Fn(String) -> Reason) {
    for row in rows {
        if let Reason::Available { tag } = &row.reason {
            row.reason = outcome(tag.clone());
        }
    }
}
