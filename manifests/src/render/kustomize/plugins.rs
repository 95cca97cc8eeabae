//! The settings of generators and transformers, and of charts. Only Kustomize's own plugins are run, and croft runs Helm.

use serde_json::{Map, Value};

use super::follower::{Extent, Follower, Place, Use};
use super::references::{field, fold, items};
use super::rewrite::INFLATION_GENERATOR;
use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::limits;
use crate::render::helm::{Wanted, inflate};
use crate::tree::join;
use crate::yaml::{self, Node};

/// The keys of a kustomization that only gather objects.
const GATHERING_KEYS: [&str; 5] = ["apiversion", "kind", "metadata", "resources", "bases"];
const CHART_KEYS: &str = "name version repo releaseName namespace additionalValuesFiles valuesFile valuesInline \
                          valuesMerge includeCRDs skipHooks apiVersions kubeVersion nameTemplate skipTests debug devel";
const GLOBAL_KEYS: &str = "chartHome configHome";
/// Those of the older `helmChartInflationGenerator`, with what they are now. Kustomize ignores the rest.
const OLD_KEYS: [(&str, &str); 7] = [
    ("chartname", "name"),
    ("chartversion", "version"),
    ("chartrepourl", "repo"),
    ("values", "valuesfile"),
    ("valueslocal", "valuesinline"),
    ("valuesmerge", "valuesmerge"),
    ("releasename", "releasename"),
];

type Settings = Map<String, Value>;

