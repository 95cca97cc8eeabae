//! Flux v1's values: each key works, is noted as having no effect, or is refused.

pub(crate) mod flag_table;
mod flags;
mod mark;
mod refusals;
pub(crate) mod translate;

pub(crate) use flags::apply_flags;
pub use mark::FluxMark;
pub(crate) use translate::translate;

use crate::input::{Node, Origin};
use crate::keys::{self, Written};
use crate::values::Values;
use crate::{AllowedNamespaces, Compat, Environment, Settings};

/// Whether these are Flux v1's values, and what says so.
pub(crate) fn detect(written: &Written) -> (Compat, Origin) {
    let stated = written.get("compat").and_then(|node| Some((node.text()?.parse().ok()?, node.origin.clone())));
    let only_flux_knows = |path: &str, node: &Node| match path {
        "image.repository" => node.text().is_some_and(is_flux_image),
        _ => is_flux_only(path),
    };
    stated.unwrap_or_else(|| match written.iter().find(|(path, node)| only_flux_knows(path, node)) {
        Some((path, node)) => (Compat::FluxV1, node.origin.via(path)),
        None => (Compat::None, Origin::Default),
    })
}

/// Whether `path` is a key that only Flux v1 knows, or a section with nothing but such keys.
pub(crate) fn is_flux_only(path: &str) -> bool {
    let section = format!("{path}.");
    keys::all().filter(|key| key.path == path || key.path.starts_with(&section)).all(|key| key.flux_only)
}

fn is_flux_image(repository: &str) -> bool {
    repository == "fluxcd/flux" || repository.ends_with("/fluxcd/flux")
}

/// Whether `image.repository` and `image.tag` name Flux's image rather than croft's.
pub(crate) fn ignores_image(values: &Values, compat: Compat) -> bool {
    match values.text("image.repository") {
        Some(repository) => is_flux_image(repository),
        None => compat == Compat::FluxV1 && values.get("image.tag").is_some(),
    }
}

/// Expands `$(VAR)` as the kubelet does in a container's arguments: once, leaving unset names as they are.
pub(crate) fn expand(text: &str, environment: Environment) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        if let Some((name, tail)) = after.strip_prefix('(').and_then(|inner| inner.split_once(')')) {
            expanded += &environment(name).unwrap_or_else(|| format!("$({name})"));
            rest = tail;
        } else if after.starts_with('(') {
            // No `)` follows, so no later `$(` can be a variable either.
            return expanded + "$" + &after.replace("$$", "$");
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    expanded + rest
}

/// Notes on where croft's behaviour differs from what Flux did with the same values.
pub(crate) fn remarks(settings: &Settings, values: &Values) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |key: &str, text: &str| notes.push(format!("{}: {text}", values.origin(key)));
    if ignores_image(values, settings.compat) {
        let key = if values.get("image.repository").is_some() { "image.repository" } else { "image.tag" };
        note(key, "`image.repository` and `image.tag` have no effect: they name Flux's image; set both to croft's");
    }
    if settings.git.url.as_ref().is_some_and(|url| url.expose().contains("$(")) {
        note(
            "git.url",
            "`git.url` holds a `$(VAR)` that stays as written: that needs the variable, and `compat: flux-v1`",
        );
    }
    if settings.compat == Compat::None || settings.is_flux_cluster_wide() {
        return notes;
    }
    match settings.allowed_namespaces {
        AllowedNamespaces::Any => {}
        AllowedNamespaces::Empty => note(
            "allowedNamespaces",
            "`allowedNamespaces: []` means only the namespace that croft is installed in, as it did in Flux v1; \
             \"*\" lifts the limit",
        ),
        AllowedNamespaces::Named(_) if settings.flux_cluster_role => note(
            "allowedNamespaces",
            "`allowedNamespaces` limits croft although `clusterRole.create` is true; as in Flux v1, objects without \
             a namespace go to `default` unless `defaultNamespace` is set",
        ),
        _ if values.get("clusterRole.create").is_none() => note(
            "compat",
            "without `clusterRole.create`, Flux v1 had the whole cluster and put objects without a namespace in \
             `default`; croft keeps to its scope unless `clusterRole.create: true` is written out",
        ),
        _ => {}
    }
    if settings.allow_cluster_scoped.is_none() {
        note("compat", "unlike Flux v1, croft refuses cluster-scoped objects unless `allowClusterScoped` is true");
    }
    notes
}
