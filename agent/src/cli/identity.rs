//! `croft identity`: the public half of the deploy key.

use std::process::ExitCode;

use super::context::{Common, Failure, print};
use super::installed::{self, Purpose};
use crate::api::Secrets;
use crate::source::{git_problem, identity};

/// With an ssh URL in the settings, the key is made if there is none, so that it can be added before the agent starts.
pub async fn execute(common: &Common, args: &installed::Args) -> Result<ExitCode, Failure> {
    let setup = installed::setup(common, args, Purpose::DeployKey).await?;
    let (cluster, setup) = common.connect_to_instance(setup).await?;
    let (git, name) = (&setup.settings.git, identity::secret_name(&setup.settings));
    let data = match git.url.as_ref().is_some_and(|url| croft_git::is_ssh(url.expose())) {
        true => identity::ensure(&cluster, &setup.settings).await.map_err(Failure::failed)?,
        false => Secrets::new(cluster).get(&name).await.map_err(Failure::failed)?.unwrap_or_default(),
    };
    let private = data.get(&git.secret_data_key).ok_or_else(|| {
        Failure::failed(format_args!(
            "there is no deploy key under `{}` in the Secret {name}. croft makes one only for an ssh git.url; \
             if that is what you have, pass your values with --config",
            git.secret_data_key
        ))
    })?;
    print(croft_git::public_key(private).map_err(|error| Failure::failed(git_problem(&error)))?.trim_end());
    Ok(ExitCode::SUCCESS)
}
