//! Changes the cache's folder, one process at a time.

use std::{
    collections::HashSet,
    fs::{self, DirBuilder, File},
    io::{self, BufRead},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use gix::{ObjectId, odb::pack};
use rustix::io::Errno;

use super::{
    Ledger, Store,
    ledger::{LEDGER, PackRecord, pack_file},
};
use crate::{GitError, HASH, error::causes};

/// The right to change the folder. The kernel takes it back when the process ends, so it cannot go stale.
pub(crate) struct Folder {
    path: PathBuf,
    pub(super) ledger: Ledger,
    store: Arc<Store>,
    _lock: File,
}

impl Folder {
    /// Waits for the lock. The folder is emptied if it is damaged, or if `rebuild` is set.
    pub fn lock(path: &Path, rebuild: bool) -> Result<Self, GitError> {
        let failed = |error| GitError::storage(path, error);
        if path.is_file() {
            fs::remove_file(path).map_err(failed)?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed)?;
        let lock = File::open(path).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let store = match Store::open(path, None) {
            Ok(store) if !rebuild => store,
            _ => Store::of(path, Ledger::default(), None)?,
        };
        sweep(path, &store.ledger).map_err(failed)?;
        Ok(Self { path: path.to_owned(), ledger: store.ledger.clone(), store, _lock: lock })
    }

    /// Removes what a killed process left, unless another is at work.
    pub fn tidy(path: &Path) {
        if let Ok(lock) = File::open(path)
            && lock.try_lock().is_ok()
        {
            let _ = sweep(path, &Ledger::read(path).unwrap_or_default());
        }
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Indexes a pack, which may be thin. It counts for nothing until [`Self::record`].
    pub fn add_pack(&mut self, input: &mut dyn BufRead) -> Result<(), GitError> {
        // Each thread would hold whole objects, and a pod has little memory.
        let options = pack::bundle::write::Options { thread_limit: Some(1), ..Default::default() };
        let (mut progress, never) = (gix::progress::Discard, AtomicBool::new(false));
        let bases = Some(&*self.store);
        let written =
            pack::Bundle::write_to_directory(input, Some(&self.path), &mut progress, &never, bases, HASH, options)
                .map_err(|error| self.classify_failure(&error))?;
        if written.data_path.is_none() {
            return Ok(());
        }
        let name = written.index.data_hash.to_string();
        let record = PackRecord::of(&self.path, &name).map_err(|error| GitError::storage(&self.path, error))?;
        self.ledger.packs.retain(|pack| pack.name != name);
        self.ledger.packs.push(record);
        self.store = Store::of(&self.path, self.ledger.clone(), Some(&self.store))?;
        Ok(())
    }

    /// Notes that `wanted` and its `ancestors` are complete, and makes the new packs visible.
    pub fn record(&mut self, wanted: ObjectId, ancestors: &[ObjectId]) -> Result<(), GitError> {
        let new = ancestors.iter().filter(|id| !self.ledger.has_commit(**id));
        let mut commits: Vec<_> = new.map(ObjectId::to_string).collect();
        commits.append(&mut self.ledger.commits);
        let wanted = wanted.to_string();
        commits.retain(|id| *id != wanted);
        commits.push(wanted);
        self.ledger.commits = commits;
        if self.ledger.packs.len() == 1 || !ancestors.is_empty() {
            self.ledger.settled_bytes = self.ledger.bytes();
        }
        self.save()
    }

    pub(super) fn save(&mut self) -> Result<(), GitError> {
        let saved = self.ledger.write(&self.path).and_then(|()| sweep(&self.path, &self.ledger));
        saved.map_err(|error| GitError::storage(&self.path, error))
    }

    /// A pack fails because of the cache, the disk or the sender.
    fn classify_failure(&self, error: &gix::Error) -> GitError {
        let text = causes(error);
        let of_disk = [Errno::NOSPC, Errno::DQUOT, Errno::FBIG, Errno::ROFS, Errno::ACCESS, Errno::PERM, Errno::NOENT];
        if self.store.is_damaged() {
            GitError::Damaged(text)
        } else if of_disk.iter().any(|errno| text.contains(&io::Error::from(*errno).to_string())) {
            GitError::storage(&self.path, text)
        } else {
            GitError::Transfer(text)
        }
    }
}

/// Deletes every file that the ledger does not account for.
pub(super) fn sweep(folder: &Path, ledger: &Ledger) -> io::Result<()> {
    let files = ledger.packs.iter().flat_map(|pack| ["pack", "idx"].map(|end| pack_file(folder, &pack.name, end)));
    let wanted: HashSet<_> = files.chain((!ledger.packs.is_empty()).then(|| folder.join(LEDGER))).collect();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !wanted.contains(&entry.path()) {
            if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }?;
        }
    }
    Ok(())
}
