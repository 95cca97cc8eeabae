//! Keeps the cache within its limit.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::PoisonError;
use std::time::{Duration, SystemTime};

use super::{Cache, DRAFT, blob_name, commit_name, name};
use crate::digest;

/// A list of what one instance needs, for the other processes that share the folder.
const RETAINED: &str = "retained";
/// After this long without a sign of the instance, its list no longer counts.
const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);
/// No download takes this long, so such a draft was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(3600);
/// What even the smallest file takes.
const BLOCK: u64 = 4096;

impl Cache {
    /// Spares these files and commits, in place of those named before.
    pub fn retain(&self, names: BTreeSet<String>) {
        let text: String = names.iter().map(|name| format!("{name}\n")).collect();
        *self.retained.lock().unwrap_or_else(PoisonError::into_inner) = names;
        let list = name(RETAINED, &digest::of(self.instance.as_bytes()));
        if self.used(&list).and_then(|file| std::io::read_to_string(file).ok()).unwrap_or_default() != text {
            let _ = self.put(&list, text.as_bytes());
        }
    }

    /// The commits that any instance retains.
    pub fn retained_commits(&self) -> Vec<String> {
        let prefix = commit_name("");
        self.all_retained().iter().filter_map(|name| name.strip_prefix(&prefix)).map(str::to_owned).collect()
    }

    /// Deletes a blob that a newer one has replaced.
    pub fn discard(&self, digest: &str) {
        if !self.all_retained().contains(&blob_name(digest)) {
            let _ = fs::remove_file(self.folder.join(blob_name(digest)));
        }
    }

    /// Deletes what was used longest ago, until the rest fits. `newest` stays.
    pub fn trim(&self, newest: &str) {
        self.shrink_to(self.limit, newest);
    }

    /// For a full disk: deletes all that is not retained.
    pub fn make_room(&self) {
        self.shrink_to(0, "");
    }

    fn shrink_to(&self, limit: u64, newest: &str) {
        let mut entries: Vec<_> =
            self.entries().map(|(name, age)| (age, size(&self.folder.join(&name)), name)).collect();
        entries.sort();
        let (mut total, retained) = (entries.iter().map(|(_, size, _)| size).sum::<u64>(), self.all_retained());
        for (age, size, name) in entries.into_iter().rev() {
            let may_go = match name.as_str() {
                name if name.starts_with(DRAFT) => age > ABANDONED,
                name if name.starts_with(RETAINED) => age > RETENTION,
                name => total > limit && name != newest && !retained.contains(name),
            };
            let path = self.folder.join(name);
            if may_go && fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).is_ok() {
                total -= size;
            }
        }
    }

    fn all_retained(&self) -> BTreeSet<String> {
        let mut names = self.retained.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for (list, _) in self.entries().filter(|(name, age)| name.starts_with(RETAINED) && *age <= RETENTION) {
            names.extend(fs::read_to_string(self.folder.join(list)).unwrap_or_default().lines().map(str::to_owned));
        }
        names
    }

    /// Each name, and how long ago it was used.
    fn entries(&self) -> impl Iterator<Item = (String, Duration)> {
        let now = SystemTime::now();
        fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(move |entry| {
            let age = now.duration_since(entry.metadata().ok()?.modified().ok()?).unwrap_or_default();
            Some((entry.file_name().into_string().ok()?, age))
        })
    }
}

fn size(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().map(|entry| size(&entry.path())).sum()
        }
        Ok(found) => found.len().next_multiple_of(BLOCK),
        Err(_) => 0,
    }
}
