//! Each guard between an orphan and its deletion.

use std::collections::HashSet;
use std::sync::Arc;

use croft_config::Settings;
use jiff::{SignedDuration, Timestamp};

use super::manifest::{DEPLOYMENT, Manifest, collection};
use super::scene::{DELETED_AT, PAUSED_UNTIL, Scene, Was};
use crate::decide::{Dependent, Ruling, needs_handovers};
use crate::model::evidence::Evidence;
use crate::model::key::{CLAIM, CONFIG_MAP, Key, Kind};
use crate::model::live::Live;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{Backlog, Hold, HoldReason, Token};
use crate::source::Handovers;

type Change = fn(&mut Scene, &Key);

fn orphan(kind: Kind, was: Was) -> (Scene, Arc<Live>) {
    let mut scene = Scene::new(&[], Settings::default());
    scene.put(&Manifest::new(kind, "old"), was);
    let live = scene.plan().orphans.remove(0);
    (scene, live)
}

fn ruling(kind: Kind, was: Was, change: Change) -> Ruling {
    let (mut scene, live) = orphan(kind, was);
    change(&mut scene, &live.key);
    scene.ruling(&live)
}

fn outage<T>() -> Evidence<T> {
    Evidence::failed(Problem::new(Reason::Unavailable, "no answer"))
}

fn claim_by_a_sibling(scene: &mut Scene, key: &Key) {
    scene.handovers = Evidence::Known(Handovers { claimed: HashSet::from([key.clone()]).into(), unreadable: vec![] });
}

fn add_a_backlog(scene: &mut Scene, _: &Key) {
    scene.state.deletions.backlog = Some(Backlog { reason: HoldReason::Empty, trailers_since: None });
}

#[test]
fn an_orphan_that_no_guard_protects_is_deleted() {
    for (kind, was) in [(CONFIG_MAP, Was::Applied), (DEPLOYMENT, Was::HandEdited), (CLAIM, Was::MarkedToGo)] {
        assert_eq!(ruling(kind, was, |_, _| {}), Ruling::Delete, "{kind:?} {was:?}");
    }
}

#[test]
fn what_is_marked_to_stay_or_has_another_owner_is_released() {
    for was in [Was::MarkedToStay, Was::TakenByHelm, Was::Child] {
        assert_eq!(ruling(CONFIG_MAP, was, |_, _| {}), Ruling::Release, "{was:?}");
        assert_eq!(ruling(CONFIG_MAP, was, |scene, _| scene.is_through = false), Ruling::Wait, "{was:?}");
    }
}

#[test]
fn each_guard_that_keeps_an_orphan_says_why() {
    let cases: [(_, _, Change, _); 6] = [
        (CLAIM, Was::Applied, |_, _| {}, "holds data"),
        (CONFIG_MAP, Was::OwnRelease, |_, _| {}, "croft itself"),
        (CONFIG_MAP, Was::Applied, |scene, key| scene.observed.own.extend([key.clone()]), "croft itself"),
        (CONFIG_MAP, Was::Paused, |_, _| {}, "paused"),
        (CONFIG_MAP, Was::Applied, |scene, _| scene.setup.settings.sync.prune = false, "sync.prune"),
        (CLAIM, Was::MarkedToGo, |scene, _| scene.setup.settings.sync.prune = false, "sync.prune"),
    ];
    for (kind, was, change, words) in cases {
        let ruling = ruling(kind, was, change);
        assert!(matches!(&ruling, Ruling::Keep(note) if note.message.contains(words)), "{words}: {ruling:?}");
    }
}

#[test]
fn a_deletion_that_hangs_becomes_a_problem() {
    let (mut scene, live) = orphan(CONFIG_MAP, Was::Terminating);
    let after = |seconds| DELETED_AT.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds);
    scene.now = after(29);
    assert!(matches!(scene.ruling(&live), Ruling::Keep(note) if note.reason == Reason::Terminating));
    assert_eq!(scene.plan().expires, Some(after(30)));
    scene.now = after(30);
    assert!(matches!(scene.ruling(&live), Ruling::Stuck(problem) if problem.reason == Reason::Terminating));
}

#[test]
fn a_paused_orphan_goes_when_its_pause_ends() {
    let (mut scene, live) = orphan(CONFIG_MAP, Was::Paused);
    assert_eq!(scene.plan().expires, PAUSED_UNTIL.parse().ok());
    scene.now = PAUSED_UNTIL.parse().unwrap();
    assert_eq!(scene.ruling(&live), Ruling::Delete);
}

