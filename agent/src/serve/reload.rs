//! Notices when the settings files change.
//!
//! The folders are watched, not the files: the kubelet swaps a symlink and editors rename, and either
//! ends a watch on the file. An event only prompts a look; the content decides.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use sha2::{Digest, Sha256};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

/// A change counts once the content has stood for this long, so that a half-written file is not loaded.
const SETTLE: Duration = Duration::from_millis(200);
/// For file systems that send no events, and nodes that have run out of inotify instances.
const LOOK_ANYWAY: Duration = Duration::from_secs(10);

/// A watch on the settings files. Create it before reading them, or a change in between is missed.
pub struct ConfigWatch {
    changes: watch::Receiver<()>,
}

impl ConfigWatch {
    /// Starts watching. Must be called on the runtime.
    pub fn new(files: &[PathBuf]) -> Self {
        Self::looking_every(files, LOOK_ANYWAY)
    }

    fn looking_every(files: &[PathBuf], interval: Duration) -> Self {
        let (sender, changes) = watch::channel(());
        // A pipe, as in `--config <(…)`, can be read only once.
        let files: Vec<_> = files.iter().filter(|file| file.is_file()).cloned().collect();
        if !files.is_empty() {
            let folders = Folders::watch(&files);
            let known = fingerprint(&files);
            tokio::spawn(follow(files, folders, known, interval, sender));
        }
        Self { changes }
    }

    /// Waits until the files hold something else than when this last returned. Safe to cancel.
    pub async fn changed(&mut self) {
        if self.changes.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

type Fingerprint = Vec<Option<[u8; 32]>>;

fn fingerprint(files: &[PathBuf]) -> Fingerprint {
    files.iter().map(|file| std::fs::read(file).ok().map(|content| Sha256::digest(content).into())).collect()
}

async fn follow(
    files: Vec<PathBuf>,
    mut folders: Folders,
    mut known: Fingerprint,
    interval: Duration,
    changes: watch::Sender<()>,
) {
    while !changes.is_closed() {
        let _ = timeout(interval, folders.stirred.notified()).await;
        folders.follow_links(&files);
        let seen = fingerprint(&files);
        sleep(SETTLE).await;
        if seen == known {
            continue;
        }
        if seen == fingerprint(&files) {
            known = seen;
            changes.send_replace(());
        } else {
            folders.stirred.notify_one();
        }
    }
}

struct Folders {
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    stirred: Arc<Notify>,
}

impl Folders {
    fn watch(files: &[PathBuf]) -> Self {
        let stirred = Arc::new(Notify::new());
        let stir = Arc::clone(&stirred);
        // Without access events, or each look at the files would prompt the next.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| stir.notify_one(), config)
            .inspect_err(|error| tracing::warn!(%error, "cannot watch the settings; reading them every 10s instead"))
            .ok();
        let mut folders = Self { watcher, watched: BTreeSet::new(), stirred };
        folders.follow_links(files);
        folders
    }

    /// Watches the folder of each file, and that of the file it now links to.
    fn follow_links(&mut self, files: &[PathBuf]) {
        let Some(watcher) = &mut self.watcher else { return };
        let paths = files.iter().flat_map(|file| [std::path::absolute(file), file.canonicalize()]).flatten();
        let wanted: BTreeSet<_> = paths.filter_map(|path| path.parent().map(Path::to_owned)).collect();
        for gone in self.watched.difference(&wanted) {
            // The watch on a deleted folder has already ended.
            let _ = watcher.unwatch(gone);
        }
        let mut add = |folder: &PathBuf| watcher.watch(folder, RecursiveMode::NonRecursive).is_ok();
        self.watched = wanted.into_iter().filter(|folder| self.watched.contains(folder) || add(folder)).collect();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// Only events can wake this watch within a test's deadline.
    fn by_events(file: &Path) -> ConfigWatch {
        ConfigWatch::looking_every(&[file.to_owned()], Duration::from_secs(3600))
    }

    async fn expect_change(watch: &mut ConfigWatch) {
        timeout(Duration::from_secs(60), watch.changed()).await.expect("the change was not noticed");
    }

    #[tokio::test]
    async fn the_kubelets_symlink_swap_is_noticed_each_time() {
        let volume = tempfile::tempdir().unwrap();
        let at = |name: &str| volume.path().join(name);
        let publish = |version: u32| {
            fs::create_dir(at(&format!("..{version}"))).unwrap();
            fs::write(at(&format!("..{version}/values.yaml")), format!("name: v{version}")).unwrap();
            symlink(format!("..{version}"), at("..data_tmp")).unwrap();
            fs::rename(at("..data_tmp"), at("..data")).unwrap();
        };
        publish(0);
        symlink("..data/values.yaml", at("values.yaml")).unwrap();
        let mut watch = by_events(&at("values.yaml"));
        for version in 1..=3 {
            publish(version);
            fs::remove_dir_all(at(&format!("..{}", version - 1))).unwrap();
            expect_change(&mut watch).await;
        }
    }

    #[tokio::test]
    async fn saving_by_rename_in_place_or_after_a_deletion_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let (file, draft) = (folder.path().join("values.yaml"), folder.path().join("draft"));
        fs::write(&file, "a").unwrap();
        let mut watch = by_events(&file);
        fs::write(&draft, "b").unwrap();
        fs::rename(&draft, &file).unwrap();
        expect_change(&mut watch).await;
        fs::write(&file, "c").unwrap();
        expect_change(&mut watch).await;
        fs::remove_file(&file).unwrap();
        expect_change(&mut watch).await;
        fs::write(&file, "c").unwrap();
        expect_change(&mut watch).await;
    }

    #[tokio::test]
    async fn an_edit_behind_a_link_to_another_folder_is_noticed() {
        let (here, there) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (link, file) = (here.path().join("values.yaml"), there.path().join("real.yaml"));
        fs::write(&file, "a").unwrap();
        symlink(&file, &link).unwrap();
        let mut watch = by_events(&link);
        fs::write(&file, "b").unwrap();
        expect_change(&mut watch).await;
    }

    #[tokio::test]
    async fn the_same_content_and_other_files_are_no_change() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("values.yaml");
        fs::write(&file, "a").unwrap();
        let mut watch = by_events(&file);
        fs::write(&file, "a").unwrap();
        fs::write(folder.path().join("other"), "b").unwrap();
        assert!(timeout(SETTLE * 4, watch.changed()).await.is_err());
    }
}
