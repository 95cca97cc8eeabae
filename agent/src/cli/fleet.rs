//! `croft status -A` and `-n a,b`: one line for each instance.

use std::process::ExitCode;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::context::{Common, Failure, Format, print, print_json};
use crate::api::{AccessError, Api, Cluster, Installed, StateError};
use crate::cli::text::overview::{lines, text};
use crate::cli::text::style::harmless;
use crate::report::overview::Overview;

/// How many namespaces, or instances, are read side by side.
const AT_ONCE: usize = 8;

/// Without `namespaces`, in all. What cannot be read is named after the others, and is never taken to be in sync.
pub async fn status(
    common: &Common,
    namespaces: Option<&[String]>,
    all: bool,
    format: Format,
) -> Result<ExitCode, Failure> {
    // The scope is of no use here, but each name is checked as any `-n` is.
    for namespace in namespaces.unwrap_or_default() {
        common.in_namespace(namespace).setup()?;
    }
    let common = common.in_namespace(namespaces.and_then(<[String]>::first).map_or("", String::as_str));
    let setup = common.setup()?;
    let api = common.connect(&setup).await?.api;
    let name = setup.is_named.then_some(setup.settings.name.as_str());
    let places = namespaces.map_or_else(|| vec![None], |names| names.iter().map(|name| Some(name.as_str())).collect());
    let found: Vec<_> = stream::iter(places).map(|place| instances(&api, place, name)).buffered(AT_ONCE).concat().await;
    let gather = async |installed: Result<Installed, String>| {
        let cluster = Cluster::new(api.clone(), installed.as_ref().map_err(String::clone)?.instance.clone());
        Ok::<_, String>(Overview::gather(&cluster, installed?, all).await.muting(&setup))
    };
    let (mut overviews, mut errors) = (Vec::new(), Vec::new());
    for result in stream::iter(found).map(gather).buffered(AT_ONCE).collect::<Vec<_>>().await {
        match result {
            Ok(overview) => overviews.push(overview),
            Err(error) => errors.push(harmless(&error)),
        }
    }
    overviews.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    let now = Timestamp::now();
    match format {
        Format::Json => print_json(&overviews)?,
        Format::Text if overviews.is_empty() => {}
        Format::Text if all => print(Vec::from_iter(overviews.iter().map(|one| text(one, now))).join("\n").trim_end()),
        Format::Text => print(lines(&overviews, now).trim_end()),
    }
    if !errors.is_empty() {
        return Err(Failure::failed(errors.join("\n")));
    }
    Ok(if overviews.iter().all(|overview| overview.in_sync) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn instances(api: &Api, namespace: Option<&str>, name: Option<&str>) -> Vec<Result<Installed, String>> {
    let place = namespace.map_or_else(|| "any namespace".to_owned(), |name| format!("the namespace {name}"));
    let found = match Installed::all(api, namespace).await {
        Ok(found) => found,
        Err(StateError::Access(AccessError::Api(error))) if error.is_forbidden() => {
            return vec![Err(match namespace {
                Some(_) => format!("you may not list ConfigMaps in {place}"),
                None => "you may not list ConfigMaps in all namespaces, which -A needs. Name yours with -n a,b".into(),
            })];
        }
        Err(error) => return vec![Err(format!("in {place}: {error}"))],
    };
    let wanted = found.into_iter().filter(|(instance, _)| name.is_none_or(|name| name == instance.name));
    let wanted: Vec<_> = wanted.map(|(_, installed)| installed.map_err(|error| error.to_string())).collect();
    let named = name.map(|name| format!(" named {name}")).unwrap_or_default();
    if wanted.is_empty() { vec![Err(format!("croft has no state{named} in {place}"))] } else { wanted }
}
