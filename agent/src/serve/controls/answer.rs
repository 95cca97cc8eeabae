//! Learning whether an agent has acted on a control.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Caller;
use crate::api::lease::{self, Presence};
use crate::model::state::State;

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AgentPresence {
    Running,
    /// The last one ran without a Lease, or the caller may not read that.
    Possible,
    Absent,
}

impl Caller {
    pub async fn agent(&self, state: &State) -> AgentPresence {
        let instance = &self.cluster.instance;
        match lease::presence(&self.cluster.api, &instance.namespace, &instance.name).await {
            Ok(Presence::Live { .. }) => AgentPresence::Running,
            Ok(_) if !state.unelected_agent => AgentPresence::Absent,
            _ => AgentPresence::Possible,
        }
    }

    /// The first state that passes `is_answer`, unless `patience` runs out. An outage is waited out.
    pub async fn answer(&self, patience: Duration, is_answer: impl Fn(&State) -> bool) -> Option<State> {
        let look = async {
            for looks in 1.. {
                match self.cluster.read_whole_state().await {
                    Ok((_, state)) if is_answer(&state) => return Some(state),
                    _ => sleep(LOOK_EVERY * looks.min(4)).await,
                }
            }
            None
        };
        timeout(patience, look).await.ok().flatten()
    }
}
