//! A release that Helm has made, as croft takes it over.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::lookups::Lookups;
use super::revise::{Draft, Errors};
use super::{Release, arrange, fields, identity};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::object::{Object, Role};
use crate::render::Chart;
use crate::render::helm::{Product, hooks};

/// Flux adds these to every object of a release, after Helm has rendered it.
const FLUX_LABELS: [&str; 2] = ["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"];

#[derive(Deserialize)]
struct Record {
    version: u32,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Deserialize)]
struct Hook {
    path: String,
    manifest: String,
}

pub(super) struct HelmRelease<'a> {
    chart: &'a Chart,
    name: &'a str,
    pub revision: u32,
    /// As Helm made them, but with the Secrets' live values.
    pub objects: Vec<Object>,
    /// All of Helm's record, values included.
    json: String,
}

impl<'a> HelmRelease<'a> {
    pub fn read(stored: &[u8], chart: &'a Chart, name: &'a str, live: &Lookups<'_>) -> Result<Self, Errors> {
        let unreadable = || {
            let message = format!("Helm's record of the release {name} cannot be read");
            Diagnostic::render(chart.source(), message, format!("check that `helm get manifest {name}` works"))
        };
        let json = decode(stored).ok_or_else(unreadable)?;
        let Record { version, mut manifest, hooks } = serde_json::from_str(&json).map_err(|_| unreadable())?;
        manifest
            .extend(hooks.iter().flatten().map(|hook| format!("\n---\n# Source: {}\n{}", hook.path, hook.manifest)));
        let mut objects = chart.read_output(manifest.as_bytes()).map_err(|_| unreadable())?.objects;
        for object in objects.iter_mut().filter(|object| object.json().contains(FLUX_LABELS[0])) {
            *object = object.with_value(without_fluxs_labels(object.value()))?;
        }
        for secret in objects.iter_mut().filter(|object| fields::is_secret(object)) {
            let (mut value, live) =
                (fields::folded(secret), live.live(secret).map_err(|why| chart.unknown(why))?.unwrap_or_default());
            for (key, text) in value.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
                live["data"].get(key).into_iter().for_each(|live| text.clone_from(live));
            }
            *secret = secret.with_value(value)?;
        }
        Ok(Self { chart, name, revision: version, objects, json })
    }

    /// Whether Flux would find nothing to upgrade. Its records have the objects as its post-renderers left them, so
    /// those cannot be compared with a render; Flux itself goes by the chart's version and the values.
    pub fn is_current_under_flux(&self) -> bool {
        let (Some(app), record) = (&self.chart.app, serde_json::from_str::<Value>(&self.json).unwrap_or_default())
        else {
            return false;
        };
        // Flux may add the source's revision to the version.
        let versions = [record["chart"]["metadata"]["version"].as_str(), app.version.as_deref()];
        let [live, wanted] = versions.map(|version| version?.split('+').next());
        let values = [&record["config"], app.build.values.real()];
        let [theirs, ours] = values.map(|values| values.as_object().filter(|values| !values.is_empty()));
        record["manifest"].as_str().is_some_and(|manifest| manifest.contains(FLUX_LABELS[0]))
            && live == wanted
            && theirs == ours
    }

    /// A salted hash does not show whether its password has changed. One that Helm never saw has.
    pub fn has_hashed_the_same(&self, draft: &Draft) -> bool {
        let salted = draft.calls.iter().filter(|call| call.generator.product == Product::Salted);
        let in_objects: Vec<_> = self.objects.iter().flat_map(|object| fields::texts(&object.value())).collect();
        let record: Value = serde_json::from_str(&self.json).unwrap_or_default();
        let known: Vec<_> = fields::texts(&record).into_iter().chain(in_objects).map(|(_, text)| text).collect();
        salted
            .flat_map(|call| &call.arguments)
            .filter_map(Value::as_str)
            .all(|text| known.iter().any(|known| known.contains(text)))
    }

    /// Fails if applying `release` would change or drop what a live Secret holds.
    pub fn check_secrets(&self, release: &Release, namespace: &str, lookups: &Lookups<'_>) -> Result<(), Errors> {
        let (mut errors, wanted) = (Vec::new(), arrange::objects(release, namespace)?);
        let version_in = |objects: &'_ [Object], secret: &Object| {
            objects.iter().find(|other| identity(other, namespace) == identity(secret, namespace)).cloned()
        };
        // A Secret that goes under another name would get new values.
        let is_dropped =
            |old: &&Object| !hooks::is_hook(old) && version_in(&wanted, old).is_none() && !lookups.was_asked_for(old);
        let applied = wanted.iter().filter(|object| *object.role() != Role::Dormant);
        for secret in applied.chain(self.objects.iter().filter(is_dropped)).filter(|object| fields::is_secret(object)) {
            let data =
                |version: Option<Object>| version.map(|version| version.value()["data"].take()).unwrap_or_default();
            let (new, old) = (data(version_in(&wanted, secret)), data(version_in(&self.objects, secret)));
            let live = lookups.live(secret).map_err(|why| self.chart.unknown(why))?.unwrap_or_default();
            let bytes =
                |text: &Value| STANDARD.decode(text.as_str().unwrap_or_default().replace(['\r', '\n'], "")).ok();
            let differs = |(key, live): &(&String, &Value)| match new.get(*key) {
                Some(text) => bytes(text) != bytes(live),
                None => old.get(*key).is_some(),
            };
            let keys: Vec<_> =
                live["data"].as_object().into_iter().flatten().filter(differs).map(|(key, _)| key.as_str()).collect();
            if !keys.is_empty() {
                let name = self.name;
                let message = format!(
                    "taking over the Helm release {name} would change or drop {} in {secret}, so nothing is changed",
                    keys.join(", ")
                );
                let remedy = format!(
                    "first commit the chart's version and the values that `helm get values {name} -o yaml` shows; change them afterwards"
                );
                errors.push(Diagnostic::render(secret.source().clone(), message, remedy));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// That git differs from the release, and what `helm upgrade` would delete. croft never marked that, so it does not.
    pub fn warnings(&self, release: &Release, namespace: &str) -> Vec<Diagnostic> {
        let is_rendered =
            |old: &Object| release.rendered.iter().any(|new| identity(new, namespace) == identity(old, namespace));
        let warn = |old: &Object| {
            let message = format!("the Helm release {} had {old}, which this chart does not make; it stays", self.name);
            Diagnostic::render(self.chart.source(), message, "delete it by hand once nothing needs it")
        };
        let upgrade = (!release.was_live()).then(|| {
            let message = format!(
                "git differs from the Helm release {}, so the takeover is an upgrade, and runs its hooks",
                self.name
            );
            Diagnostic::render(
                self.chart.source(),
                message,
                "to change nothing, commit the release's own chart and values first",
            )
        });
        self.objects.iter().filter(|old| !hooks::is_hook(old) && !is_rendered(old)).map(warn).chain(upgrade).collect()
    }
}

/// The name of the chart that Helm has made a release from. `stored` is the key `release` of one of its Secrets.
pub fn chart_in_helms_record(stored: &[u8]) -> Option<String> {
    let record: Value = serde_json::from_str(&decode(stored)?).ok()?;
    record["chart"]["metadata"]["name"].as_str().map(str::to_owned)
}

fn without_fluxs_labels(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut()
        && let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut)
    {
        labels.retain(|name, _| !FLUX_LABELS.contains(&name.as_str()));
        if labels.is_empty() {
            metadata.remove("labels");
        }
    }
    object
}

fn decode(stored: &[u8]) -> Option<String> {
    let packed = STANDARD.decode(stored).ok()?;
    if packed.starts_with(b"{") {
        return String::from_utf8(packed).ok();
    }
    let mut json = String::new();
    GzDecoder::new(&packed[..]).take(limits::UNPACKED_BYTES).read_to_string(&mut json).ok()?;
    Some(json)
}
