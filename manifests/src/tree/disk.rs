//! A folder on disk as a [`Tree`].

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{ContentId, Entry, EntryKind, Tree, TreeError, below, gitmodules, join};
use crate::diagnostic::Source;

/// The files under a folder on disk, without `.git`.
#[derive(Debug, Clone)]
pub struct DiskTree {
    root: PathBuf,
    /// From `.gitmodules`: one that was never checked out looks like any empty folder.
    submodules: Vec<String>,
    /// Build output and the like, which no commit holds and which could be too large to copy for a renderer.
    ignored_folders: HashSet<String>,
}

impl DiskTree {
    /// Opens the git work tree that holds `dir`, or else `dir` itself, and gives the path of `dir` in it.
    /// `dir` may also name one file. Folders beside it that git ignores are left out.
    pub fn open(dir: &Path) -> io::Result<(DiskTree, String)> {
        let dir = dir.canonicalize()?;
        let nearest_folder = if dir.is_dir() { &dir } else { dir.parent().unwrap_or(&dir) };
        let root = nearest_folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(nearest_folder);
        let path = dir.strip_prefix(root).ok().and_then(Path::to_str);
        let path = path.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the path is not UTF-8"))?;
        let submodules = submodules(root, "");
        let mut ignored_folders = if root == nearest_folder { HashSet::new() } else { ignored_folders(root) };
        ignored_folders.retain(|folder| below(folder, path).is_none() && below(path, folder).is_none());
        Ok((DiskTree { root: root.to_owned(), submodules, ignored_folders }, path.to_owned()))
    }

    /// Exactly this folder, whatever lies above it.
    pub fn at(root: PathBuf) -> DiskTree {
        DiskTree { root, submodules: Vec::new(), ignored_folders: HashSet::new() }
    }

    fn entries(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for found in fs::read_dir(self.root.join(folder))? {
            let found = found?;
            let name = found.file_name();
            let path = join(folder, &name.to_string_lossy());
            if name == ".git" || self.ignored_folders.contains(&path) {
                continue;
            }
            let metadata = found.metadata()?;
            let mut id = None;
            let kind = if metadata.is_symlink() {
                EntryKind::Symlink
            } else if metadata.is_file() {
                EntryKind::File { executable: metadata.permissions().mode() & 0o100 != 0 }
            } else if !metadata.is_dir() {
                // Git cannot hold a socket or a pipe either, and reading one could block.
                continue;
            } else if self.submodules.contains(&path) {
                let is_checked_out = fs::read_dir(found.path())?.flatten().any(|inside| inside.file_name() != ".git");
                id = if is_checked_out { None } else { recorded_commit(&self.root.join(folder), &name) };
                if is_checked_out { EntryKind::Folder } else { EntryKind::Submodule }
            } else if found.path().join(".git").exists() {
                EntryKind::Submodule
            } else {
                EntryKind::Folder
            };
            entries.push(Entry { path, kind, id });
        }
        Ok(entries)
    }
}

impl Tree for DiskTree {
    fn root(&self) -> Entry {
        Entry { path: String::new(), kind: EntryKind::Folder, id: None }
    }

    fn list(&self, folder: &Entry) -> Result<Vec<Entry>, TreeError> {
        self.entries(&folder.path).map_err(failed)
    }

    fn size(&self, file: &Entry) -> Result<u64, TreeError> {
        fs::symlink_metadata(self.root.join(&file.path)).map(|metadata| metadata.len()).map_err(failed)
    }

    fn read(&self, file: &Entry) -> Result<Vec<u8>, TreeError> {
        let path = self.root.join(&file.path);
        match file.kind {
            EntryKind::Symlink => fs::read_link(path).map(|target| target.into_os_string().into_vec()),
            _ => fs::read(path),
        }
        .map_err(failed)
    }
}

/// The paths of those that the repository at `folder` declares, and of those within them.
fn submodules(root: &Path, folder: &str) -> Vec<String> {
    let list = fs::read(root.join(folder).join(".gitmodules")).unwrap_or_default();
    let declared = gitmodules::parse(&list, &Source::file(folder)).unwrap_or_default().into_iter();
    // Neither `..` nor a link may lead this in a circle.
    let is_below = |path: &String| {
        path != folder && root.join(path).canonicalize().is_ok_and(|real| real.as_os_str() == root.join(path))
    };
    let paths: HashSet<_> = declared.map(|module| join(folder, &module.path)).filter(is_below).collect();
    paths.into_iter().flat_map(|path| submodules(root, &path).into_iter().chain([path])).collect()
}

/// The commit that git's index has for the submodule `name` in `folder`.
fn recorded_commit(folder: &Path, name: &OsStr) -> Option<ContentId> {
    let mut git = Command::new("git");
    git.current_dir(folder).args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--stage", "--"]);
    let listed = String::from_utf8(git.arg(name).output().ok()?.stdout).ok()?;
    let hex = listed.strip_prefix("160000 ")?.split(' ').next()?;
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>().map(ContentId)
}

/// None where git is not installed.
fn ignored_folders(work_tree: &Path) -> HashSet<String> {
    let mut git = Command::new("git");
    git.current_dir(work_tree).args(["-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--ignored"]);
    let listed =
        git.args(["--exclude-standard", "--directory"]).output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).split('\0').filter_map(|path| path.strip_suffix('/')).map(str::to_owned).collect()
}

fn failed(error: io::Error) -> TreeError {
    TreeError(error.to_string())
}
