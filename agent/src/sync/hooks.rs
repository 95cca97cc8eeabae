//! The writes for a commit that has failed. Its hooks are not watched, so each is looked up.

use std::sync::Arc;

use crate::api::Cluster;
use crate::desired::Placed;
use crate::model::live::Live;
use crate::model::problem::{Problem, Reason};

/// What is in the place of a SyncFail hook, or why the hook cannot be applied.
pub(super) async fn last_run(cluster: &Cluster, hook: &Placed) -> Result<Option<Arc<Live>>, Problem> {
    match cluster.look_up(&hook.resource, &hook.key).await {
        Ok(live) if live.as_ref().is_none_or(Live::is_member) => Ok(live.map(Arc::new)),
        Ok(_) => Err(hook.problem(
            Reason::OwnedByOther,
            "is not applied as a SyncFail hook, as an object of this name is there that croft did not make. Rename the hook",
        )),
        Err(error) => Err(hook.locate(error.problem(hook.hides_errors()))),
    }
}
