//! Whether an object that cannot be changed into its manifest may be deleted and created again.

use super::{Cause, Situation, deletion};
use crate::desired::Placed;
use crate::model::fields::{Ownership, Path};
use crate::model::key::JOB;
use crate::model::live::Live;
use crate::model::marks::{PRUNE, RECREATE};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replacement {
    Allowed,
    /// A Job, which must not be cut short.
    OnceFinished,
    NotAskedFor,
    MarkedToStay,
    AgentRunsOnIt,
    HoldsData,
    HoldsDataChangedByHand,
}

impl Replacement {
    /// The guards are those of pruning, and the first that objects decides.
    pub(super) fn of(placed: &Placed, live: Option<&Live>, cause: &Cause, situation: &Situation) -> Self {
        let Some(live) = live else { return Self::NotAskedFor };
        let (options, holds_data) = (&placed.options, placed.key.holds_data());
        let was_resized = || {
            let ownership =
                Ownership::new(&live.facts.managers, &situation.instance.manager, placed.object.api_version());
            ownership.writers_of(&Path::of_fields(&["spec", "resources", "requests", "storage"])).next().is_some()
        };
        match () {
            () if options.prune == Some(false) || live.facts.prune == Some(false) => Self::MarkedToStay,
            () if deletion::is_own(live, situation) => Self::AgentRunsOnIt,
            () if holds_data && (cause.is_repair() || was_resized()) => Self::HoldsDataChangedByHand,
            () if holds_data && !(options.recreate && options.prune == Some(true)) => Self::HoldsData,
            () if options.recreate => Self::Allowed,
            () if placed.key.is(JOB) => Self::OnceFinished,
            () => Self::NotAskedFor,
        }
    }

    /// Whether the live object may go now. If not, the error is the remedy.
    pub fn check(self, has_finished: bool) -> Result<(), String> {
        Err(match self {
            Self::Allowed => return Ok(()),
            Self::OnceFinished if has_finished => return Ok(()),
            Self::OnceFinished => {
                format!("It runs again once it has finished; to end it now, set the annotation {RECREATE}: \"true\"")
            }
            Self::NotAskedFor => {
                format!("Change it back; or, to delete and create it, set the annotation {RECREATE}: \"true\"")
            }
            Self::MarkedToStay => {
                format!("Replacing it takes {RECREATE}: \"true\", and it is marked never to be deleted ({PRUNE})")
            }
            Self::AgentRunsOnIt => "croft runs on it, so it must be replaced by hand".to_owned(),
            Self::HoldsData => format!(
                "Change it back; or, to replace it and lose its data, set both {RECREATE} and {PRUNE} to \"true\""
            ),
            Self::HoldsDataChangedByHand => {
                "It holds data and was changed by hand, so it is not replaced. Set the live value in git".to_owned()
            }
        })
    }
}
