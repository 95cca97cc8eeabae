//! Whether this instance may begin at all.

use std::collections::BTreeSet;

use crate::api::Cluster;
use crate::desired::Desired;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::State;
use crate::model::text::some_of;
use crate::observe::{Observed, foreign_pods};

/// Removing the last of Flux's keys from the values would otherwise turn on pruning, unasked.
pub(super) fn check_compat(state: &State, setup: &Setup) -> Result<(), Problem> {
    let was_flux = state.source.as_ref().is_some_and(|source| source.flux_v1);
    if !was_flux || setup.is_flux_v1() || setup.settings.compat_written {
        return Ok(());
    }
    let message = "this install ran under compat: flux-v1, and the values no longer show it. \
        Write out `compat: flux-v1` to go on as before, or `compat: none` to take croft's defaults, which delete what is removed from git";
    Err(Problem::new(Reason::BadSettings, message).classed(Class::Interruption))
}

/// With no record of an earlier sync, this is a recovery if there are members, and else a first install.
pub(super) async fn check_first_install(
    state: &mut State,
    cluster: &Cluster,
    setup: &Setup,
    desired: &Desired,
    observed: &Observed,
) -> Result<(), Problem> {
    state.recovering |= observed.objects.members().next().is_some();
    if state.recovering {
        return Ok(());
    }
    if let Some((collection, problem)) =
        observed.unreadable.iter().find(|(_, problem)| problem.reason == Reason::Unavailable)
    {
        return Err(problem.clone().about(collection));
    }
    let sync = &setup.settings.sync;
    if !sync.exclusive_namespace || sync.force {
        return Ok(());
    }
    let used = desired.collections.keys().filter_map(|collection| collection.namespace());
    let mut foreign = Vec::new();
    for namespace in used.chain([setup.scope.default_namespace()]).collect::<BTreeSet<_>>() {
        if setup.scope.check(Some(namespace)).is_ok() {
            foreign.extend(foreign_pods(cluster, namespace, desired).await.map_err(|error| error.problem(false))?);
        }
    }
    let message = format!(
        "sync.exclusiveNamespace refuses a first install beside pods that are not croft's: {}. Check that this is the right namespace; to run beside them, turn sync.exclusiveNamespace off",
        some_of(&foreign, 10)
    );
    if foreign.is_empty() { Ok(()) } else { Err(Problem::new(Reason::NamespaceNotEmpty, message)) }
}
