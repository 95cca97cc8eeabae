//! The settings of the instance that is installed in the namespace, for the commands that then need only `-n`.

use std::collections::BTreeSet;
use std::sync::Arc;

use croft_config::{Borrowed, InstalledValues};

use super::context::{Common, Failure, tell};
use crate::api::{Api, Installed, Limits, StateError, chart_values};
use crate::cli::text::style::{FAINT, harmless, paint};
use crate::model::setup::{Setup, is_in_pod};
use crate::model::text::some_of;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Put --config and --set over the installed instance's settings [default: only if neither is given]
    #[arg(long)]
    installed: bool,
}

/// What a command does with the settings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Nothing is fetched or rendered.
    DeployKey,
    Reading,
    Pushing,
}

/// What the namespace has for a command.
enum Found {
    Values(InstalledValues),
    /// An instance that has synced, but that the chart did not install.
    StateOnly(String),
    Nothing,
}

/// The settings of the command line, or else those of the installed instance, which it then says.
pub async fn setup(common: &Common, args: &Args, purpose: Purpose) -> Result<Arc<Setup>, Failure> {
    let own = common.setup()?;
    if args.installed {
        return borrow(common, &values(common).await?, purpose);
    }
    if common.has_settings() {
        return Ok(own);
    }
    // Without a cluster there is no instance. The command says what it lacks.
    let Ok(api) = Api::connect(&common.target(), Limits::of(&own.settings)).await else { return Ok(own) };
    match find(&api, &own).await {
        Ok(Found::Values(values)) => return borrow(common, &values, purpose),
        Ok(Found::StateOnly(_)) if purpose == Purpose::DeployKey => {}
        Ok(Found::StateOnly(name)) => note(&format!("{}, so the defaults are used", not_of_the_chart(&name))),
        Ok(Found::Nothing) => {}
        Err(StateError::Access(crate::api::AccessError::Api(error))) if error.is_forbidden() => {
            note("you may not list ConfigMaps here, so no installed settings are known and the defaults are used");
        }
        Err(error @ StateError::Access(_)) if purpose == Purpose::DeployKey => return Err(Failure::failed(error)),
        Err(error) => return Err(Failure::usage(error)),
    }
    Ok(own)
}

/// The values of the instance, which must be there.
pub async fn values(common: &Common) -> Result<InstalledValues, Failure> {
    let own = common.setup()?;
    match find(&common.connect(&own).await?.api, &own).await.map_err(Failure::usage)? {
        Found::Values(values) => Ok(values),
        Found::StateOnly(name) => {
            Err(Failure::usage(format_args!("{}. Pass them with --config", not_of_the_chart(&name))))
        }
        Found::Nothing => Err(Failure::usage(format_args!(
            "croft's chart has installed no instance{} in the namespace {}. Check -n and --name",
            if own.is_named { format!(" named {}", own.settings.name) } else { String::new() },
            own.scope.release_namespace()
        ))),
    }
}

pub fn unusable(error: croft_config::ConfigError) -> Failure {
    let lines: Vec<_> = error.to_string().lines().map(harmless).collect();
    Failure::usage(format_args!(
        "the installed settings cannot be used: {}\nIf the agent is newer than this croft, use its version",
        lines.join("\n")
    ))
}

fn not_of_the_chart(name: &str) -> String {
    format!("the instance {} was not installed by croft's chart, and its settings are unknown", harmless(name))
}

async fn find(api: &Api, own: &Setup) -> Result<Found, StateError> {
    let namespace = own.scope.release_namespace();
    let (charts, states) = tokio::join!(chart_values(api, namespace), Installed::all(api, Some(namespace)));
    let (charts, states) = (charts?, states?);
    let of_states = states.into_iter().map(|(instance, _)| instance.name);
    let mut names: BTreeSet<_> = charts.iter().map(|(name, _)| name.clone()).chain(of_states).collect();
    if own.is_named || names.contains(&own.settings.name) {
        names.retain(|name| *name == own.settings.name);
    }
    if names.len() > 1 {
        return Err(StateError::Several { namespace: namespace.to_owned(), names: harmless(&some_of(names, 20)) });
    }
    let Some(name) = names.pop_first() else { return Ok(Found::Nothing) };
    let values = charts.into_iter().find(|(found, _)| *found == name);
    Ok(values.map_or(Found::StateOnly(name), |(_, values)| Found::Values(values)))
}

fn borrow(common: &Common, values: &InstalledValues, purpose: Purpose) -> Result<Arc<Setup>, Failure> {
    let Borrowed { loaded, withheld, mut remarks, has_local_url, .. } =
        values.borrow(&common.inputs()).map_err(unusable)?;
    let setup = Setup::of(loaded, &common.target().release_namespace()).map_err(unusable)?;
    let (namespace, name) = (setup.scope.release_namespace(), &setup.settings.name);
    note(&format!("using the settings of the installed instance {namespace}/{name}, from {}", values.place()));
    let is_needed = |key: &str| purpose != Purpose::DeployKey || key.starts_with("git.secret");
    let (mut reasons, mut arguments): (Vec<_>, Vec<_>) =
        (withheld.into_iter().filter(|setting| is_needed(setting.key)))
            .map(|setting| (format!("`{}` {}", setting.key, setting.why), setting.arguments))
            .unzip();
    if has_local_url && purpose == Purpose::Pushing {
        reasons.push("`git.url` is a path on this machine, which would be written to".into());
        arguments.push("--set git.url=URL".into());
    }
    if !reasons.is_empty() {
        return Err(Failure::usage(format_args!(
            "the instance's {}. croft never takes such a setting from a namespace. \
             To use it on this machine, add --installed {}",
            reasons.join(", and its "),
            arguments.join(" ")
        )));
    }
    if purpose != Purpose::DeployKey {
        if setup.scope.cluster_scoped() || setup.scope.namespaces().is_none_or(|names| names.len() > 1) {
            remarks.push(format!("your own rights are used in its whole scope: {}", setup.scope));
        }
        if setup.settings.sops.secret_name.is_none() && !is_in_pod() && std::env::var_os("SOPS_AGE_KEY_FILE").is_some()
        {
            remarks.push("your own keys in SOPS_AGE_KEY_FILE decrypt its repository's files".into());
        }
        remarks.iter().for_each(|remark| note(remark));
    }
    Ok(setup)
}

fn note(text: &str) {
    tell(format_args!("{} {}\n", paint(FAINT, "note:"), harmless(text)));
}
