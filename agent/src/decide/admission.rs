//! Whether new commits may be put in force at this time.

use croft_config::SyncWindows;
use jiff::Timestamp;

use crate::model::state::{Controls, Wait, WaitCause};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Admission {
    /// What a new commit would wait for.
    pub wait: Option<Wait>,
    /// The same, were there no freeze.
    pub closed_window: Option<Wait>,
    /// When either changes with no other event.
    pub changes_at: Option<Timestamp>,
}

impl Admission {
    pub fn at(now: Timestamp, controls: &Controls, windows: &SyncWindows) -> Self {
        let next_change = |from: Timestamp| Timestamp::from_second(windows.next_change(from.as_second())?).ok();
        let (turn, freeze) = (next_change(now), controls.freeze_at(now));
        let closed_window =
            (!windows.are_open(now.as_second())).then_some(Wait { cause: WaitCause::Window, until: turn });
        let first_open = |end: Timestamp| if windows.are_open(end.as_second()) { Some(end) } else { next_change(end) };
        let frozen = freeze.map(|freeze| Wait { cause: WaitCause::Freeze, until: freeze.until.and_then(first_open) });
        let changes_at = turn.into_iter().chain(freeze.and_then(|freeze| freeze.until)).min();
        Self { wait: frozen.or(closed_window), closed_window, changes_at }
    }
}
