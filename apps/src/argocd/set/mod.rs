//! An `ApplicationSet`: an app whose objects are Applications.

mod generators;
mod parameters;
mod selector;

use croft_manifests::app::{AppPolicy, Build, Readiness, Removal, Twin};
use generators::Generators;
use parameters::{Parameters, filled};
use serde_json::{Value, json};

use super::kinds::{API_VERSION, APPLICATION};
use super::policy::FINALIZER;
use super::template::{MissingKey, Style};
use super::text::{is_blank, items, merge_patch};
use crate::data;
use crate::reader::{Context, Fields, Recipe, Refused, parse_yaml};

const METADATA: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];

pub(super) fn read<'a>(
    spec: &Fields,
    context: &dyn Context<'a>,
    policy: &mut AppPolicy,
) -> Result<Recipe<'a>, Refused> {
    let preserves = read_policy(spec, policy);
    let (style, template) = (style(spec), spec.map("template"));
    if !template.exists() {
        return Err(template.refuse("", "is missing", "add it"));
    }
    let (mut applications, listed) = (Vec::new(), spec.maps("generators"));
    if listed.is_empty() {
        return Err(spec.refuse("generators", "is missing", "add one"));
    }
    spec.pass(&["templatePatch"]);
    let maker = Maker { spec, style, preserves, namespace: context.app().namespace() };
    let shared = template_of(&template);
    for generator in &listed {
        let (own, all) = Generators { context, style }.run(generator)?;
        let merged = template_of(&own.map("template")).zip(shared.clone()).map(|(own, shared)| completed(own, shared));
        if all.is_empty() {
            generator.warn("", "gives no Application", "check its paths and its selector");
        }
        for parameters in &all {
            applications.push(maker.application(merged.clone(), parameters)?);
        }
        generators::check_count(generator, applications.len())?;
    }
    Ok(Recipe::new(None, Build::Objects(applications)))
}

/// Says whether the objects of a removed Application stay.
fn read_policy(spec: &Fields, policy: &mut AppPolicy) -> bool {
    policy.readiness = Readiness::All;
    spec.pass(&["applyNestedSelectors"]);
    spec.accept(&["preservedFields", "ignoreApplicationDifferences"]);
    let strategy = spec.map("strategy");
    if strategy.text("type").is_some_and(|kind| kind != "AllAtOnce") {
        let remedy = "remove it, and order the Applications with the annotation argocd.argoproj.io/sync-wave";
        strategy.refuse("type", "asks for a rolling sync, which is not supported", remedy);
    }
    strategy.pass(&["rollingSync"]);
    strategy.accept(&["deletionOrder"]);
    let sync = spec.map("syncPolicy");
    match sync.text("applicationsSync") {
        None | Some("sync") => policy.prune = true,
        Some("create-update") => {}
        Some(_) => {
            let message = "keeps Applications as they first were, which is not supported";
            sync.refuse("applicationsSync", message, "write `create-update` or `sync`");
        }
    }
    let preserves = sync.flag("preserveResourcesOnDeletion") == Some(true);
    // Each Application says so too, but only once the set can be rendered.
    let keeps_all = preserves && spec.peek("template").is_none_or(|it| is_blank(&it["metadata"]["finalizers"]));
    policy.removal = if keeps_all { Removal::Release } else { Removal::Delete };
    preserves
}

fn style(spec: &Fields) -> Style {
    let mut missing_key = MissingKey::Nothing;
    for (at, option) in items(spec, "goTemplateOptions") {
        match option.real().strip_prefix("missingkey=") {
            Some("error") => missing_key = MissingKey::Error,
            Some("default" | "invalid" | "zero") => missing_key = MissingKey::Nothing,
            _ => drop(at.refuse("", "is not an option of Go's templates", "write `missingkey=error`")),
        }
    }
    if spec.flag("goTemplate") == Some(true) { Style::Go(missing_key) } else { Style::Plain }
}

/// Its `spec` is read later, in each Application.
fn template_of(template: &Fields) -> Twin<Value> {
    template.map("metadata").pass(&METADATA);
    template.pass(&["spec"]);
    template.content()
}

/// A generator's template, with the set's for all that it leaves empty.
fn completed(own: Value, shared: Value) -> Value {
    match (own, shared) {
        (Value::Object(mut own), Value::Object(shared)) => {
            for (key, value) in shared {
                let merged = completed(own.remove(&key).unwrap_or_default(), value);
                own.insert(key, merged);
            }
            own.into()
        }
        (own, shared) if is_blank(&own) && !shared.is_null() => shared,
        (own, _) => own,
    }
}

struct Maker<'m> {
    spec: &'m Fields,
    style: Style,
    preserves: bool,
    namespace: &'m str,
}

impl Maker<'_> {
    fn application(&self, template: Twin<Value>, parameters: &Parameters) -> Result<Twin<Value>, Refused> {
        let at = self.spec.at("template");
        let application = filled(&at, template, parameters, self.style)?.zip(self.patch(parameters)?);
        let application = application.map(|(mut application, patch)| {
            let fixed = json!({
                "apiVersion": API_VERSION, "kind": APPLICATION,
                "metadata": {"namespace": self.namespace}, "spec": {"project": application["spec"]["project"]},
            });
            // Argo CD adds no finalizer where there is no parameter.
            let has_parameters = parameters.real().as_object().is_some_and(|all| !all.is_empty());
            if !self.preserves && has_parameters && is_blank(&application["metadata"]["finalizers"]) {
                merge_patch(&mut application, &json!({"metadata": {"finalizers": [FINALIZER]}}));
            }
            [patch, fixed].iter().for_each(|patch| merge_patch(&mut application, patch));
            application
        });
        if !application.real()["metadata"]["name"].as_str().is_some_and(data::is_name) {
            let message = format!("gives {}, which is not a name", application.harmless()["metadata"]["name"]);
            let remedy = "check the parameters' names, and make it of letters, digits, `-` and `.`";
            return Err(at.at("metadata").refuse("name", &message, remedy));
        }
        Ok(application)
    }

    fn patch(&self, parameters: &Parameters) -> Result<Twin<Value>, Refused> {
        let at = self.spec.at("templatePatch");
        if at.text("").is_none() {
            return Ok(Twin::plain(json!({})));
        }
        let text = filled(&at, at.content(), parameters, self.style)?;
        let patch = parse_yaml(&text.map(|text| text.as_str().unwrap_or_default().to_owned()));
        match patch.map_err(|cause| at.refuse("", &format!("gives no valid YAML: {cause}"), "correct it"))? {
            patch if patch.real().is_null() => Ok(Twin::plain(json!({}))),
            patch if patch.real().is_object() => Ok(patch),
            _ => Err(at.refuse("", "does not give a map", "write it as a part of an Application")),
        }
    }
}
