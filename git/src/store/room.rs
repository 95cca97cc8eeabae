//! Getting by on a disk that is nearly or quite full.
//!
//! A deleted pack frees nothing while it is open. So readers keep few open, and only the others are deleted: an open
//! one still spares the server's next pack all that it holds.

use std::{collections::BTreeSet, fs::File, path::Path, sync::Arc};

use gix::ObjectId;

use super::{
    Ledger, Store,
    compact::{RECENT_COMMITS, SLACK_BYTES, reachable},
    folder::sweep,
    pack::Pack,
};

impl Store {
    /// Whether the disk lacks room for the growth that is usually allowed between two clean-ups.
    pub fn is_cramped(&self) -> bool {
        let room = self.packs.first().and_then(|pack| pack.room_beside());
        room.is_some_and(|room| room < self.ledger.bytes() + SLACK_BYTES)
    }

    /// Just the packs that hold the commit's files, if all of those are here.
    pub fn only_for(&self, commit: ObjectId) -> Option<Arc<Self>> {
        let objects = reachable(self, &[commit]).ok()?.into_keys();
        let numbers: BTreeSet<_> = objects.map(|id| Some(self.position(id)?.0)).collect::<Option<_>>()?;
        let packs: Vec<_> = numbers.into_iter().map(|number| Arc::clone(&self.packs[number])).collect();
        let records = packs.iter().map(|pack| pack.record.clone()).collect();
        let ledger = Ledger { packs: records, commits: vec![commit.to_string()], settled_bytes: 0 };
        Some(Arc::new(Self { ledger, packs, lacks_object: Default::default() }))
    }
}

/// Deletes the packs that nobody has open, unless another process is at work in the folder. Says whether it did.
///
/// Of the latest commits and those in `retain`, the ones that the other packs hold in full stay known.
pub(crate) fn make_room(folder: &Path, retain: &[ObjectId]) -> bool {
    let Some(_lock) = File::open(folder).ok().filter(|lock| lock.try_lock().is_ok()) else { return false };
    let Some(before) = Ledger::read(folder) else { return false };
    let mut ledger = before.clone();
    ledger.packs.retain(|record| Pack::is_open(folder, record));
    if ledger.packs.len() == before.packs.len() {
        return false;
    }
    let Ok(rest) = Store::of(folder, ledger.clone(), None) else { return false };
    let wanted = before.recent_commits().take(RECENT_COMMITS).chain(retain.iter().copied());
    let whole: Vec<_> = wanted.filter(|id| rest.only_for(*id).is_some()).map(|id| id.to_string()).collect();
    ledger.commits.retain(|id| whole.contains(id));
    ledger.settled_bytes = ledger.bytes();
    // The new ledger needs room too. Until it is written, the old one names missing packs, and so counts for nothing.
    let swept = sweep(folder, &ledger).is_ok();
    if !ledger.packs.is_empty() {
        let _ = ledger.write(folder);
    }
    swept
}
