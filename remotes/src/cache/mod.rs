//! The cache on disk. Anything in it may vanish or be changed at any moment, and a write may always fail.
//!
//! Its one folder holds *blobs*, named by the digest of their content; small *notes*, named by the digest of a key;
//! and a folder for each git repository. A file appears only by a rename, and is checked whenever it is read.

mod trim;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::digest::{self, Hasher};
use crate::limits;

const DRAFT: &str = "draft-";
const LARGEST_NOTE: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct Cache {
    folder: PathBuf,
    instance: String,
    pub limit: u64,
    /// The names of what this instance needs.
    retained: Arc<Mutex<BTreeSet<String>>>,
}

pub(crate) fn blob_name(digest: &str) -> String {
    name("blob", digest::parse(digest).as_deref().unwrap_or_default())
}

pub(crate) fn note_name(key: &str) -> String {
    name("note", &digest::of(key.as_bytes()))
}

pub(crate) fn repository_name(url: &str) -> String {
    name("git", &digest::of(url.as_bytes()))
}

/// Not a file: it stands for one commit within the repositories' folders.
pub(crate) fn commit_name(id: &str) -> String {
    format!("commit-{id}")
}

fn name(kind: &str, digest: &str) -> String {
    format!("{kind}-{}", digest.trim_start_matches(digest::PREFIX))
}

impl Cache {
    pub fn new(cache_dir: &Path, instance: &str) -> Self {
        let (folder, instance) = (cache_dir.join("remotes"), instance.to_owned());
        Self { folder, instance, limit: limits::CACHE, retained: Arc::default() }
    }

    /// The blob with this digest, at its start.
    pub fn open(&self, digest: &str) -> Option<File> {
        let (mut file, mut hasher) = (self.used(&blob_name(digest))?, Hasher::default());
        io::copy(&mut file, &mut hasher).ok()?;
        (hasher.finish() == digest && file.rewind().is_ok()).then_some(file)
    }

    /// The blob with this digest, unless it is larger than `limit`.
    pub fn read(&self, digest: &str, limit: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.used(&blob_name(digest))?.take(limit).read_to_end(&mut bytes).ok()?;
        (digest::of(&bytes) == digest).then_some(bytes)
    }

    /// `digest` is that of `bytes`.
    pub fn write(&self, digest: &str, bytes: &[u8]) {
        self.store(&blob_name(digest), bytes);
    }

    /// For a blob that is too large to hold.
    pub fn draft(&self) -> Draft<'_> {
        Draft { cache: self, file: self.new_file().map(BufWriter::new), hasher: Hasher::default() }
    }

    pub fn note<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let text = io::read_to_string(self.used(&note_name(key))?.take(LARGEST_NOTE)).ok()?;
        let (checksum, json) = text.split_once('\n')?;
        (digest::of(format!("{key}{json}").as_bytes()) == checksum).then(|| serde_json::from_str(json).ok())?
    }

    pub fn write_note(&self, key: &str, note: &impl Serialize) {
        let Ok(json) = serde_json::to_string(note) else { return };
        let checksum = digest::of(format!("{key}{json}").as_bytes());
        self.store(&note_name(key), format!("{checksum}\n{json}").as_bytes());
    }

    /// Where git keeps the repository that has this URL in the tree.
    pub fn repository(&self, url: &str) -> PathBuf {
        self.used(&repository_name(url));
        self.folder.join(repository_name(url))
    }

    /// Opens a file or folder, and marks it as used now.
    fn used(&self, name: &str) -> Option<File> {
        let file = File::open(self.folder.join(name)).ok()?;
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    fn new_file(&self) -> io::Result<NamedTempFile> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        NamedTempFile::with_prefix_in(DRAFT, &self.folder)
    }

    fn publish(&self, file: NamedTempFile, name: &str) -> io::Result<()> {
        let path = self.folder.join(name);
        if path.is_dir() {
            fs::remove_dir_all(&path)?;
        }
        file.persist(path)?;
        Ok(())
    }

    fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.new_file()?;
        file.write_all(bytes)?;
        self.publish(file, name)
    }

    /// The caller has the bytes, so a failure only costs a download later.
    fn store(&self, name: &str, bytes: &[u8]) {
        let result = self.put(name, bytes).or_else(|error| {
            self.make_room_after(&error);
            self.put(name, bytes)
        });
        self.finish(name, result);
    }

    fn make_room_after(&self, error: &io::Error) {
        if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            self.make_room();
        }
    }

    fn finish(&self, name: &str, result: io::Result<()>) {
        match result {
            Ok(()) if name.starts_with("note") => {}
            Ok(()) => self.trim(name),
            Err(cause) => tracing::warn!(%cause, folder = %self.folder.display(), "cannot write the cache of remotes"),
        }
    }
}

/// A blob that is being written.
pub(crate) struct Draft<'a> {
    cache: &'a Cache,
    file: io::Result<BufWriter<NamedTempFile>>,
    hasher: Hasher,
}

impl Draft<'_> {
    pub fn add(&mut self, bytes: &[u8]) {
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(bytes).and_then(|()| self.hasher.write_all(bytes))
        {
            self.file = Err(error);
        }
    }

    pub fn abandon(&mut self) {
        self.file = Err(io::ErrorKind::FileTooLarge.into());
    }

    /// The blob's digest, if it could be stored.
    pub fn finish(self) -> Option<String> {
        let digest = self.hasher.finish();
        let name = blob_name(&digest);
        let result = self.file.and_then(|file| self.cache.publish(file.into_inner()?, &name));
        let result = result.inspect_err(|error| self.cache.make_room_after(error));
        let digest = result.is_ok().then_some(digest);
        self.cache.finish(&name, result);
        digest
    }
}
