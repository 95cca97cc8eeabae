//! The dependencies that a chart's `charts/` lacks, put there as `helm dependency build` would.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fetched::Archive;
use super::files::Gatherer;
use super::lock;
use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::remote::ChartRequest;
use crate::render::copy::Role;
use crate::tree::{Entry, join, label};
use crate::yaml::{self, Data};

/// A chart in the copy.
#[derive(Clone, Copy)]
pub(super) struct Parent<'a> {
    pub folder: &'a Entry,
    pub to: &'a str,
    pub shown: &'a str,
}

impl Gatherer<'_> {
    /// `subcharts` has the names of what is in `charts/`.
    pub(super) fn dependencies(&mut self, parent: Parent<'_>, mut subcharts: Vec<String>) -> Result<(), Diagnostic> {
        let Parent { folder, to, shown } = parent;
        let mut local_versions = BTreeMap::new();
        for file in ["Chart.yaml", "requirements.yaml"] {
            let (source, description) = self.description(folder, file)?;
            let (listed, mut to_fetch) = (&description["dependencies"], Vec::new());
            for (index, dependency) in listed.as_array().into_iter().flatten().enumerate() {
                let name = dependency["name"].as_str().unwrap_or_default();
                let repository = dependency["repository"].as_str().unwrap_or_default();
                if subcharts.iter().any(|vendored| is_called(vendored, name)) {
                    self.check_version(dependency, local_versions.get(name));
                    continue;
                }
                let (local, what) = (repository.strip_prefix("file://"), format!("the dependency {name}"));
                if local.is_none() && !repository.is_empty() && self.repo.has_remotes() {
                    to_fetch.push(index);
                    continue;
                }
                let found = local.map(|path| self.repo.find(&folder.path, path, &source, &what)).transpose()?.flatten();
                let Some(found) = found.filter(Entry::is_folder) else {
                    let message = format!("{what} is missing: it is neither in `charts/` nor at a `file://` path");
                    let remedy = "correct its `repository`, or run `helm dependency build` and commit `charts/`";
                    return Err(Diagnostic::new(source, DiagnosticKind::MissingPath, message, remedy));
                };
                let place = format!("{to}/charts/local-{}", subcharts.len());
                self.chart(&found, &place, &format!("{shown}/charts/{name}"))?;
                subcharts.push(name.to_owned());
                local_versions.insert(name.to_owned(), self.description(&found, "Chart.yaml")?.1["version"].take());
                self.check_version(dependency, local_versions.get(name));
            }
            if !to_fetch.is_empty() {
                self.fetch(parent, file, listed, &to_fetch)?;
            }
        }
        Ok(())
    }

    /// Each archive gets the name that Helm gives it, so that it makes no difference whether it is committed.
    fn fetch(&mut self, parent: Parent<'_>, file: &str, listed: &Value, indexes: &[usize]) -> Result<(), Diagnostic> {
        let source = Source::file(&join(&parent.folder.path, file));
        let (lines, locked) = (self.lines(parent.folder, &source, file)?, self.locked(parent.folder, file, listed)?);
        let (mut archives, mut by_digest) = (BTreeMap::new(), Vec::new());
        for &index in indexes {
            let [name, repository, wanted] =
                ["name", "repository", "version"].map(|key| lock::text(&listed[index][key]));
            let source = source.at(lines.get(index).copied().unwrap_or_default());
            if wanted.is_empty() {
                let message = format!("the dependency {name} has no `version`");
                return Err(Diagnostic::render(source, message, "give it a version or a range"));
            }
            let version = locked.get(index).unwrap_or(&wanted).clone();
            let archive = Archive::fetch(self.repo, &ChartRequest { repository, name, version }, &source)?;
            let path = format!("{}/charts/{}-{}.tgz", parent.to, label(&archive.name), label(&archive.version));
            if archives.insert(path.clone(), archive.file.id.clone()).is_some_and(|other| other != archive.file.id) {
                let message = format!("two different charts are both called {} {}", archive.name, archive.version);
                return Err(Diagnostic::render(source, message, "take both from one repository"));
            }
            self.inputs.add_as(path, &archive.file, Role::Verbatim);
            by_digest.extend(wanted.contains("sha256:").then_some((index, archive.version)));
        }
        if !by_digest.is_empty() {
            // Helm would drop the alias and the condition of a dependency whose version is no range.
            self.inputs.edit(join(parent.to, file), move |content, source| {
                let mut description = yaml::documents(content, source)?.into_iter().next().unwrap_or_default().1;
                for (index, version) in &by_digest {
                    let written = description.pointer_mut(&format!("/dependencies/{index}/version"));
                    written.into_iter().for_each(|written| *written = version.as_str().into());
                }
                Ok(yaml::emit(&description).into_bytes())
            });
        }
        Ok(())
    }

    /// Empty if the chart has no lock.
    fn locked(&self, folder: &Entry, listed_in: &str, listed: &Value) -> Result<Vec<String>, Diagnostic> {
        for name in ["requirements.lock", "Chart.lock"] {
            if self.repo.child(folder, name)?.is_some() {
                let (source, lock) = self.description(folder, name)?;
                return lock::versions(&lock, &source, listed, listed_in);
            }
        }
        Ok(Vec::new())
    }

    /// The line of each dependency.
    fn lines(&self, folder: &Entry, source: &Source, name: &str) -> Result<Vec<u32>, Diagnostic> {
        let mut lines = Vec::new();
        let Some(file) = self.repo.find(&folder.path, name, source, "the link's target")? else { return Ok(lines) };
        yaml::try_each(&self.repo.read(&file)?, source, &mut |document| {
            if let Some(Data::List(items)) = document.get("dependencies").map(|list| &list.data) {
                lines.extend(items.iter().map(|item| item.line));
            }
            Ok(())
        })?;
        Ok(lines)
    }

    /// `helm dependency build` would refuse another version; `helm template` drops its alias and values in silence.
    fn check_version(&mut self, dependency: &Value, found: Option<&Value>) {
        let (Some(wanted), Some(found)) = (dependency["version"].as_str(), found.and_then(Value::as_str)) else {
            return;
        };
        let name = dependency["name"].as_str().unwrap_or_default();
        let message = format!("the dependency {name} has version {found}, not {wanted}");
        if !wanted.is_empty() {
            let [wanted, found, message] = [wanted, found, &message].map(Value::from);
            self.version_checks +=
                &format!("{{{{ if not (semverCompare {wanted} {found}) }}}}{{{{ fail {message} }}}}{{{{ end }}}}");
        }
    }
}

/// Whether an entry of `charts/` is the chart `name`, or its archive `name-1.2.3.tgz`.
fn is_called(vendored: &str, name: &str) -> bool {
    let is_version = |rest: &str| rest.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
    match vendored.strip_suffix(".tgz").unwrap_or(vendored).strip_prefix(name) {
        Some("") => true,
        Some(rest) => vendored.ends_with(".tgz") && rest.strip_prefix('-').is_some_and(is_version),
        None => false,
    }
}
