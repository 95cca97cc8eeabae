//! What holds deletions, and what ends each hold.

use croft_config::{Compat, MaxDeletions, Settings};

use super::manifest::{Manifest, config, workload};
use super::sim::{Fault, Question, Sim};
use crate::model::key::CONFIG_MAP;
use crate::model::state::HoldReason;

const NOTHING: [&str; 0] = [];

/// `web`, and a ConfigMap for each of `names`.
fn web_and(names: &str) -> Vec<Manifest> {
    names.split_whitespace().map(config).chain([workload("web")]).collect()
}

/// Two deletions pass unasked.
fn running(names: &str) -> Sim {
    Sim::running(&web_and(names), |settings| settings.sync.max_deletions = MaxDeletions::Count(2))
}

/// Makes a pass, a restart and another pass, which must delete nothing. Gives the reason of the only hold.
fn held(sim: &mut Sim) -> HoldReason {
    assert_eq!(sim.pass().deleted, NOTHING);
    sim.restart();
    assert_eq!(sim.pass().deleted, NOTHING);
    let mut holds = sim.stored_state().deletions.holds;
    assert_eq!(holds.len(), 1, "{holds:?}");
    holds.remove(0).reason
}

#[test]
fn too_many_deletions_wait_for_approval_and_additions_go_on() {
    let mut sim = running("a b c");
    sim.push(&web_and("d"));
    assert_eq!(sim.pass_killed_after(1).applied, ["d"]);
    assert_eq!(held(&mut sim), HoldReason::TooMany { members: 4, limit: "2".into() });
    sim.approve();
    assert_eq!(sim.pass().deleted, ["a", "b", "c"]);
}

#[test]
fn a_hold_shrinks_as_its_objects_return_to_git() {
    let mut sim = running("a b c");
    for (names, count) in [("", 3), ("a b", 1), ("a b c", 0)] {
        sim.push(&web_and(names));
        assert_eq!((sim.pass().writes(), sim.stored_state().deletions.held()), (0, count));
    }
}

#[test]
fn a_large_deletion_does_not_pass_in_slices_or_while_it_cannot_be_listed() {
    let mut sim = running("a b c d");
    sim.push(&web_and("d"));
    sim.pass();
    sim.faults.insert(Fault::List(CONFIG_MAP));
    sim.pass();
    assert_eq!(sim.stored_state().deletions.held(), 3);
    sim.faults.clear();
    sim.push(&web_and(""));
    assert_eq!((sim.pass().writes(), sim.stored_state().deletions.held()), (0, 4));
}

#[test]
fn a_commit_with_nothing_to_apply_holds_even_one_deletion() {
    for objects in [vec![], vec![config("a").refused()]] {
        let mut sim = running("");
        sim.push(&objects);
        assert_eq!(held(&mut sim), HoldReason::Empty);
    }
}

#[test]
fn a_trailer_counts_once_git_has_answered_also_behind_the_head() {
    for fault in [None, Some(Fault::Pending(Question::Trailers)), Some(Fault::Failed(Question::Trailers))] {
        let mut sim = running("a b c");
        sim.push_with(&web_and(""), |commit| commit.has_trailer = true);
        sim.repository.push(|_| {});
        if let Some(fault) = fault {
            sim.faults.insert(fault);
            assert!(matches!(held(&mut sim), HoldReason::TooMany { .. }));
            sim.repository.push(|_| {});
            sim.faults.clear();
        }
        assert_eq!(sim.pass().deleted, ["a", "b", "c"]);
    }
}

#[test]
fn what_a_trailer_does_not_cover_stays_held_only_if_it_is_too_much_by_itself() {
    for (left, deleted) in [("e f", &["a", "b", "c", "d", "e", "f"][..]), ("d e f", &["a", "b", "c"])] {
        let mut sim = running("a b c d e f");
        sim.push_with(&web_and(left), |commit| commit.has_trailer = true);
        sim.push(&web_and(""));
        assert_eq!(sim.pass().deleted, deleted);
    }
}

#[test]
fn git_is_asked_for_trailers_only_until_it_has_answered() {
    let mut sim = running("a b c");
    sim.push(&web_and(""));
    sim.pass();
    assert_eq!(sim.stored_state().deletions.holds[0].trailers_since, None);
}

#[test]
fn a_new_failure_holds_the_deletions_that_came_with_it_even_under_a_trailer() {
    for (new, fault) in [(config("new").refused(), None), (config("new"), Some(Fault::Apply(config("new").key)))] {
        let mut sim = running("a b c");
        sim.push_with(&[new, workload("web")], |commit| commit.has_trailer = true);
        sim.faults.extend(fault);
        assert!(matches!(held(&mut sim), HoldReason::Failure { names, .. } if names.ends_with("new")));
        sim.faults.clear();
        sim.push(&web_and("new"));
        assert_eq!(sim.pass().deleted, ["a", "b", "c"]);
    }
}

#[test]
fn a_failure_of_an_earlier_commit_holds_nothing() {
    let mut sim = Sim::running(&[config("bad").refused(), config("a"), workload("web")], |_| {});
    sim.push(&[config("bad").refused(), workload("web")]);
    assert_eq!(sim.pass().deleted, ["a"]);
}

fn move_to_a_broken_sibling(sim: &mut Sim) {
    sim.repository.push(|commit| {
        commit.give_away(&config("a").key);
        commit.objects.remove(&config("b").key);
        commit.sibling.has_typo = true;
    });
}

