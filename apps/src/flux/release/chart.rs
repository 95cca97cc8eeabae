//! Where a HelmRelease's chart comes from: `chart.spec` or `chartRef`.

use croft_manifests::app::{AppPolicy, ChartSource, Twin};
use serde_json::{Value, json};

use crate::flux::kinds::{EXTERNAL_ARTIFACT, choice};
use crate::flux::source::{self, Reference};
use crate::reader::{Context, Fields, Files, Refused};
use crate::values::merged;

pub(super) struct Chart<'a> {
    pub source: ChartSource,
    /// The tree that it is in, unless it was fetched as a chart.
    pub files: Option<Files<'a>>,
    pub default_values: Option<Twin<Value>>,
}

pub(super) fn read<'a>(spec: &Fields, context: &dyn Context<'a>, policy: &mut AppPolicy) -> Result<Chart<'a>, Refused> {
    let namespace = context.app().namespace();
    match (spec.has("chart"), spec.has("chartRef")) {
        (true, true) => Err(spec.refuse("chartRef", "is set beside `chart`", "keep one of the two")),
        (false, false) => Err(spec.refuse("chart", "is missing", "add it, or `chartRef`")),
        (true, false) => {
            let template = spec.map("chart");
            template.pass(&["metadata"]);
            described(&template.map("spec"), namespace, context, policy)
        }
        (false, true) => {
            let reference =
                Reference::read(&spec.map("chartRef"), namespace, &["OCIRepository", "HelmChart", EXTERNAL_ARTIFACT])?;
            if reference.kind == EXTERNAL_ARTIFACT {
                let files = source::files(&spec.map("chartRef"), namespace, context, policy)?;
                let path = only_folder(&spec.map("chartRef"), &files)?;
                return Ok(Chart { source: ChartSource::Path(path), files: Some(files), default_values: None });
            }
            let source = reference.required(context, policy)?;
            if reference.kind == "HelmChart" {
                return described(&source, &reference.namespace, context, policy);
            }
            let request = source::artifact_request(&source, &reference.namespace, context)?;
            let fetched = context.chart_artifact(&source.at("url"), &request)?;
            Ok(Chart { source: ChartSource::Fetched(fetched), files: None, default_values: None })
        }
    }
}

/// An artifact that is a chart has it in one folder, as `helm package` packs it.
fn only_folder(at: &Fields, files: &Files<'_>) -> Result<String, Refused> {
    match files.list(at, &files.tree.root())?.as_slice() {
        [only] => Ok(only.path.clone()),
        _ => Err(at.refuse(
            "",
            "names an artifact that is not one chart's folder",
            "copy the chart to `@artifact/NAME/`",
        )),
    }
}

/// From the `spec` of a HelmChart, or of the template for one.
fn described<'a>(
    spec: &Fields,
    namespace: &str,
    context: &dyn Context<'a>,
    policy: &mut AppPolicy,
) -> Result<Chart<'a>, Refused> {
    spec.accept(&["interval"]);
    if choice(spec, "reconcileStrategy", &["ChartVersion", "Revision"]).is_some() {
        spec.accept(&["reconcileStrategy"]);
    }
    let reference = Reference::read(&spec.map("sourceRef"), namespace, &["HelmRepository", "GitRepository"])?;
    if reference.kind == "GitRepository" {
        let files = source::files(&spec.map("sourceRef"), namespace, context, policy)?;
        // Flux takes the version that the folder has.
        spec.pass(&["version"]);
        let path = spec.required("chart")?.trim_start_matches('/');
        let Some(entry) = files.find(&spec.at("chart"), path)? else {
            return Err(spec.refuse(
                "chart",
                &format!("is {}, which the source does not have", spec.shown("chart")),
                "correct it",
            ));
        };
        let default_values = default_values(spec, || Ok(files.clone()), context)?;
        return Ok(Chart { source: ChartSource::Path(entry.path), files: Some(files), default_values });
    }
    let repository = reference.required(context, policy)?;
    let request = source::chart_request(spec, &repository, &reference.namespace, context)?;
    let fetched = context.chart(&spec.at("chart"), &request)?;
    let default_values = default_values(spec, || context.chart_files(spec, &fetched), context)?;
    Ok(Chart { source: ChartSource::Fetched(fetched), files: None, default_values })
}

/// `valuesFiles` take the place of the chart's `values.yaml`, unless they list it.
fn default_values<'a>(
    spec: &Fields,
    files: impl FnOnce() -> Result<Files<'a>, Refused>,
    context: &dyn Context<'a>,
) -> Result<Option<Twin<Value>>, Refused> {
    let may_be_missing = spec.flag("ignoreMissingValuesFiles") == Some(true);
    let listed = spec.texts("valuesFiles").into_iter().map(|path| ("valuesFiles", path));
    let paths: Vec<_> = spec.text("valuesFile").map(|path| ("valuesFile", path)).into_iter().chain(listed).collect();
    if paths.is_empty() {
        return Ok(None);
    }
    let (files, mut values) = (files()?, Twin::plain(json!({})));
    for (key, path) in paths {
        match context.values_file(&spec.at(key), &files, path.trim_start_matches('/'))? {
            Some(file) if file.real().is_object() || file.real().is_null() => values = merged(values, file),
            Some(_) => {
                return Err(spec.refuse(
                    key,
                    &format!("has {path}, which is not a map of values"),
                    "correct that file",
                ));
            }
            None if may_be_missing => {}
            None => {
                let remedy = "write it from the root of a GitRepository, or from the folder of a repository's chart";
                return Err(spec.refuse(key, &format!("has {path}, which does not exist"), remedy));
            }
        }
    }
    Ok(Some(values))
}
