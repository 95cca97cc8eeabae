//! The arithmetic of holds: the limit, approvals, and the room in the state.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};

use croft_config::{MaxDeletions, Settings};

use super::manifest::{self, collection, config};
use super::scene::{Scene, Was};
use crate::decide::holds::{Holder, Review};
use crate::decide::self_ending_holds::{Failing, end_failure_holds, hold_for_failures};
use crate::decide::{Rollout, begin};
use crate::model::key::{CONFIG_MAP, Key};
use crate::model::marks::{self, IDENTITY, PART_OF};
use crate::model::state::limits::{DELETIONS, DISTRUSTED, HOLD_OBJECTS, HOLDS};
use crate::model::state::{Backlog, HoldReason, Ledger, Token};

fn keys(count: usize) -> Vec<Key> {
    let collection = collection(CONFIG_MAP);
    (0..count).map(|index| collection.key(&format!("object-{index}"))).collect()
}

fn holder(pending: &[Key]) -> Holder<'_> {
    static PASSES: AtomicU32 = AtomicU32::new(0);
    Holder { commit: "c", nonce: PASSES.fetch_add(1, Ordering::Relaxed).to_string(), pending: pending.iter().collect() }
}

fn review_of(doomed: &[Key], members: usize) -> Review<'_> {
    Review {
        holder: holder(doomed),
        candidates: doomed.iter().collect(),
        returned: None,
        members,
        limit: MaxDeletions::Share(50),
        is_empty: false,
        emptied: Default::default(),
        released: Default::default(),
        approved: &[],
        trailers_since: None,
    }
}

fn review(ledger: &mut Ledger, doomed: &[Key], members: usize, approved: &[String]) {
    Review { approved, ..review_of(doomed, members) }.decide(ledger);
}

fn ids(ledger: &Ledger) -> Vec<String> {
    ledger.holds.iter().map(|hold| hold.id.clone()).collect()
}

#[test]
fn a_share_holds_only_more_than_itself_and_more_than_ten() {
    for (doomed, members, held) in [(10, 10, 0), (11, 22, 0), (11, 21, 11)] {
        let mut ledger = Ledger::default();
        review(&mut ledger, &keys(doomed), members, &[]);
        assert_eq!(ledger.held(), held, "{doomed} of {members}");
    }
}

#[test]
fn a_hold_outlasts_additions_and_its_approval_covers_no_later_deletion() {
    let mut ledger = Ledger::default();
    review(&mut ledger, &keys(20), 30, &[]);
    review(&mut ledger, &keys(20), 1000, &[]);
    assert_eq!(ledger.held(), 20);
    let approved = ids(&ledger);
    review(&mut ledger, &keys(40), 45, &[]);
    review(&mut ledger, &keys(40), 45, &approved);
    assert_eq!((ledger.cleared.len(), ledger.held()), (20, 20));
}

#[test]
fn an_old_approval_does_not_cover_the_same_set_held_again() {
    let mut ledger = Ledger::default();
    review(&mut ledger, &keys(20), 30, &[]);
    let approved = ids(&ledger);
    review(&mut ledger, &[], 30, &approved);
    review(&mut ledger, &keys(20), 30, &approved);
    review(&mut ledger, &keys(20), 30, &approved);
    assert_eq!((ledger.cleared.len(), ledger.held()), (0, 20));
}

#[test]
fn only_a_new_failure_holds_deletions_and_only_while_it_lasts() {
    let (keys, mut ledger) = (keys(2), Ledger::default());
    let weigh = |ledger: &mut Ledger, failing: &[Failing], unapplied: &[&Key]| {
        end_failure_holds(ledger, failing, unapplied);
        hold_for_failures(ledger, &holder(&keys[1..]), &[&keys[1]], failing);
    };
    let failing = [Failing { key: &keys[0], token: Token::of(&keys[0]) }];
    weigh(&mut ledger, &failing, &[]);
    assert!(matches!(&ledger.holds[0].reason, HoldReason::Failure { names, .. } if names.ends_with("object-0")));
    weigh(&mut ledger, &[], &[&keys[0]]);
    assert_eq!(ledger.held(), 1, "the blocker was not tried");
    weigh(&mut ledger, &[], &[]);
    ledger.standing.insert(failing[0].token);
    weigh(&mut ledger, &failing, &[]);
    assert_eq!(ledger.held(), 0);
}

