//! What an object's annotations in git, and the settings, say about handling it.

use croft_config::{DriftMode, Settings};
use croft_manifests::Object;

use super::Wave;
use crate::model::key::JOB;
use crate::model::marks;

const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";

#[derive(Debug, Clone)]
pub struct Options {
    pub drift: DriftMode,
    pub wave: Wave,
    pub force: bool,
    pub recreate: bool,
    pub prune: Option<bool>,
    /// JSON pointers from `sync.ignoreFields`.
    pub ignored: Vec<String>,
    /// Whether it is a Job that the cluster removes once it has finished.
    pub expires: bool,
    /// Why it is not applied at all.
    pub skip: Option<String>,
}

impl Options {
    /// Fails with what is wrong with an annotation: guessing could delete or overwrite something.
    pub fn read(object: &Object, settings: &Settings) -> Result<Self, String> {
        const KNOWN: [&str; 10] =
            ["drift", "force", "pause", "prune", "recreate", "wave", "digest", "identity", "left-alone", "sensitive"];
        let mut ours = object.annotations().filter_map(|(name, _)| name.strip_prefix(marks::PREFIX));
        if let Some(name) = ours.find(|name| !KNOWN.contains(name) && !name.starts_with("image.")) {
            let known = KNOWN[..6].join(", ");
            return Err(format!(
                "the annotation {}{name} is unknown. There are: {known}, image.<container>",
                marks::PREFIX
            ));
        }
        let drift = parsed(object, marks::DRIFT, "correct, tolerate or strict")?.unwrap_or(settings.sync.drift);
        let flag = |name| parsed::<bool>(object, name, "\"true\" or \"false\"");
        let number = |name| parsed::<i64>(object, name, "a whole number in quotes");
        let number = number(marks::WAVE)?.map_or_else(|| number(ARGO_WAVE), |wave| Ok(Some(wave)))?.unwrap_or(0);
        let is_job = (object.group(), object.kind()) == JOB;
        let (wave, hook) = match object.annotation(ARGO_HOOK).map(str::trim) {
            Some("PreSync") if is_job => (Wave::PreSync(number), None),
            Some("PostSync") if is_job => (Wave::PostSync(number), None),
            Some(hook) => (Wave::Sync(number), Some(format!("Argo CD {hook}"))),
            None => (Wave::Sync(number), object.annotation("helm.sh/hook").map(|hook| format!("Helm {hook}"))),
        };
        let ignore = marks::FLUX_IGNORE.into_iter().find(|name| object.annotation(name) == Some("true"));
        let pause = object.annotation(marks::PAUSE).filter(|value| *value != "false").map(|_| marks::PAUSE);
        let skip = (ignore.or(pause).map(|name| format!("not applied, as git gives it the annotation {name}")))
            .or(hook.map(|hook| format!("a {hook} hook is not applied. To sync it, use {} in its place", marks::WAVE)));
        let fits = |desired: &Option<String>, actual: &str| desired.as_ref().is_none_or(|desired| desired == actual);
        let rules = settings.sync.ignore_fields.iter();
        let rules = rules.filter(|rule| fits(&rule.kind, object.kind()) && fits(&rule.name, object.name()));
        Ok(Self {
            drift,
            wave,
            force: flag(marks::FORCE)?.unwrap_or(settings.sync.force),
            recreate: flag(marks::RECREATE)?.unwrap_or(false),
            prune: flag(marks::PRUNE)?,
            ignored: rules.flat_map(|rule| rule.paths.iter().cloned()).collect(),
            expires: is_job && !object.value()["spec"]["ttlSecondsAfterFinished"].is_null(),
            skip,
        })
    }
}

fn parsed<T: std::str::FromStr>(object: &Object, name: &str, allowed: &str) -> Result<Option<T>, String> {
    let parse = |text: &str| text.trim().parse().map_err(|_| format!("the annotation {name} must be {allowed}"));
    object.annotation(name).map(parse).transpose()
}
