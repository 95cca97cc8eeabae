//! When an object that cannot be changed may be deleted and created again.

use croft_config::Settings;
use serde_json::json;

use super::manifest::{Manifest, config, job};
use super::scene::{Scene, Was};
use crate::decide::Cascade;
use crate::decide::Replacement::{self, *};
use crate::model::key::{CLAIM, STATEFUL_SET};
use crate::model::marks::{PRUNE, RECREATE};

fn replacement(in_git: &Manifest, was: Was) -> Replacement {
    let mut scene = Scene::new(std::slice::from_ref(in_git), Settings::default());
    scene.put(&in_git.v(if was == Was::HandEdited { in_git.version } else { 0 }), was);
    scene.plan().steps().next().unwrap().replacement
}

#[test]
fn only_a_job_is_replaced_unasked_and_the_guards_of_pruning_come_first() {
    let asked = |manifest: Manifest| manifest.with(RECREATE, "true");
    let claim = || Manifest::new(CLAIM, "data");
    let cases = [
        (config("a"), Was::Applied, NotAskedFor),
        (asked(config("a")), Was::Absent, NotAskedFor),
        (asked(config("a")), Was::Applied, Allowed),
        (asked(config("a")), Was::HandEdited, Allowed),
        (job("a"), Was::Applied, OnceFinished),
        (asked(job("a")), Was::Applied, Allowed),
        (job("a"), Was::MarkedToStay, MarkedToStay),
        (asked(config("a")), Was::MarkedToStay, MarkedToStay),
        (asked(config("a")).with(PRUNE, "false"), Was::MarkedToGo, MarkedToStay),
        (asked(config("a")), Was::OwnRelease, AgentRunsOnIt),
        (asked(claim()), Was::Applied, HoldsData),
        (asked(claim()), Was::MarkedToGo, HoldsData),
        (claim().with(PRUNE, "true"), Was::Applied, IsStorage),
        (asked(claim()).with(PRUNE, "true"), Was::Applied, Allowed),
        (asked(claim()).with(PRUNE, "true"), Was::HandEdited, HoldsDataChangedByHand),
        (asked(claim()).with(PRUNE, "true"), Was::Resized, HoldsDataChangedByHand),
    ];
    for (in_git, was, expected) in cases {
        assert_eq!(replacement(&in_git, was), expected, "{in_git:?} {was:?}");
    }
}

#[test]
fn a_running_job_is_not_cut_short_and_each_refusal_has_its_remedy() {
    assert_eq!([Allowed.check(false), OnceFinished.check(true)], [Ok(()), Ok(())]);
    let cases = [
        (OnceFinished, false, "once it has finished"),
        (NotAskedFor, true, RECREATE),
        (MarkedToStay, true, "never to be deleted"),
        (AgentRunsOnIt, true, "croft runs on it"),
        (HoldsData, true, "lose its data"),
        (IsStorage, true, "copy the data"),
        (HoldsDataChangedByHand, true, "Set the live value in git"),
    ];
    for (replacement, has_finished, words) in cases {
        assert!(replacement.check(has_finished).is_err_and(|remedy| remedy.contains(words)), "{replacement:?}");
    }
}

#[test]
fn a_replacement_takes_data_along_only_if_it_is_marked_to_and_cannot_keep_it() {
    let set = Manifest::new(STATEFUL_SET, "db");
    let (templates, service) = (json!({"volumeClaimTemplates": [{}]}), json!({"serviceName": "old"}));
    let (selector, data) = (json!({"selector": {"matchLabels": {"app": "old"}}}), Some("a claim"));
    let cases = [
        (set.clone(), &templates, None, Some(Cascade::Orphan)),
        (set.clone(), &templates, data, Some(Cascade::Orphan)),
        (set.with(PRUNE, "true"), &templates, data, Some(Cascade::Orphan)),
        (set.clone(), &service, None, Some(Cascade::Delete)),
        (set.clone(), &service, data, Some(Cascade::Orphan)),
        (set.clone(), &selector, None, Some(Cascade::Delete)),
        (set.clone(), &selector, data, None),
        (set.with(PRUNE, "true"), &selector, data, Some(Cascade::Delete)),
        (config("a"), &service, None, Some(Cascade::Delete)),
        (config("a"), &service, data, None),
    ];
    for (in_git, live_spec, data, expected) in cases {
        let scene = Scene::new(std::slice::from_ref(&in_git), Settings::default());
        let cascade = Cascade::of(&scene.commit.desired.objects[0], &json!({"spec": live_spec}), data);
        assert_eq!(cascade.ok(), expected, "{in_git:?} {live_spec} {data:?}");
    }
}