fn mend_the_sibling(sim: &mut Sim) -> [Vec<String>; 2] {
    sim.repository.push(|commit| commit.sibling.has_typo = false);
    let outcome = sim.pass();
    [outcome.released, outcome.deleted]
}

#[test]
fn deletions_wait_while_a_sibling_that_the_commit_changed_does_not_load() {
    let faults = [Fault::Pending(Question::Handovers), Fault::Failed(Question::Handovers), Fault::List(CONFIG_MAP)];
    for at_first in faults.map(Some).into_iter().chain([None]) {
        let mut sim = running("a b");
        move_to_a_broken_sibling(&mut sim);
        sim.faults.extend(at_first);
        assert_eq!(sim.pass().writes(), 0);
        sim.faults.clear();
        sim.repository.push(|_| {});
        assert!(matches!(held(&mut sim), HoldReason::Handover { .. }));
        assert_eq!(mend_the_sibling(&mut sim), [["a"], ["b"]]);
    }
}

#[test]
fn the_end_of_a_hold_for_a_failure_does_not_free_what_may_have_moved() {
    let mut sim = running("a b");
    move_to_a_broken_sibling(&mut sim);
    sim.repository.push(|commit| commit.set(&config("new").refused()));
    sim.faults.insert(Fault::Pending(Question::Handovers));
    sim.pass();
    sim.faults.clear();
    sim.pass();
    sim.repository.push(|commit| commit.set(&config("new")));
    assert!(matches!(held(&mut sim), HoldReason::Handover { .. }));
    assert_eq!(mend_the_sibling(&mut sim), [["a"], ["b"]]);
}

#[test]
fn a_trailer_that_is_read_late_does_not_free_what_may_have_moved() {
    let mut sim = running("a b c");
    sim.repository.push(|commit| {
        ["a", "b", "c"].into_iter().for_each(|name| commit.give_away(&config(name).key));
        (commit.sibling.has_typo, commit.has_trailer) = (true, true);
    });
    sim.faults.insert(Fault::Failed(Question::Trailers));
    sim.pass();
    sim.faults.clear();
    sim.repository.push(|_| {});
    assert!(matches!(held(&mut sim), HoldReason::Handover { .. }));
}

#[test]
fn a_trailer_frees_nothing_that_an_earlier_commit_left_held() {
    let refuse_an_object: fn(&mut Sim) =
        |sim| _ = sim.push(&[web_and("c d e"), vec![config("new").refused()]].concat());
    for hold_a_and_b in [move_to_a_broken_sibling, refuse_an_object] {
        for (has_trailer, deleted, held) in [(true, &["c", "d", "e"][..], 2), (false, &[], 5)] {
            let mut sim = running("a b c d e");
            hold_a_and_b(&mut sim);
            sim.pass();
            sim.repository.push(|commit| {
                commit.objects.retain(|key, _| !["c", "d", "e"].contains(&&*key.name));
                commit.has_trailer = has_trailer;
            });
            assert_eq!(sim.pass().deleted, deleted);
            assert_eq!((sim.pass().writes(), sim.stored_state().deletions.held()), (0, held));
        }
    }
}

#[test]
fn a_sibling_that_was_broken_before_and_is_untouched_holds_nothing() {
    let mut sim = running("a");
    sim.repository.push(|commit| commit.sibling.has_typo = true);
    sim.pass();
    sim.push(&web_and(""));
    assert_eq!(sim.pass().deleted, ["a"]);
}

#[test]
fn each_setting_that_changes_how_objects_are_found_holds_all_deletions_despite_a_trailer() {
    let cases: [(_, fn(&mut Settings)); 4] = [
        ("git.path", |settings| settings.git.paths = vec!["other".into()]),
        ("compat", |settings| settings.compat = Compat::FluxV1),
        ("render.commands", |settings| settings.render.commands ^= true),
        ("render.helm.releaseName", |settings| settings.render.helm.release_name = Some("other".into())),
    ];
    for (name, change) in cases {
        let mut sim = running("a");
        sim.configure(change);
        sim.push_with(&web_and(""), |commit| commit.has_trailer = true);
        assert_eq!(held(&mut sim), HoldReason::SourceChanged { settings: vec![name.into()] });
        sim.approve();
        assert_eq!(sim.pass().deleted, ["a"]);
    }
}

#[test]
fn new_helm_values_and_a_state_that_recorded_no_render_settings_are_an_ordinary_change() {
    let mut sim = running("a b");
    sim.configure(|settings| settings.render.helm.values_files = vec!["other.yaml".into()]);
    sim.push(&web_and("b"));
    assert_eq!(sim.pass().deleted, ["a"]);
    sim.memory.state.source.as_mut().unwrap().render = None;
    sim.configure(|settings| settings.render.commands ^= true);
    sim.push(&web_and(""));
    assert_eq!(sim.pass().deleted, ["b"]);
}

#[test]
fn what_could_not_be_listed_when_trust_was_lost_is_held_once_it_can_be() {
    let mut sim = running("a b");
    sim.configure(|settings| settings.render.commands ^= true);
    sim.push(&web_and("b"));
    sim.faults.insert(Fault::List(CONFIG_MAP));
    sim.pass();
    sim.faults.clear();
    assert!(matches!(held(&mut sim), HoldReason::SourceChanged { .. }));
    sim.push(&web_and(""));
    assert_eq!(sim.pass().deleted, ["b"]);
}

#[test]
fn a_recovery_holds_all_deletions() {
    let mut sim = running("a b");
    sim.push(&web_and("b"));
    sim.lose_the_state();
    assert_eq!(held(&mut sim), HoldReason::Recovery);
}
