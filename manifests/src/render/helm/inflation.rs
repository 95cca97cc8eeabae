//! A chart as a kustomization asks for it: where it comes from, its values, and how Helm is called.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fetched::Archive;
use super::{Chart, files, values};
use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::remote::ChartRequest;
use crate::render::copy::Role;
use crate::render::kustomize::fetch_settings;
use crate::tree::{Entry, Lookup, Repo, below, join};
use crate::walk;

/// What `helm template` calls a release that has no name.
const UNNAMED: &str = "release-name";
/// The range that Helm's `--devel` stands for.
const ANY_VERSION: &str = ">0.0.0-0";
/// Helm's own limit, which also keeps a name fit for a label.
const NAME_CHARACTERS: usize = 53;

/// One entry of `helmCharts`, with `helmGlobals`. Its keys are in lower case.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Wanted {
    pub name: String,
    version: String,
    repo: String,
    #[serde(rename = "charthome")]
    chart_home: String,
    #[serde(rename = "valuesfile")]
    pub values_file: String,
    #[serde(rename = "additionalvaluesfiles")]
    pub additional_values_files: Vec<String>,
    devel: bool,
    #[serde(flatten)]
    pub inflation: Inflation,
}

/// All besides files that decides what the chart renders. Its JSON is part of a release's digest, so a new field must be
/// left out of that while it has its default.
#[derive(Default, Clone, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Inflation {
    #[serde(rename = "releasename")]
    release_name: String,
    #[serde(rename = "nametemplate")]
    name_template: String,
    pub namespace: String,
    #[serde(rename = "valuesinline")]
    pub values_inline: Map<String, Value>,
    #[serde(rename = "valuesmerge")]
    values_merge: String,
    #[serde(rename = "includecrds")]
    include_crds: bool,
    #[serde(rename = "skiphooks")]
    skip_hooks: bool,
    #[serde(rename = "skiptests")]
    skip_tests: bool,
    #[serde(rename = "apiversions")]
    pub api_versions: Vec<String>,
    #[serde(rename = "kubeversion")]
    pub kube_version: String,
}

impl Inflation {
    /// Arguments of `helm template`.
    pub(super) fn flags(&self) -> Vec<String> {
        let switches =
            [(self.include_crds, "--include-crds"), (self.skip_hooks, "--no-hooks"), (self.skip_tests, "--skip-tests")];
        let texts = [("name-template", &self.name_template), ("kube-version", &self.kube_version)].into_iter();
        let texts = texts.chain(self.api_versions.iter().map(|version| ("api-versions", version)));
        let texts = texts.filter(|(_, text)| !text.is_empty()).map(|(flag, text)| format!("--{flag}={text}"));
        switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.to_owned()).chain(texts).collect()
    }

    pub(super) fn written_name(&self) -> Option<&str> {
        Some(self.release_name.as_str()).filter(|name| !name.is_empty())
    }

    /// What the release is known by. Those that have no name of their own must not pass for one another.
    fn known_as(&self, chart: &str) -> String {
        let kind = match self.written_name() {
            Some(name) => return name.to_owned(),
            None if self.name_template.is_empty() => UNNAMED,
            None if self.name_template.contains("{{") => "name-template",
            None => return self.name_template.clone(),
        };
        let name = format!("{kind}.{chart}").replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "-");
        name[..name.len().min(NAME_CHARACTERS)].trim_end_matches(['-', '.']).to_owned()
    }

    fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let changing = ["rand", "uuid", "now", "shuffle", "gen", "bcrypt", "htpasswd", "encryptAES", "getHostByName"];
        let actions = self.name_template.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap_or(rest));
        let mut words = actions.flat_map(|action| action.split(|c: char| !c.is_ascii_alphanumeric() && c != '"'));
        if !["", "override", "merge", "replace"].contains(&self.values_merge.as_str()) {
            Err(("`valuesMerge` is not one that Kustomize knows", "write `override`, `merge` or `replace`"))
        } else if words.any(|word| changing.iter().any(|start| word.starts_with(start))) {
            Err(("`nameTemplate` would give the release another name each time", "use `releaseName`"))
        } else if Value::from(self.values_inline.clone()).to_string().contains(crate::file::CIPHERTEXT) {
            Err(("`valuesInline` is encrypted", "put those values in an encrypted file of `additionalValuesFiles`"))
        } else {
            Ok(())
        }
    }
}

