//! A source that is a chart.

use croft_manifests::app::{Build, ChartBuild, ChartSource, Definitions, HelmMode};

use super::Source;
use super::values::{self, Home};
use crate::reader::Refused;

pub(super) fn build<'a>(source: &Source<'a, '_>, chart: ChartSource, home: Home<'a, '_>) -> Result<Build, Refused> {
    let options = source.fields.map("helm");
    let release = options.text("releaseName").unwrap_or(source.context.app().name());
    let mut build = ChartBuild::new(chart, release, options.text("namespace").unwrap_or(source.namespace));
    build.mode = HelmMode::Template;
    if options.flag("skipCrds") == Some(true) {
        build.definitions = Definitions::Skip;
    }
    build.validates_schema = options.flag("skipSchemaValidation") != Some(true);
    build.kube_version = options.text("kubeVersion").map(str::to_owned);
    let api_versions = Vec::from_iter(options.texts("apiVersions").into_iter().map(str::to_owned));
    build.api_versions = Some(api_versions).filter(|versions| !versions.is_empty());
    // Neither tool runs a chart's tests.
    options.flag("skipTests");
    if options.text("version").is_some_and(|version| version != "v3") {
        options.at("version").accept_as("helm.version");
    }
    if options.flag("passCredentials") == Some(true) {
        options.at("passCredentials").accept_as("helm.passCredentials");
    }
    build.values = values::read(source, &options, home)?;
    Ok(Build::Chart(Box::new(build)))
}
