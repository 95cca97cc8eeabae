//! Whether an object that cannot be changed into its manifest may be deleted and created again.

use std::time::Duration;

use serde_json::Value;

use super::{Cause, Situation, deletion};
use crate::desired::Placed;
use crate::model::fields::{Ownership, Path};
use crate::model::key::{CLAIM, JOB, STATEFUL_SET, VOLUME};
use crate::model::live::Live;
use crate::model::marks::{PRUNE, RECREATE};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replacement {
    Allowed,
    /// A Job, which must not be cut short.
    OnceFinished,
    /// A chart's hook. One that is stuck makes way for its fix at once, and one that is at work after this long.
    UnlessAtWork(Duration),
    NotAskedFor,
    MarkedToStay,
    AgentRunsOnIt,
    HoldsData,
    /// A claim or a volume that nobody has asked to replace.
    IsStorage,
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
            () if (placed.key.is(CLAIM) || placed.key.is(VOLUME)) && !options.recreate => Self::IsStorage,
            () if holds_data && !(options.recreate && options.prune == Some(true)) => Self::HoldsData,
            () if options.recreate && options.is_helm_run() => {
                Self::UnlessAtWork(options.timeout.unwrap_or(situation.settings.health.timeout))
            }
            () if options.recreate => Self::Allowed,
            () if placed.key.is(JOB) => Self::OnceFinished,
            () => Self::NotAskedFor,
        }
    }

    /// Whether the live object may go now. If not, the error is the remedy.
    pub fn check(self, has_finished: bool) -> Result<(), String> {
        Err(match self {
            Self::Allowed | Self::UnlessAtWork(_) => return Ok(()),
            Self::OnceFinished if has_finished => return Ok(()),
            Self::OnceFinished => {
                format!(
                    "It runs again once it has finished; to kill it in the middle of its work, set the annotation {RECREATE}: \"true\""
                )
            }
            Self::NotAskedFor => {
                format!(
                    "Change it back; or, to delete it, lose all it has that is not in git, and create it anew, set the annotation {RECREATE}: \"true\""
                )
            }
            Self::MarkedToStay => {
                format!(
                    "Replacing it takes {RECREATE}: \"true\", and it is marked never to be deleted, by {PRUNE} or by another tool's mark"
                )
            }
            Self::AgentRunsOnIt => "Change it back: croft runs on it, and would stop if it were deleted".to_owned(),
            Self::HoldsData => format!(
                "Change it back; or, to replace it and lose its data, set both {RECREATE} and {PRUNE} to \"true\""
            ),
            Self::IsStorage => {
                "Set the live value in git. For other settings, add one under another name and copy the data to it"
                    .to_owned()
            }
            Self::HoldsDataChangedByHand => {
                "It holds data and was changed by hand, so it is not replaced. Set the live value in git".to_owned()
            }
        })
    }
}

/// What becomes of all that a replaced object owns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cascade {
    Delete,
    /// It stays, for the new object to adopt.
    Orphan,
}

impl Cascade {
    /// `live` is the whole old object, and `data` names what of its own holds data. The error is the remedy.
    pub fn of(placed: &Placed, live: &Value, data: Option<&str>) -> Result<Self, String> {
        let (is_set, changed) = (placed.key.is(STATEFUL_SET), immutable_fields(placed, live));
        // A pod that the new set does not select would keep its name taken for good.
        let can_adopt = is_set && !changed.contains(&"selector");
        match data {
            // Only a new pod gets its name under the new Service.
            None if !can_adopt || changed.contains(&"serviceName") => Ok(Self::Delete),
            _ if can_adopt => Ok(Self::Orphan),
            Some(data) if placed.options.prune != Some(true) => {
                let way_out = if is_set {
                    "Change spec.selector back, and first sync `whenDeleted: Retain` by itself"
                } else {
                    "Change it back"
                };
                Err(format!(
                    "replacing it would delete {data}. {way_out}; or, to lose the data, set {PRUNE} to \"true\""
                ))
            }
            _ => Ok(Self::Delete),
        }
    }
}

/// The fields under a StatefulSet's `spec` that git changes and may not. The server's refusal names none of them.
pub fn immutable_fields(placed: &Placed, live: &Value) -> Vec<&'static str> {
    if !placed.key.is(STATEFUL_SET) {
        return Vec::new();
    }
    let manifest = placed.manifest();
    let differs = |field: &&str| match (*field, &manifest["spec"][field], &live["spec"][field]) {
        ("podManagementPolicy", Value::Null, live) => live == "Parallel",
        ("volumeClaimTemplates", Value::Null, live) => !live.is_null(),
        ("volumeClaimTemplates", wanted, live) => !is_part_of(wanted, live),
        ("serviceName", wanted, live) => wanted.as_str().unwrap_or_default() != live.as_str().unwrap_or_default(),
        (_, wanted, live) => !(is_part_of(wanted, live) && is_part_of(live, wanted)),
    };
    ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"].into_iter().filter(differs).collect()
}

/// The server adds defaults, and drops what is empty.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, value)| is_part_of(value, &whole[name])),
        Value::Array(items) => {
            items.len() == whole.as_array().map_or(0, Vec::len)
                && items.iter().enumerate().all(|(index, item)| is_part_of(item, &whole[index]))
        }
        leaf => leaf == whole,
    }
}