#[test]
fn a_deletion_waits_for_the_waves_for_a_hold_and_for_all_that_is_unknown() {
    let hold: Change = |scene, key| {
        let objects = [Token::of(key)].into_iter().collect();
        scene.state.deletions.holds.push(Hold::new(HoldReason::Empty, "commit", objects, ""));
    };
    let cases: [(_, Change); 8] = [
        ("a wave", |scene, _| scene.is_through = false),
        ("a hold", hold),
        ("a backlog", add_a_backlog),
        ("handovers pending", |scene, _| scene.handovers = Evidence::PENDING),
        ("handovers failed", |scene, _| scene.handovers = outage()),
        ("a lost list", |scene, _| scene.observed.objects.drop_listing(&collection(CONFIG_MAP))),
        ("an unanswered write", |scene, key| scene.observed.unconfirmed.extend([key.clone()])),
        ("users pending", |scene, key| scene.users.extend([(key.clone(), Evidence::PENDING)])),
    ];
    for (case, change) in cases {
        assert_eq!(ruling(CONFIG_MAP, Was::Applied, change), Ruling::Wait, "{case}");
    }
}

#[test]
fn a_backlog_does_not_stop_what_was_approved() {
    let (mut scene, live) = orphan(CONFIG_MAP, Was::Applied);
    add_a_backlog(&mut scene, &live.key);
    scene.state.deletions.cleared.insert(Token::of(&live.key));
    assert_eq!(scene.ruling(&live), Ruling::Delete);
}

#[test]
fn a_config_map_goes_only_once_it_is_known_to_be_unused() {
    assert_eq!(ruling(CONFIG_MAP, Was::Applied, |scene, _| scene.users.clear()), Ruling::AskForUsers);
    assert_eq!(ruling(DEPLOYMENT, Was::Applied, |scene, _| scene.users.clear()), Ruling::Delete);
    for (users, reason) in [(Evidence::Known(Some("a pod".into())), Reason::InUse), (outage(), Reason::Unavailable)] {
        let (mut scene, live) = orphan(CONFIG_MAP, Was::Applied);
        scene.users.insert(live.key.clone(), users);
        assert!(
            matches!(scene.ruling(&live), Ruling::Postpone(why) if why.reason == reason && why.is_about(&live.key))
        );
    }
}

#[test]
fn what_moved_to_another_instance_is_released_even_if_it_holds_data() {
    for (kind, was) in [(CONFIG_MAP, Was::Applied), (CLAIM, Was::Applied), (CLAIM, Was::MarkedToGo)] {
        let (scene, _) = orphan(kind, was);
        assert!(scene.decide(|situation| needs_handovers(&scene.plan(), situation)));
        assert_eq!(ruling(kind, was, claim_by_a_sibling), Ruling::Release, "{kind:?} {was:?}");
    }
    assert!(matches!(ruling(CLAIM, Was::Paused, claim_by_a_sibling), Ruling::Keep(_)));
}

#[test]
fn what_git_still_names_and_what_is_no_proven_member_is_no_orphan() {
    let old = Manifest::new(CONFIG_MAP, "old");
    let cases = [
        (vec![old.refused()], Was::Applied),
        (vec![old.with("helm.sh/hook", "test")], Was::Applied),
        (vec![], Was::Copied),
        (vec![], Was::LabelStripped),
        (vec![], Was::OtherApplySet),
    ];
    for (in_git, was) in cases {
        let mut scene = Scene::new(&in_git, Settings::default());
        scene.put(&old, was);
        assert!(scene.plan().orphans.is_empty(), "{in_git:?} {was:?}");
    }
}

#[test]
fn an_owner_goes_only_once_it_is_known_to_take_no_data_along_or_is_marked_to() {
    let owns: Change = |scene, key| {
        scene.dependents.extend([(key.clone(), Evidence::Known(Some(Dependent::Lasting("a claim".into()))))])
    };
    assert_eq!(ruling(DEPLOYMENT, Was::Applied, |scene, _| scene.dependents.clear()), Ruling::AskForDependents);
    assert!(matches!(ruling(DEPLOYMENT, Was::Applied, owns), Ruling::Keep(note) if note.message.contains("a claim")));
    assert_eq!(ruling(DEPLOYMENT, Was::MarkedToGo, owns), Ruling::Delete);
    let unknown = ruling(DEPLOYMENT, Was::Applied, |scene, key| scene.dependents.extend([(key.clone(), outage())]));
    assert!(matches!(unknown, Ruling::Postpone(why) if why.reason == Reason::Unavailable));
}