#[test]
fn holds_past_ten_are_merged_under_an_id_that_no_approval_covers() {
    let mut ledger = Ledger::default();
    (20..20 + HOLDS).for_each(|count| review(&mut ledger, &keys(count), 30, &[]));
    let (newest, all) = (ids(&ledger).split_off(HOLDS - 1), keys(60));
    for count in 20 + HOLDS..=all.len() {
        review(&mut ledger, &all[..count], 30, &[]);
        assert_eq!((ledger.holds.len(), ledger.held()), (HOLDS, count));
    }
    review(&mut ledger, &all, 30, &newest);
    assert_eq!((ledger.cleared.len(), ledger.held()), (0, all.len()));
}

#[test]
fn a_merged_hold_ends_only_when_all_its_failures_have_and_takes_in_no_other_kind() {
    let (blockers, doomed) = (Vec::from_iter((0..12).map(|n| config(&format!("bad-{n}")).key)), keys(13));
    let (mut ledger, holder) = (Ledger::default(), holder(&doomed));
    for (key, old) in blockers.iter().zip(&doomed) {
        hold_for_failures(&mut ledger, &holder, &[old], &[Failing { key, token: Token::of(key) }]);
    }
    holder.hold(&mut ledger, Backlog { reason: HoldReason::Empty, trailers_since: None }, &[&doomed[12]]);
    assert_eq!((ledger.holds.len(), ledger.held()), (HOLDS, 13));
    end_failure_holds(&mut ledger, &[], &[&blockers[11]]);
    assert!(ledger.holds(Token::of(&doomed[11])) && !ledger.holds(Token::of(&doomed[0])));
    end_failure_holds(&mut ledger, &[], &[]);
    assert!(ledger.held() == 1 && ledger.holds(Token::of(&doomed[12])));
}

#[test]
fn deletions_that_find_no_room_wait_in_a_backlog_and_need_an_approval_of_their_own() {
    let (all, mut ledger) = (keys(DELETIONS + 5), Ledger::default());
    let last = Token::of(&all[DELETIONS]);
    review(&mut ledger, &all, all.len(), &[]);
    assert!(ledger.held() == HOLD_OBJECTS && ledger.stops(last));

    let approved = ids(&ledger);
    review(&mut ledger, &all, 1_000_000, &approved);
    assert_eq!((ledger.cleared.len(), ledger.held(), ledger.room()), (HOLD_OBJECTS, DELETIONS - HOLD_OBJECTS, 0));
    assert!(ledger.stops(last) && !ledger.stops(Token::of(&all[0])));

    review(&mut ledger, &all[HOLD_OBJECTS..], 1_000_000, &approved);
    assert!(ledger.holds(last) && ledger.backlog.is_none());
}

#[test]
fn a_backlog_outlasts_a_pass_that_could_not_list_everything() {
    let backlog = Some(Backlog { reason: HoldReason::Empty, trailers_since: None });
    let mut ledger = Ledger { backlog: backlog.clone(), ..Ledger::default() };
    Review { returned: Some(HashSet::new()), ..review_of(&[], 100) }.decide(&mut ledger);
    assert_eq!(ledger.backlog, backlog);
    review(&mut ledger, &keys(1), 100, &[]);
    assert_eq!((ledger.held(), ledger.backlog), (1, None));
}

#[test]
fn what_overflows_the_distrust_keeps_its_whole_collection_distrusted() {
    let mut scene = Scene::new(&[config("kept")], Settings::default());
    let (instance, paused) = (scene.setup.instance(), keys(DISTRUSTED + 1));
    let list = |scene: &mut Scene, keys: &[Key], pause: &str| {
        let live = keys.iter().map(|key| {
            let annotations = serde_json::json!({IDENTITY: key.identity(), marks::PAUSE: pause});
            let meta =
                serde_json::json!({"name": key.name, "labels": {PART_OF: instance.id}, "annotations": annotations});
            manifest::live(key, &meta, &instance)
        });
        scene.observed.objects.set_listing(collection(CONFIG_MAP), live.collect());
        scene.put(&config("kept"), Was::Applied);
        let (plan, mut state) = (scene.plan(), scene.state.clone());
        let source = scene.commit.snapshot.source.clone();
        scene.decide(|situation| begin(&mut state, Rollout::of(&scene.state), source, &plan, situation, &[]));
        scene.state = state;
    };
    scene.state.recovering = true;
    list(&mut scene, &paused, "true");
    let distrust = scene.state.deletions.distrust.clone().unwrap();
    assert_eq!((distrust.objects.len(), scene.state.deletions.held()), (DISTRUSTED, 0));

    let unrecorded = paused.iter().find(|key| !distrust.objects.contains(&Token::of(key))).unwrap();
    list(&mut scene, &[paused[0].clone(), unrecorded.clone()], "false");
    let ledger = &scene.state.deletions;
    assert_eq!((ledger.held(), &ledger.holds[0].reason), (2, &HoldReason::Recovery));
}
