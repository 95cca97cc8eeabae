//! Reloading the values files. A bad one is reported, and the old settings stay in force.

use std::sync::Arc;

use croft_config::Inputs;
use tokio::sync::watch;

use crate::api::{Api, Limits};
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::serve::reload::ConfigWatch;

pub(super) struct Reloaded {
    pub setup: watch::Receiver<Arc<Setup>>,
    pub hook_secret: watch::Receiver<Option<String>>,
    /// Why the files as they are now are not in force, or not wholly.
    pub refusal: watch::Receiver<Option<Problem>>,
}

pub(super) fn follow(api: Api, first: Arc<Setup>, inputs: Inputs, mut files: ConfigWatch) -> Reloaded {
    let (setups, setup) = watch::channel(first.clone());
    let (hook_secrets, hook_secret) = watch::channel(first.settings.webhook.secret_name.clone());
    let (refusals, refusal) = watch::channel(None);
    tokio::spawn(async move {
        loop {
            files.changed().await;
            let refused = match reload(&inputs, &first) {
                Err(why) => Some(format!("the new settings are refused, and the old ones stay in force: {why}")),
                Ok((setup, need_restart)) => {
                    crate::report::logging::set_format(setup.settings.log_format);
                    tracing::info!("settings reloaded");
                    setup.notes.iter().for_each(|note| tracing::warn!("{note}"));
                    api.set_limits(Limits::of(&setup.settings));
                    hook_secrets.send_replace(setup.settings.webhook.secret_name.clone());
                    setups.send_replace(Arc::new(setup));
                    (!need_restart.is_empty())
                        .then(|| format!("{} changed, which needs a restart of croft", need_restart.join(" and ")))
                }
            };
            // A follower makes no passes, and so would never say.
            refused.iter().for_each(|why| tracing::error!("{why}"));
            refusals.send_replace(refused.map(|why| Problem::new(Reason::BadSettings, why)));
        }
    });
    Reloaded { setup, hook_secret, refusal }
}

/// The new settings, with the keys that need a restart as they were, and the names of those that changed.
fn reload(inputs: &Inputs, first: &Setup) -> Result<(Setup, Vec<&'static str>), String> {
    let mut setup =
        Arc::unwrap_or_clone(Setup::load(inputs, first.scope.release_namespace()).map_err(|error| error.to_string())?);
    if setup.settings.git.url.is_none() {
        return Err("git.url is not set".into());
    }
    let (old, new) = (&first.settings, &mut setup.settings);
    let need_restart = old.needing_restart(new);
    (new.name, new.http, new.leader_election) = (old.name.clone(), old.http.clone(), old.leader_election);
    Ok((setup, need_restart))
}
