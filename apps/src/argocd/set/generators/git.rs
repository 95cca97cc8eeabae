//! The `git` generator, for folders and for files.

use croft_manifests::Entry;
use croft_manifests::app::Twin;
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

use super::{Generators, check_count, list};
use crate::argocd::glob::{self, Dialect, Glob};
use crate::argocd::set::parameters::{Parameters, of_document, replaced, with_values};
use crate::argocd::source::{origin, walk};
use crate::argocd::template::{Style, normalized};
use crate::reader::{Fields, Files, Refused, parse_yaml};

pub(super) fn run(git: &Fields, Generators { context, style }: Generators<'_, '_>) -> Result<Vec<Parameters>, Refused> {
    git.accept(&["requeueAfterSeconds"]);
    // They are read even if nothing is found.
    git.pass(&["values"]);
    let (folders, patterns, prefix) = (git.maps("directories"), git.maps("files"), git.text("pathParamPrefix"));
    let (files, mut all) = (origin::repository(git, "revision", context)?, Vec::new());
    if !folders.is_empty() {
        if !patterns.is_empty() {
            git.warn("files", "is not used beside `directories`, as in Argo CD", "give it a generator of its own");
        }
        let paths = matching(&folders, Dialect::Segments, &files)?;
        all.extend(paths.iter().map(|folder| Twin::plain(of_path(folder, None, prefix, style))));
    } else if patterns.is_empty() {
        return Err(git.refuse("", "has neither `directories` nor `files`", "add one of the two"));
    } else {
        for path in matching(&patterns, Dialect::Pathspec, &files)? {
            let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
            let place = of_path(folder, Some(name), prefix, style);
            let documents = documents(&git.at("files"), &files, &path)?.into_iter();
            all.extend(documents.map(|it| it.map(|document| replaced(of_document(document, style), place.clone()))));
            check_count(git, all.len())?;
        }
    }
    all.into_iter().map(|parameters| with_values(git, parameters, style)).collect()
}

/// The folders or the files that some item includes and none excludes.
fn matching(items: &[Fields], dialect: Dialect, files: &Files<'_>) -> Result<BTreeSet<String>, Refused> {
    let wants_folders = dialect == Dialect::Segments;
    let is_hidden = |entry: &Entry| wants_folders && entry.path.split('/').any(|name| name.starts_with('.'));
    let (mut paths, mut excluded) = (BTreeSet::new(), Vec::new());
    for item in items {
        let (written, at) = (item.required("path")?, item.at("path"));
        let pattern = if wants_folders { written.to_owned() } else { walk::join("", written) };
        let glob =
            Glob::parse(&pattern, dialect).ok_or_else(|| at.refuse("", "is not a valid pattern", "correct it"))?;
        if item.flag("exclude") == Some(true) {
            excluded.push(glob);
            continue;
        }
        let depth = |path: &str| path.split('/').count();
        let enters = |entry: &Entry| !is_hidden(entry) && (!wants_folders || depth(&entry.path) < depth(&pattern));
        let entries = walk::below_path(&at, files, glob::fixed_folder(&pattern), &enters)?.into_iter();
        let fits = |it: &Entry| walk::is_folder(it) == wants_folders && !is_hidden(it) && glob.matches(&it.path);
        paths.extend(entries.filter(fits).map(|entry| entry.path));
    }
    paths.retain(|path| !excluded.iter().any(|glob| glob.matches(path)));
    Ok(paths)
}

fn documents(at: &Fields, files: &Files<'_>, path: &str) -> Result<Vec<Twin<Value>>, Refused> {
    let refuse =
        |cause: &str| at.refuse("", &format!("finds {path}, which cannot be read: {cause}"), "correct that file");
    let text = files.text(at, path)?.ok_or_else(|| refuse("it is not a file"))?;
    let document = parse_yaml(&Twin::plain(text)).map_err(|cause| refuse(&cause))?;
    match document.real() {
        Value::Null => Ok(vec![Twin::plain(json!({}))]),
        Value::Object(_) => Ok(vec![document]),
        _ => list::maps_in(&document).ok_or_else(|| refuse("it is neither a map nor a list of maps")),
    }
}

fn of_path(folder: &str, file: Option<&str>, prefix: Option<&str>, style: Style) -> Value {
    let mut names = Map::new();
    for (key, name) in [("basename", Some(walk::name(folder))), ("filename", file)] {
        let Some(name) = name else { continue };
        names.extend([(key.to_owned(), name.into()), (format!("{key}Normalized"), normalized(name).into())]);
    }
    if style == Style::Plain {
        let path = prefix.map_or_else(|| "path".to_owned(), |prefix| format!("{prefix}.path"));
        let segments = folder.split('/').enumerate().map(|(index, name)| (format!("{path}[{index}]"), name.into()));
        let names = names.into_iter().map(|(key, name)| (format!("{path}.{key}"), name));
        return names.chain(segments).chain([(path.clone(), folder.into())]).collect();
    }
    names.extend([("path".to_owned(), folder.into()), ("segments".to_owned(), folder.split('/').collect())]);
    let path = json!({"path": names});
    prefix.map_or_else(|| path.clone(), |prefix| json!({prefix: path}))
}
