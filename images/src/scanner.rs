//! Gives each automated container a row: its candidate, or the reason for none.

use std::collections::{BTreeMap, BTreeSet};

use croft_registry::RegistryError;
use croft_registry::scan::{MAX_DATED, Registry};

use crate::choose::{Choice, choose};
use crate::keyring::Keyring;
use crate::reference::Repository;
use crate::report::{Reason, Row};
use crate::settings::RegistrySettings;
use crate::targets::{Key, Scan, Target};

/// The tags that were reverted, for each container.
pub(crate) type Reverted = BTreeMap<Key, BTreeSet<String>>;

/// The registries, and what earlier rounds learned from them.
#[derive(Default)]
pub(crate) struct Scanner {
    settings: RegistrySettings,
    registries: BTreeMap<String, Registry>,
    dates_all_tags: bool,
}

/// The containers that use one repository, with their places among the targets.
type Users<'a> = Vec<(usize, &'a Target, &'a Scan)>;

impl Scanner {
    pub fn dating_all_tags() -> Self {
        Self { dates_all_tags: true, ..Self::default() }
    }

    pub fn start_round(&mut self, settings: &RegistrySettings) {
        if self.settings != *settings {
            (self.settings, self.registries) = (settings.clone(), BTreeMap::new());
        }
    }

    pub fn end_round(&mut self) {
        self.registries.retain(|_, registry| registry.end_round());
    }

    /// Hosts are scanned side by side, so that a slow one holds up no other.
    pub fn rows(&mut self, targets: &[Target], keyring: &Keyring, reverted: &Reverted) -> Vec<Row> {
        let Self { settings, registries, dates_all_tags } = self;
        let max_dated = if *dates_all_tags { usize::MAX } else { MAX_DATED };
        let mut work: BTreeMap<&str, BTreeMap<&Repository, Users>> = BTreeMap::new();
        let mut rows = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            let reason = match &target.scan {
                Ok(scan) if settings.scans(&scan.image.repository) => {
                    let repository @ Repository { host, .. } = &scan.image.repository;
                    registries
                        .entry(host.clone())
                        .or_insert_with(|| Registry::new(host, &settings.for_hosts(), max_dated));
                    work.entry(host).or_default().entry(repository).or_default().push((index, target, scan));
                    Reason::UpToDate
                }
                Ok(_) => Reason::Held(
                    "`registry.includeImage`, `.excludeImage` or `.disableScanning` leaves it out".to_owned(),
                ),
                Err(reason) => reason.clone(),
            };
            rows.push(row(target, reason));
        }

        let settings = &*settings;
        std::thread::scope(|threads| {
            let busy = registries.iter_mut().filter_map(|(host, registry)| Some((registry, work.get(host.as_str())?)));
            let scans: Vec<_> = busy
                .map(|(registry, repositories)| {
                    threads.spawn(move || {
                        let each = repositories.iter().flat_map(|(repository, users)| {
                            scan(registry, repository, users, keyring, reverted, settings.dates_by_label(repository))
                        });
                        each.collect::<Vec<_>>()
                    })
                })
                .collect();
            for scan in scans {
                for (index, row) in scan.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                    rows[index] = row;
                }
            }
        });
        rows
    }
}

fn scan(
    registry: &mut Registry,
    repository: &Repository,
    users: &Users,
    keyring: &Keyring,
    reverted: &Reverted,
    by_label: bool,
) -> Vec<(usize, Row)> {
    let slots: Vec<_> = users.iter().map(|(_, target, scan)| (target.namespace.as_str(), &scan.slot)).collect();
    let logins = keyring.search(repository, &slots);
    let mut reader = registry.reader(&repository.path, &logins, by_label);
    let none = BTreeSet::new();
    let mut rows = Vec::new();
    for (index, target, scan) in users {
        let reverted = reverted.get(&target.key());
        let mut row = match choose(&mut reader, &scan.policy, &scan.image, reverted.unwrap_or(&none)) {
            Ok(Choice { candidate: Ok(image), remarks }) => {
                let reason = Reason::Available { tag: image.tag.clone().unwrap_or_default() };
                Row { candidate: Some(image), remarks, ..row(target, reason) }
            }
            Ok(Choice { candidate: Err(reason), remarks }) => Row { remarks, ..row(target, reason) },
            Err(RegistryError::Unfinished) => row(target, Reason::TagsPending),
            Err(error) => {
                row(target, Reason::ScanFailed { repository: repository.to_string(), error: logins.explain(error) })
            }
        };
        row.remarks.extend(logins.errors().into_iter().map(Reason::PullSecretUnreadable));
        rows.push((*index, row));
    }
    rows
}

fn row(target: &Target, reason: Reason) -> Row {
    Row {
        object: target.object_name(),
        source: target.object.source().to_string(),
        container: target.container.clone(),
        policy: target.policy_text.clone(),
        current: target.current.clone(),
        candidate: None,
        reason,
        remarks: Vec::new(),
    }
}