/// What a [`Chart`] has if a kustomization asks for it.
pub(crate) struct Inflated {
    pub settings: Inflation,
    pub release: String,
    /// Stands in the place of the chart's folder, which several releases may share.
    pub place: String,
    pub source: Source,
    /// What goes before the values files.
    pub(super) first_values: Value,
}

/// Finds the chart and its values, as seen from the folder `base` of the kustomization.
pub(crate) fn inflate(repo: &Repo<'_>, wanted: Wanted, base: &str, source: &Source) -> Result<Chart, Diagnostic> {
    let Wanted { name, version, repo: repository, inflation, .. } = &wanted;
    let refuse = |(message, remedy): (&str, &str)| Diagnostic::render(source.clone(), message, remedy);
    inflation.check().map_err(refuse)?;
    if name.is_empty() {
        return Err(refuse(("the chart has no `name`", "add one")));
    }
    let mut home = if wanted.chart_home.is_empty() { "charts" } else { &wanted.chart_home }.to_owned();
    if !version.is_empty() && !repository.is_empty() {
        home = format!("{home}/{name}-{version}");
    }
    // Kustomize uses what it finds where it would pull the chart to.
    let (place, what) = (format!("{home}/{name}"), format!("the folder of the chart {name}"));
    let local = match repo.resolve(base, &place) {
        Ok(folder) if folder.is_folder() && walk::is_chart(repo, &folder)? => Some(folder),
        Ok(_) | Err(Lookup::Missing | Lookup::Outside) if !repository.is_empty() => None,
        Ok(_) | Err(Lookup::Missing) => {
            let message = format!("the chart {name} has no `repo`, and there is no {place}/Chart.yaml");
            let remedy = "add `repo`, or correct `helmGlobals.chartHome`";
            return Err(Diagnostic::new(source.clone(), DiagnosticKind::MissingPath, message, remedy));
        }
        Err(lookup) => return Err(lookup.at(source.clone(), &what)),
    };
    let (mut chart, archive) = match &local {
        Some(folder) => (files::gather(repo, folder, &[])?, None),
        None => {
            let version = if version.is_empty() && wanted.devel { ANY_VERSION } else { version }.to_owned();
            let request = ChartRequest { repository: repository.clone(), name: name.clone(), version };
            let archive = Archive::fetch(repo, &request, source)?;
            (files::of_archive(&archive.file, archive.name.clone()), Some(archive))
        }
    };
    let find = |path: &str| -> Result<Option<Entry>, Diagnostic> {
        let in_chart = below(&plain(&place), &plain(path)).map(str::to_owned);
        match archive.as_ref().zip(in_chart) {
            _ if path.contains("://") => fetch_settings(repo, path, source).map(Some),
            Some((archive, path)) => Ok(archive.extract(repo, &path)),
            None => Ok(repo.find(base, path, source, "the values file")?.filter(|file| !file.is_folder())),
        }
    };
    let need = |path: &String| {
        find(path)?.ok_or_else(|| Lookup::Missing.at(source.clone(), &format!("the values file {path}")))
    };

    let inline = Value::from(inflation.values_inline.clone());
    let first = match wanted.values_file.as_str() {
        _ if inflation.values_merge == "replace" && !inflation.values_inline.is_empty() => None,
        "" => find(&join(&place, "values.yaml"))?,
        _ => Some(need(&wanted.values_file)?),
    };
    let additional = wanted.additional_values_files.iter().map(need).collect::<Result<Vec<_>, _>>()?;
    // By number alone, so that renaming a values file makes no revision.
    for (number, file) in first.iter().chain(&additional).enumerate() {
        chart.values_files.push(format!("values-{number}.yaml"));
        chart.inputs.add_as(chart.values_files[number].clone(), file, Role::Yaml);
    }
    if first.is_some() && !inflation.values_inline.is_empty() {
        let (inline, file_wins) = (inline.clone(), inflation.values_merge == "merge");
        let merge = move |file: &[u8], source: &Source| values::merge(file, source, &inline, file_wins);
        chart.inputs.edit(chart.values_files[0].clone(), merge);
    }
    chart.inflated = Some(Box::new(Inflated {
        release: inflation.known_as(&chart.name),
        place: String::new(),
        source: source.clone(),
        first_values: if first.is_some() { Value::Null } else { inline },
        settings: wanted.inflation,
    }));
    Ok(chart)
}

fn plain(path: &str) -> String {
    path.split('/').filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>().join("/")
}