impl Follower<'_> {
    pub fn plugins(&mut self, text: &[u8], source: &Source) -> Result<(), Diagnostic> {
        let Some(plugin) = self.scope.plugin.clone() else { return Ok(()) };
        let place = Place { base: &plugin.base, file: source };
        yaml::try_each(text, source, &mut |document| {
            let (text, source) = (|key| document.get(key).and_then(Node::as_str), source.at(document.line));
            match (text("apiVersion"), text("kind").unwrap_or_default()) {
                (Some("builtin"), INFLATION_GENERATOR) if plugin.is_generator && !plugin.is_edited => {
                    super::remote::check_reach(self, place, &source)?;
                    self.rewrite.has_charts = true;
                    self.chart(settings(&document), place, &source)
                }
                (Some("builtin"), INFLATION_GENERATOR) => Err(unreadable_chart(source)),
                // The items of a list would be used unseen.
                (Some("builtin"), kind) if !kind.ends_with("List") => self.file_fields(&document, place),
                _ => {
                    let message = "plugins and functions are not run, since they could do anything in croft's pod";
                    Err(Diagnostic::render(source, message, "commit their output"))
                }
            }
        })
    }

    /// Gives the text that takes the place of `text`, if there must be another.
    pub fn inline_plugins(&mut self, text: &str, source: &Source) -> Result<Option<String>, Diagnostic> {
        let (outer, charts) = (std::mem::take(&mut self.rewrite), self.found.charts.len());
        let here = |error| Diagnostic { source: source.clone(), column: None, ..error };
        self.plugins(text.as_bytes(), source).map_err(here)?;
        for inflated in self.found.charts[charts..].iter_mut().filter_map(|(_, chart)| chart.inflated.as_mut()) {
            inflated.source = source.clone();
        }
        let rewrite = std::mem::replace(&mut self.rewrite, outer);
        let rewritten = (!rewrite.is_empty()).then(|| rewrite.apply(text.as_bytes(), source)).transpose()?;
        Ok(rewritten.map(|text| String::from_utf8_lossy(&text).into_owned()))
    }

    /// For a kustomization whose objects are the settings of plugins. What it makes of them is not known here.
    pub fn note_edits(&mut self, document: &Node<'_>, place: Place<'_>) -> Result<(), Diagnostic> {
        let fields = document.fields().unwrap_or_default();
        let Some((_, edit)) = fields.iter().find(|(key, _)| !GATHERING_KEYS.contains(&fold(key).as_str())) else {
            return Ok(());
        };
        if self.repo.is_remote(place.base) {
            let message = "a remote changes the settings of plugins, so what they would read is unknown";
            return Err(Diagnostic::render(place.file.at(edit.line), message, "commit a copy of this folder"));
        }
        self.scope.plugin.iter_mut().for_each(|plugin| plugin.is_edited = true);
        Ok(())
    }

    pub fn helm_charts(&mut self, document: &Node<'_>, place: Place<'_>) -> Result<(), Diagnostic> {
        let list = |key| field(document, key).map_or(&[][..], items);
        let (new, old) = (list("helmcharts"), list("helmchartinflationgenerator"));
        if new.is_empty() && old.is_empty() {
            return Ok(());
        }
        let globals = match list("helmglobals").first() {
            Some(globals) => checked(globals, GLOBAL_KEYS, place.file)?,
            None => old.iter().flat_map(settings).filter(|(key, value)| key == "charthome" && value != "").collect(),
        };
        let renamed = |entry: &Node<'_>| {
            let mut old = settings(entry);
            Ok(OLD_KEYS.iter().filter_map(|(from, to)| Some(((*to).to_owned(), old.remove(*from)?))).collect())
        };
        let entries = new.iter().map(|entry| (entry, checked(entry, CHART_KEYS, place.file)));
        for (entry, settings) in entries.chain(old.iter().map(|entry| (entry, renamed(entry)))) {
            let (source, mut settings): (_, Settings) = (place.file.at(entry.line), settings?);
            if self.scope.plugin.is_some() {
                return Err(unreadable_chart(source));
            }
            settings.extend(globals.clone());
            if settings.get("namespace").is_none_or(|namespace| namespace == "") {
                settings.insert("namespace".into(), self.scope.namespace.clone().into());
                self.inherits = true;
            }
            self.rewrite.has_charts = true;
            self.chart(settings, place, &source)?;
        }
        Ok(())
    }

    fn chart(&mut self, settings: Settings, place: Place<'_>, source: &Source) -> Result<(), Diagnostic> {
        // Key by key, since serde's own message would quote the value and not name the key.
        let read = |settings: Settings| serde_json::from_value::<Wanted>(settings.into()).ok();
        let wanted = read(settings.clone()).ok_or_else(|| {
            let key = settings.into_iter().find(|field| read(Settings::from_iter([field.clone()])).is_none());
            let key = key.and_then(|(key, _)| CHART_KEYS.split_whitespace().find(|known| fold(known) == key));
            let message = format!("the chart's `{}` has the wrong type", key.unwrap_or("chartHome"));
            Diagnostic::render(source.clone(), message, "correct it; a version such as 1.2 needs quotes")
        })?;
        if self.extent == Extent::OwnFiles {
            let files = wanted.additional_values_files.iter().chain([&wanted.values_file]);
            return files
                .into_iter()
                .try_for_each(|path| self.reference(path, place, source.clone(), Use::Patch).map(drop));
        }
        if self.found.charts.len() >= limits::KUSTOMIZATION_CHARTS {
            let message = format!("the kustomization has more than {} charts", limits::KUSTOMIZATION_CHARTS);
            return Err(Diagnostic::new(source.clone(), DiagnosticKind::Limit, message, "split it up"));
        }
        let (chart, file) =
            (inflate(self.repo, wanted, place.base, source)?, format!(".croft-chart-{}.yaml", self.found.charts.len()));
        self.found.add_chart(self.in_copy(&join(place.base, &file)), chart);
        self.chart_files.push(file);
        Ok(())
    }
}

fn settings(map: &Node<'_>) -> Settings {
    let fields = map.fields().unwrap_or_default().iter().filter(|(_, node)| !node.is_null());
    fields.map(|(key, node)| (fold(key), node.to_value())).collect()
}

/// Kustomize would refuse a key that it does not know, and never sees these.
fn checked(map: &Node<'_>, keys: &str, file: &Source) -> Result<Settings, Diagnostic> {
    let is_known = |key: &str| keys.split_whitespace().any(|known| fold(known) == fold(key));
    match map.fields().unwrap_or_default().iter().find(|(key, _)| !is_known(key)) {
        Some((key, node)) => {
            let remedy = format!("use one of {}", keys.split_whitespace().collect::<Vec<_>>().join(", "));
            Err(Diagnostic::render(file.at(node.line), format!("Kustomize has no key `{key}` here"), remedy))
        }
        None => Ok(settings(map)),
    }
}

fn unreadable_chart(source: Source) -> Diagnostic {
    let message = "a chart is rendered only from `helmCharts`, or from `generators` that no kustomization changes";
    Diagnostic::render(source, message, "list it in the `helmCharts` of a kustomization that makes objects")
}
