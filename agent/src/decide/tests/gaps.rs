//! What was lost with its file is held, and what was removed is not.

use std::sync::Arc;

use croft_config::Settings;
use croft_manifests::{Gap, Source};

use super::manifest::{Manifest, Rendered, collection, config};
use super::scene::{Scene, Was};
use crate::decide::{Ruling, commit_before_gaps, review_after_applies, trace_gaps};
use crate::model::evidence::Evidence;
use crate::model::key::CONFIG_MAP;
use crate::model::problem::{Problem, Reason};
use crate::model::state::limits::LOST;
use crate::model::state::{Hold, HoldReason, Token};
use crate::source::Snapshot;

type Before = Evidence<Option<Arc<Snapshot>>>;

const NOTHING: [&str; 0] = [];

fn set_gaps(snapshot: &mut Snapshot, files: &[&str]) {
    snapshot.gaps = files.iter().map(|file| Gap::new(Source::file(file), "is empty")).collect();
    snapshot.gaps_token = (!files.is_empty()).then(|| Token::of_parts(files));
}

/// All of `had` has left git, with a commit that has these gaps.
fn after(had: &[Manifest], old_gaps: &[&str], gaps: &[&str]) -> (Scene, Before) {
    let mut scene = Scene::new(&[], Settings::default());
    had.iter().for_each(|manifest| scene.put(manifest, Was::Applied));
    scene.state.rollout.completed = Some("before".into());
    scene.state.collections.insert(collection(CONFIG_MAP));
    let mut before = Rendered::new("before", had, &scene.setup).snapshot;
    set_gaps(&mut before, old_gaps);
    set_gaps(&mut scene.commit.snapshot, gaps);
    (scene, Evidence::Known(Some(Arc::new(before))))
}

fn two() -> [Manifest; 2] {
    [config("a").in_file("a.yaml"), config("b").in_file("apps/b.yaml")]
}

/// The names of what a pass deletes, if git answers with `before` when it is asked.
fn deleted(scene: &mut Scene, before: &Before) -> Vec<String> {
    let (plan, mut state) = (scene.plan(), scene.state.clone());
    scene.decide(|situation| {
        let is_asked = commit_before_gaps(&state, &plan, situation).is_some();
        trace_gaps(&mut state, &plan, situation, if is_asked { before } else { &Evidence::Known(None) });
        review_after_applies(&mut state, &plan, situation, &scene.handovers, true);
    });
    scene.state = serde_json::from_str(&state.to_json()).unwrap();
    scene.ruled(&plan, &Ruling::Delete).iter().map(|key| key.name.to_string()).collect()
}

#[test]
fn a_new_gap_holds_just_what_was_in_it() {
    let cases: [(&[&str], &[&str], &[&str]); 6] = [
        (&[], &[], &["a", "b"]),
        (&[], &["a.yaml"], &["b"]),
        (&[], &["apps"], &["a"]),
        (&[], &["app", "new.yaml"], &["a", "b"]),
        (&["a.yaml"], &["a.yaml"], &["a", "b"]),
        (&["a.yaml"], &["a.yaml", "a.yaml"], &["b"]),
    ];
    for (old_gaps, gaps, expected) in cases {
        let (mut scene, before) = after(&two(), old_gaps, gaps);
        assert_eq!(deleted(&mut scene, &before), expected, "{old_gaps:?} {gaps:?}");
        assert_eq!(scene.state.deletions.held(), 2 - expected.len());
        assert_eq!(deleted(&mut scene, &Evidence::PENDING), expected, "git is asked only once");
        set_gaps(&mut scene.commit.snapshot, &[]);
        assert_eq!(deleted(&mut scene, &before), ["a", "b"]);
    }
}

#[test]
fn while_git_does_not_tell_what_was_there_nothing_is_deleted() {
    for (unknown, held) in [(Evidence::PENDING, 0), (Evidence::failed(Problem::new(Reason::FetchFailed, "down")), 2)] {
        let (mut scene, before) = after(&two(), &[], &["a.yaml"]);
        assert_eq!(deleted(&mut scene, &unknown), NOTHING);
        assert_eq!(scene.state.deletions.held(), held);
        assert_eq!(deleted(&mut scene, &before), ["b"]);
    }
}

#[test]
fn what_was_lost_stays_so_behind_a_guard_another_hold_or_a_failed_list() {
    let covers: [fn(&mut Scene); 3] = [
        |scene| scene.setup.settings.sync.prune = false,
        |scene| scene.observed.objects.drop_listing(&collection(CONFIG_MAP)),
        |scene| {
            let objects = [Token::of(&config("a").key)].into_iter().collect();
            scene.state.deletions.holds.push(Hold::new(HoldReason::Empty, "commit", objects, ""));
        },
    ];
    for cover in covers {
        let (mut scene, before) = after(&two()[..1], &[], &["a.yaml"]);
        cover(&mut scene);
        assert_eq!(deleted(&mut scene, &before), NOTHING);
        let (mut uncovered, _) = after(&two()[..1], &[], &["a.yaml"]);
        uncovered.state.deletions.gaps = scene.state.deletions.gaps;
        assert_eq!(deleted(&mut uncovered, &Evidence::Known(None)), NOTHING);
        assert!(uncovered.state.deletions.holds[0].message().contains("a.yaml is empty"));
    }
}

#[test]
fn what_came_with_a_commit_in_between_may_have_been_in_any_new_gap() {
    let (mut scene, before) = after(&two(), &[], &["new.yaml"]);
    scene.put(&config("between"), Was::Applied);
    assert_eq!(deleted(&mut scene, &before), ["a", "b"]);
}

#[test]
fn a_commit_that_never_completed_is_the_one_to_compare_with() {
    let (scene, _) = after(&two(), &[], &[]);
    for completed in [None, Some("before".to_owned())] {
        let (plan, mut state) = (scene.plan(), scene.state.clone());
        state.rollout.completed = completed;
        scene.decide(|situation| trace_gaps(&mut state, &plan, situation, &Evidence::Known(None)));
        let (next, _) = after(&two(), &[], &["a.yaml"]);
        let plan = next.plan();
        assert_eq!(next.decide(|situation| commit_before_gaps(&state, &plan, situation)).as_deref(), Some("commit"));
    }
}

#[test]
fn more_than_the_state_can_list_is_held_all_the_same() {
    let many: Vec<_> = (0..LOST + 5).map(|number| config(&number.to_string())).collect();
    let (mut scene, before) = after(&many, &[], &["objects.yaml"]);
    assert_eq!(deleted(&mut scene, &before), NOTHING);
    assert_eq!((scene.state.deletions.held(), scene.state.deletions.gaps.lost.len()), (LOST + 5, LOST));
}
