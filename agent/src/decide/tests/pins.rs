//! Which pins the state keeps.

use croft_remotes::{Pin, PinKind};
use proptest::prelude::*;

use super::manifest::commit_info;
use crate::decide::{record_pins, reject_moved_pins};
use crate::model::state::limits::{HISTORY, PIN_BYTES, Room};
use crate::model::state::{HistoryEntry, RolledBack, State, Token, pins_token, snapshot_id};

/// One chart for each of `versions`.
fn pins(versions: &[u8]) -> Vec<Pin> {
    let pin = |(chart, version): (usize, &u8)| Pin {
        terms: Default::default(),
        kind: PinKind::Chart,
        url: format!("https://charts.example/{chart:0200}"),
        requested: "*".into(),
        version: version.to_string(),
        digest: format!("sha256:{version:064}"),
    };
    versions.iter().enumerate().map(pin).collect()
}

fn deploy(state: &mut State, pins: &[Pin]) -> String {
    let id = snapshot_id("commit", pins_token(pins));
    record_pins(state, &id, pins, true).unwrap();
    state.status.revision = Some(commit_info(&id));
    state.status.history.insert(0, HistoryEntry { commit: commit_info(&id), ..Default::default() });
    state.status.history.truncate(HISTORY);
    id
}

#[test]
fn only_the_pins_that_moved_are_rejected_and_only_until_the_kept_one_is_left() {
    let mut state = State::default();
    let (to, failed) = (deploy(&mut state, &pins(&[1, 1])), deploy(&mut state, &pins(&[1, 2])));
    state.rollout.rolled_back = Some(RolledBack { commit: commit_info(&failed), to, ..Default::default() });
    reject_moved_pins(&mut state);
    let rejected = state.pins.rejected.iter().map(|rejected| state.pins.pin(rejected.pin).unwrap().clone());
    assert_eq!(Vec::from_iter(rejected), pins(&[1, 2])[1..]);

    deploy(&mut state, &pins(&[2, 1]));
    assert_eq!(state.pins.rejected.len(), 1);
    deploy(&mut state, &pins(&[2, 3]));
    assert!(state.pins.rejected.is_empty());
}

#[test]
fn pins_that_find_no_room_stop_the_commit_and_leave_the_state_as_it_was() {
    let mut state = State::default();
    let mut room = Room::of(&state);
    for job in (0u32..).map(|number| Token::of_parts([number.to_be_bytes()])).take_while(|_| room.take_job()) {
        state.jobs.start(job, job);
    }
    let (before, many) = (state.clone(), pins(&[1; 100]));
    assert!(record_pins(&mut state, &snapshot_id("commit", pins_token(&many)), &many, true).is_err());
    assert_eq!(state.pins, before.pins);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_healthy_snapshot_and_the_one_in_force_keep_their_pins_within_the_bound(
        steps in prop::collection::vec((prop::collection::vec(0u8..50, 0..80), any::<bool>()), 1..16),
    ) {
        let (mut state, mut healthy) = (State::default(), None);
        for (versions, is_healthy) in steps {
            let pins = pins(&versions);
            let id = deploy(&mut state, &pins);
            prop_assert_eq!(state.pins.of(&id), Some(pins.clone()));
            prop_assert_eq!(state.rollout.healthy.as_ref().and_then(|id| state.pins.of(id)), healthy.clone());
            prop_assert!(state.pins.bytes() <= PIN_BYTES);
            if is_healthy {
                (state.rollout.healthy, healthy) = (Some(id), Some(pins));
            }
        }
    }
}
