//! Whether this instance may begin at all.

use std::collections::BTreeSet;

use super::{Engine, Halt, Outcome, Role};
use crate::desired::Desired;
use crate::model::problem::{Problem, Reason, some_of};

impl Engine {
    /// Removing the last of Flux's keys from the values would otherwise turn on pruning, unasked.
    pub(super) fn check_compat(&self, outcome: &mut Outcome) -> Result<(), Halt> {
        let was_flux = self.state.source.as_ref().is_some_and(|source| source.flux_v1);
        outcome.has_bad_settings =
            was_flux && !self.setup.is_flux_v1() && !self.setup.settings.compat_written && self.role != Role::Preview;
        let message = "this install ran under compat: flux-v1, and the values no longer show it. \
            Write out `compat: flux-v1` to go on as before, or `compat: none` to take croft's defaults, which prune";
        if outcome.has_bad_settings { Err(Problem::new(Reason::BadSettings, message).into()) } else { Ok(()) }
    }

    /// With no record of an earlier sync, this is a recovery if there are members, and else a first install.
    pub(super) async fn check_first_install(&mut self, desired: &Desired) -> Result<(), Halt> {
        self.state.recovering |= self.store.members().next().is_some();
        if self.state.recovering {
            return Ok(());
        }
        if let Some((collection, (problem, _))) =
            self.unreadable.iter().find(|(_, (problem, _))| problem.reason == Reason::Unavailable)
        {
            return Err(problem.clone().about(collection).into());
        }
        let sync = &self.setup.settings.sync;
        if !sync.exclusive_namespace || sync.force {
            return Ok(());
        }
        let used = desired.collections.keys().filter_map(|collection| collection.namespace());
        let mut foreign = Vec::new();
        for namespace in used.chain([self.setup.scope.default_namespace()]).collect::<BTreeSet<_>>() {
            if self.setup.scope.check(Some(namespace)).is_ok() {
                foreign.extend(
                    crate::observe::foreign_pods(&self.cluster, namespace, desired)
                        .await
                        .map_err(|error| error.problem(false))?,
                );
            }
        }
        let message = format!(
            "sync.exclusiveNamespace refuses a first install beside pods that are not croft's: {}. Remove them, or set sync.force",
            some_of(&foreign, 10)
        );
        if foreign.is_empty() { Ok(()) } else { Err(Problem::new(Reason::NamespaceNotEmpty, message).into()) }
    }
}
