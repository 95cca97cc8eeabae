//! The output of `croft config show`.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::input::Origin;
use crate::keys::{self, Key, Role, Shape};
use crate::{AllowedNamespaces, Compat, Loaded, Scope, flux, url};

/// Keys whose values may hold credentials.
const PRIVATE: [&str; 5] = ["render.helm.values", "extraEnvs", "extraContainers", "initContainers", "global"];
const HIDDEN: &str = "***";

impl Loaded {
    /// The settings in force as a table, with where each came from, then the scope and the notes.
    pub fn show_text(&self, scope: &Scope) -> String {
        let rows: Vec<_> = self
            .setting_keys()
            .map(|key| {
                let value = match self.shown(key) {
                    Json::Null => "-".to_owned(),
                    Json::String(text) if !text.contains(char::is_control) => text,
                    other => other.to_string(),
                };
                (key.path, value, self.values.origin(key.path))
            })
            .collect();
        let key_width = rows.iter().map(|(key, ..)| key.len()).max().unwrap_or_default();
        let value_width = rows.iter().map(|(_, value, _)| value.len()).filter(|width| *width <= 48).max().unwrap_or(0);
        let mut lines: Vec<_> = rows
            .iter()
            .map(|(key, value, origin)| format!("{key:key_width$}  {value:value_width$}  {origin}"))
            .collect();
        lines.push(format!("\nscope: {scope}"));
        lines.push(format!("objects without a namespace go to: {}", scope.default_namespace()));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines.join("\n") + "\n"
    }

    /// The settings under their own keys, with `scope`, `origins` and `notes`.
    pub fn show_json(&self, scope: &Scope) -> Json {
        let mut shown = nest(self.setting_keys().map(|key| (key.path, self.shown(key))));
        shown["scope"] = json!({
            "namespaces": scope.namespaces().map_or(json!("any"), |names| json!(names)),
            "clusterScoped": scope.cluster_scoped(),
        });
        shown["origins"] =
            self.setting_keys().map(|key| (key.path, self.values.origin(key.path).to_string())).collect();
        shown["notes"] = json!(self.notes);
        shown
    }

    /// A values file that gives the same settings in croft's own keys, with Flux's defaults written out.
    pub fn native_yaml(&self) -> String {
        let mut comments = String::new();
        if self.settings.compat == Compat::FluxV1 {
            comments += "# `compat` keeps Flux's way of loading files, its marks and its object names.\n";
        }
        let mut native = BTreeMap::new();
        for key in keys::all().filter(|key| self.belongs_in_native(key)) {
            let value = self.shown(key);
            if PRIVATE.contains(&key.path) {
                comments += &format!("# Copy `{}` from your own file: it may hold credentials.\n", key.path);
                continue;
            }
            if key.path == "git.url" && value.as_str().is_some_and(|url| url.contains(HIDDEN)) {
                comments += "# The login in `git.url` is hidden: move it to the Secret `git.secretName`.\n";
            }
            native.insert(key.path, value);
        }
        if self.settings.is_flux_cluster_wide() {
            native.insert("allowedNamespaces", json!("*"));
            native.entry("allowClusterScoped").or_insert(json!(true));
            native.entry("defaultNamespace").or_insert(json!("default"));
            native.entry("rbac.role").or_insert(json!("cluster"));
        }
        comments + &croft_syntax::yaml::to_string(&nest(native.into_iter()))
    }

    fn belongs_in_native(&self, key: &Key) -> bool {
        let Some(entry) = self.values.get(key.path) else { return false };
        let settings = &self.settings;
        match key.path {
            // No key of croft's says "no tag" against compat's default.
            "sync.state" => entry.value == "secret",
            _ if entry.origin == Origin::Default || !matches!(key.role, Role::Setting | Role::Pod) => false,
            "allowedNamespaces" => match settings.allowed_namespaces {
                AllowedNamespaces::Any | AllowedNamespaces::Named(_) => true,
                AllowedNamespaces::Empty => settings.compat == Compat::None,
                _ => false,
            },
            "clusterRole.create" => settings.flux_cluster_role && !settings.is_flux_cluster_wide(),
            "image.repository" | "image.tag" => !flux::ignores_image(&self.values, settings.compat),
            // Written out, the Secret would become required, and the other two are Flux's own keys.
            "git.secretName" | "registry.excludeImage" | "registry.useTimestampLabels" => {
                entry.origin != Origin::FluxDefault
            }
            _ => true,
        }
    }

    /// croft's own keys, and those of Flux's that are in use.
    fn setting_keys(&self) -> impl Iterator<Item = &'static Key> {
        let in_use =
            |key: &Key| self.settings.compat == Compat::FluxV1 || *self.values.origin(key.path) != Origin::Default;
        keys::all().filter(move |key| key.role == Role::Setting && (!key.flux_only || in_use(key)))
    }

    fn shown(&self, key: &Key) -> Json {
        let Some(entry) = self.values.get(key.path) else { return Json::Null };
        match (&entry.shown, key.path) {
            (Json::String(written), "git.url") => url::masked(written.trim()).into(),
            (Json::Object(values), "render.helm.values") => values.keys().map(|name| (name.clone(), HIDDEN)).collect(),
            (Json::Array(words), _) if key.shape == Shape::Words && !words.is_empty() => {
                let words: Vec<_> = words.iter().filter(|word| **word != "").cloned().collect();
                if words.is_empty() { Json::Null } else { words.into() }
            }
            (other, _) => other.clone(),
        }
    }
}

/// Dotted keys as nested maps.
fn nest(entries: impl Iterator<Item = (&'static str, Json)>) -> Json {
    let mut root = json!({});
    for (path, value) in entries {
        *path.split('.').fold(&mut root, |parent, name| &mut parent[name]) = value;
    }
    root
}
