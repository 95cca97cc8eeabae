//! `helm template`.

mod files;
mod gaps;
mod hooks;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::copy::{Inputs, Role};
use super::program::Program;
use super::scratch::Scratch;
use super::{Context, compare, output};
use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::file::Dialect;
use crate::loader::Contents;
use crate::object::Object;
use crate::options::{Capabilities, Options};
use crate::tree::{Entry, Repo, join};

/// Where the chart is in the copy.
const CHART: &str = "chart";
const INLINE_VALUES: &str = "values.json";

/// A folder with a `Chart.yaml`, and all that rendering it takes.
pub(crate) struct Chart {
    folder: String,
    name: String,
    /// The folder of the chart and of each unpacked subchart, by the path that Helm shows for it.
    folders: BTreeMap<String, String>,
    /// In the copy, in the order of the settings.
    values_files: Vec<String>,
    /// A template that fails if a `file://` dependency has the wrong version, by Helm's own rules for ranges.
    version_checks: String,
    pub(super) inputs: Inputs,
    pub(super) capabilities: Option<Capabilities>,
}

impl Chart {
    pub fn read(repo: &Repo<'_>, folder: &Entry, options: &Options) -> Result<Chart, Diagnostic> {
        let mut chart = files::gather(repo, folder, &options.helm.values_files)?;
        chart.capabilities = options.cluster.as_ref().map(|ask| ask()).transpose().map_err(|cause| {
            let message = format!("cannot ask the cluster for its version and APIs: {cause}");
            Diagnostic::render(chart.source(), message, "check that the API server answers")
        })?;
        if let Some(capabilities) = &mut chart.capabilities {
            capabilities.api_versions.sort_unstable();
        }
        Ok(chart)
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }

    fn source(&self) -> Source {
        Source::file(&join(&self.folder, "Chart.yaml"))
    }

    pub(super) fn render(&self, context: &Context<'_>) -> Result<Contents, Vec<Diagnostic>> {
        let (scratch, stand_ins) = self.inputs.copy(context, &self.source())?;
        let values = &context.options.helm.values;
        scratch.write(
            INLINE_VALUES,
            if values.is_null() { "{}".into() } else { values.to_string() }.as_bytes(),
            false,
        )?;
        if !self.version_checks.is_empty() {
            scratch.write(&format!("{CHART}/{}", files::VERSION_CHECKS), self.version_checks.as_bytes(), false)?;
        }
        let check_schema = self.schemas_stay_inside(context.repo)?;
        let reads_clock = self.reads_clock(context.repo)?;
        let template = |time_zone| self.template(context, &scratch, check_schema, time_zone);
        let twice = || {
            let mut first = template("UTC")?;
            if reads_clock {
                wait_for_next_second();
            }
            // Another zone brings out a date, which would otherwise be the same all day.
            mark_volatile(&mut first, &template(if reads_clock { far_zone() } else { "UTC" })?.objects);
            Ok(first)
        };
        let mut loaded = stand_ins.conceal(twice(), &scratch, &|| template("UTC"))?;
        loaded.gaps.extend(gaps::find(self, context.repo)?);
        Ok(loaded)
    }

