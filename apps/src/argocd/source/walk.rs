//! Paths in a source, and all that is below a folder.

use croft_manifests::{Entry, EntryKind};

use crate::reader::{Fields, Files, Refused};

const MAX_DEPTH: usize = 32;

pub(in crate::argocd) fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// With no `.` in it, and with `..` only where it leads out of the root. A path that begins with `/` starts at the root.
pub(in crate::argocd) fn join(folder: &str, path: &str) -> String {
    let mut names = Vec::new();
    for name in (if path.starts_with('/') { "" } else { folder }).split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.join("/")
}

/// The entries below a folder, each before what is in it. `enters` picks the folders to look into. Links are not followed.
pub(in crate::argocd) fn below(
    at: &Fields,
    files: &Files<'_>,
    folder: &Entry,
    enters: &dyn Fn(&Entry) -> bool,
) -> Result<Vec<Entry>, Refused> {
    let (mut found, mut pending) = (Vec::new(), vec![files.list(at, folder)?.into_iter()]);
    while let Some(entries) = pending.last_mut() {
        let Some(entry) = entries.next() else {
            pending.pop();
            continue;
        };
        if matches!(entry.kind, EntryKind::Folder | EntryKind::Submodule) && enters(&entry) {
            if pending.len() > MAX_DEPTH {
                return Err(at.refuse(
                    "",
                    &format!("has folders more than {MAX_DEPTH} deep"),
                    "name a folder further down",
                ));
            }
            // This fetches a submodule, or says why not.
            let inner = files.find(at, &entry.path)?;
            pending.push(files.list(at, inner.as_ref().unwrap_or(&entry))?.into_iter());
        }
        found.push(entry);
    }
    Ok(found)
}

/// As [`below`], for a folder that may not exist. The paths begin with `path` even if that is a link.
pub(in crate::argocd) fn below_path(
    at: &Fields,
    files: &Files<'_>,
    path: &str,
    enters: &dyn Fn(&Entry) -> bool,
) -> Result<Vec<Entry>, Refused> {
    let Some(folder) = files.find(at, path)?.filter(|entry| !matches!(entry.kind, EntryKind::File { .. })) else {
        return Ok(Vec::new());
    };
    let renamed = |entry: &Entry| Entry { path: join(path, relative(&folder, entry)), ..entry.clone() };
    Ok(below(at, files, &folder, &|entry| enters(&renamed(entry)))?.iter().map(renamed).collect())
}

/// The path of an entry from a folder that it is below.
pub(super) fn relative<'e>(folder: &Entry, entry: &'e Entry) -> &'e str {
    entry.path.strip_prefix(&folder.path).unwrap_or(&entry.path).trim_start_matches('/')
}

pub(in crate::argocd) fn is_folder(entry: &Entry) -> bool {
    matches!(entry.kind, EntryKind::Folder | EntryKind::Submodule)
}
