//! The settings of an installed instance, used on another machine than its pod.
//!
//! Whoever may edit the namespace chose them, so they must not get more from that machine than its user knows of.

use serde_json::Value as Json;

use crate::input::{self, Origin};
use crate::keys::{self, Role};
use crate::values::{Entry, Values};
use crate::{Compat, ConfigError, Inputs, Loaded, build, url};

/// These describe the pod, or name its files.
const OF_THE_POD: [&str; 4] = ["cacheDir", "logFormat", "http.listen", "registry.dockercfg.enabled"];

/// An instance's values file, as its chart stored it.
#[derive(Clone)]
pub struct InstalledValues {
    /// Stands where a file's path would, in origins and errors.
    place: String,
    text: String,
}

/// A setting that is not taken from an instance, although the instance depends on it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Withheld {
    pub key: &'static str,
    /// Follows the key in a sentence.
    pub why: &'static str,
    /// The arguments with which the user gives it.
    pub arguments: String,
}

/// An instance's settings, as far as they may be used elsewhere.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Borrowed {
    pub loaded: Loaded,
    /// Without these, a commit is not read as the instance reads it.
    pub withheld: Vec<Withheld>,
    /// What is used of this machine, or left out, that its user should know of.
    pub remarks: Vec<String>,
    /// Whether the instance, and not the user, made `git.url` a path on this machine.
    pub has_local_url: bool,
}

impl InstalledValues {
    pub fn new(place: impl Into<String>, text: impl Into<String>) -> Self {
        Self { place: place.into(), text: text.into() }
    }

    pub fn place(&self) -> &str {
        &self.place
    }

    /// The instance's name, also if the other values are of another version of croft.
    pub fn name(&self) -> Option<String> {
        Some(input::parse(&self.text, &self.place, &mut Vec::new()).ok()?.get("name")?.text()?.to_owned())
    }

    /// The settings as the instance has them, with `inputs` over them. For showing: to act, [`borrow`](Self::borrow).
    ///
    /// No `$(VAR)` is expanded. That could put any variable of this process into a URL.
    pub fn load(&self, inputs: &Inputs) -> Result<Loaded, ConfigError> {
        let mut notes = Vec::new();
        let tree = input::read_over(input::parse(&self.text, &self.place, &mut notes)?, inputs, &mut notes)?;
        crate::load_tree(tree, notes, &|_| None, &|name| std::env::var(name).ok())
    }

    /// The same, without what runs a program or names a file of the pod, unless `inputs` give it.
    pub fn borrow(&self, inputs: &Inputs) -> Result<Borrowed, ConfigError> {
        let Loaded { settings, notes, mut values } = self.load(inputs)?;
        let (mut withheld, mut remarks) = (Vec::new(), Vec::new());
        if values.flag("registry.dockercfg.enabled") && self.has_chosen(&values, "registry.dockercfg.enabled") {
            remarks.push("`registry.dockercfg` names a file in the agent's pod, so its logins are not used".to_owned());
        }
        for key in OF_THE_POD.into_iter().chain(["registry.dockercfg.configFileName"]) {
            if self.has_chosen(&values, key) {
                values.remove(key);
            }
        }
        if values.flag("render.commands") && self.has_chosen(&values, "render.commands") {
            values.remove("render.commands");
            let (why, arguments) = ("runs the commands of a `.flux.yaml`", "--set render.commands=true".to_owned());
            withheld.push(Withheld { key: "render.commands", why, arguments });
        }
        if self.has_chosen(&values, "remotes") {
            screen_remotes(&mut values, &mut withheld, &mut remarks);
        }
        if settings.compat == Compat::FluxV1 {
            self.screen_variables(&mut values, &mut withheld);
        }
        values.fill_defaults(settings.compat, &|name| std::env::var(name).ok());
        let settings = build::settings(&values, settings.compat, settings.compat_written)?;
        let chosen_url = settings.git.url.as_ref().filter(|_| self.has_chosen(&values, "git.url"));
        remarks.extend(chosen_url.map(|url| match url::is_local(url.expose()) {
            true => format!("`git.url` is {url}, which is read from this machine's disk"),
            false => format!("`git.url` is {url}; your own logins for that host are used if the instance's are not"),
        }));
        let has_local_url = chosen_url.is_some_and(|url| url::is_local(url.expose()));
        Ok(Borrowed { loaded: Loaded { settings, notes, values }, withheld, remarks, has_local_url })
    }

    fn has_chosen(&self, values: &Values, key: &str) -> bool {
        let origin = match values.origin(key) {
            Origin::Via { origin, .. } => origin,
            origin => origin,
        };
        matches!(origin, Origin::File { path, .. } if **path == *self.place)
    }

    /// A login made of the pod's variables can be left out, as the user has one too. Other values cannot.
    fn screen_variables(&self, values: &mut Values, withheld: &mut Vec<Withheld>) {
        if let Some(bare) = values.text("git.url").filter(|url| url.contains("$(")).map(url::without_login) {
            values.set("git.url", Entry::new(bare, values.origin("git.url").clone()));
        }
        let has_variable = |value: &Json| value.as_str().is_some_and(|text| text.contains("$("));
        for key in keys::all().filter(|key| key.role == Role::Setting && self.has_chosen(values, key.path)) {
            let Some(Entry { value, .. }) = values.get(key.path) else { continue };
            let is_for_pushing = matches!(key.path, "git.user" | "git.email" | "git.syncTag" | "git.commitSuffix");
            if !is_for_pushing
                && (has_variable(value) || value.as_array().is_some_and(|all| all.iter().any(has_variable)))
            {
                let (why, arguments) = ("holds a `$(VAR)` of the agent's pod", format!("--set {}=VALUE", key.path));
                withheld.push(Withheld { key: key.path, why, arguments });
            }
        }
    }
}

fn screen_remotes(values: &mut Values, withheld: &mut Vec<Withheld>, remarks: &mut Vec<String>) {
    let remotes = values.get("remotes").and_then(|entry| entry.value.as_array()).cloned().unwrap_or_default();
    let text = |remote: &Json, field: &str| remote[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    if remotes.iter().any(|remote| text(remote, "credentialHelper").is_some()) {
        values.remove("remotes");
        let arguments = "--config FILE, with your own `remotes` in it".to_owned();
        return withheld.push(Withheld {
            key: "remotes",
            why: "has a `credentialHelper`, which is a program",
            arguments,
        });
    }
    let places = remotes.iter().filter_map(|remote| text(remote, "mirror").or_else(|| text(remote, "url")));
    let described = |place: String| match place.as_str() {
        "*" => "any public host".to_owned(),
        _ if url::is_local(&place) => format!("{place} on this machine's disk"),
        _ => place,
    };
    let places: Vec<_> = places.map(described).collect();
    if !places.is_empty() {
        remarks.push(format!(
            "`remotes` lets a commit read from {}; your own logins may be used there",
            places.join(", ")
        ));
    }
}