    fn template(
        &self,
        context: &Context<'_>,
        scratch: &Scratch,
        check_schema: bool,
        time_zone: &str,
    ) -> Result<Contents, Vec<Diagnostic>> {
        let options = &context.options.helm;
        let remedy = "run `helm template` on the chart with the same values to see the same";
        let mut helm = Program::tool(context, scratch, "helm", self.source(), remedy)?;
        helm.command.env("TZ", time_zone).args(["template", "--include-crds"]);
        helm.command.arg(format!("--namespace={}", options.namespace.as_deref().unwrap_or("default")));
        helm.command.args(self.values_files.iter().map(|file| format!("--values={file}")));
        helm.command.args(["--values", INLINE_VALUES]).args((!check_schema).then_some("--skip-schema-validation"));
        if let Some(cluster) = &self.capabilities {
            helm.command.arg(format!("--kube-version={}", cluster.kube_version));
            helm.command.args(cluster.api_versions.iter().map(|version| format!("--api-versions={version}")));
        }
        helm.command.args(["--", options.release_name.as_deref().unwrap_or(&self.name), &format!("./{CHART}")]);
        let stdout = helm.run(context, scratch).map_err(files::without_own_template)?;

        let text = String::from_utf8_lossy(&stdout);
        let templates: BTreeMap<u32, &str> = (1..)
            .zip(text.lines())
            .filter_map(|(number, line)| Some((number, line.strip_prefix("# Source: ")?)))
            .collect();
        let loaded = output::read(&stdout, Dialect::Native, &|line, _| {
            let template = line.and_then(|line| templates.range(..=line).next_back());
            template.and_then(|(_, template)| self.template_source(template)).unwrap_or_else(|| self.source())
        })?;
        Ok(hooks::into_waves(loaded)?)
    }

    /// Helm shows `web/charts/db/templates/x.yaml`, with the charts' names for their folders.
    fn template_source(&self, shown: &str) -> Option<Source> {
        let mut inside = self.folders.iter().rev();
        inside.find_map(|(chart, folder)| Some(Source::file(&join(folder, crate::tree::below(chart, shown)?))))
    }

    /// Helm follows a schema's references to any file or URL, and a packed chart's schema cannot be seen here.
    fn schemas_stay_inside(&self, repo: &Repo<'_>) -> Result<bool, Diagnostic> {
        for (path, file, _) in self.inputs.files() {
            let is_packed_chart = path.contains("/charts/") && path.ends_with(".tgz");
            let is_schema = path.ends_with("/values.schema.json");
            if is_packed_chart
                || is_schema && serde_json::from_slice(&repo.read(file)?).map_or(true, |s| refers_out(&s))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn reads_clock(&self, repo: &Repo<'_>) -> Result<bool, Diagnostic> {
        for (_, file, _) in self.inputs.files().filter(|(.., role)| *role == Role::Yaml) {
            let text = String::from_utf8_lossy(&repo.read(file)?).into_owned();
            let mut actions = text.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
            if actions.any(|action| action.split(|c: char| !c.is_alphanumeric()).any(|word| word == "now")) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn refers_out(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(refers_out),
        Value::Object(map) => map.iter().any(|(key, value)| match (key.as_str(), value.as_str()) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => !target.starts_with('#'),
            ("$schema", Some(url)) => {
                !["http", "https"].iter().any(|s| url.starts_with(&format!("{s}://json-schema.org/")))
            }
            _ => refers_out(value),
        }),
        _ => false,
    }
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn wait_for_next_second() {
    std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(since_epoch().subsec_nanos().into()));
}

/// A time zone where it is another day than in UTC.
fn far_zone() -> &'static str {
    if since_epoch().as_secs() / 3600 % 24 < 11 { "Etc/GMT+12" } else { "Etc/GMT-14" }
}

/// Notes where a second render of the same input differs from the first.
fn mark_volatile(first: &mut Contents, second: &[Object]) {
    let twins = compare::counterparts(&first.objects, second);
    for (object, twin) in first.objects.iter_mut().zip(twins) {
        let (message, remedy) = match twin {
            Some(twin) if twin.json() == object.json() => continue,
            Some(twin) if twin.name() == object.name() => {
                let paths = compare::differences(&object.value(), Some(&twin.value()));
                let message =
                    format!("{object} differs on each render at {}; the live values are kept", paths.join(", "));
                object.provenance_mut().volatile_paths = paths.into();
                (message, "set them in the chart's values to have git decide")
            }
            _ => {
                let message = format!("a {} gets a new name on each render, and is replaced each time", object.kind());
                (message, "give it a fixed name")
            }
        };
        first.warnings.push(Diagnostic::new(object.source().clone(), DiagnosticKind::Volatile, message, remedy));
    }
}
