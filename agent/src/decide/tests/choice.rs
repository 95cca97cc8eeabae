//! Whether the head is put in force, and what takes its place.

use super::manifest::commit_info;
use super::rollout::{History, token};
use crate::decide::{Candidate, Pick};
use crate::model::evidence::Evidence;
use crate::model::problem::{Class, Problem, Reason};

const NOT_EMPTY: Evidence<bool> = Evidence::Known(false);

struct Head {
    id: &'static str,
    /// The commit that it renders the same as. Absent with `health.rollback` off.
    render: Option<&'static str>,
    is_stopped: bool,
}

fn head(id: &'static str, render: &'static str) -> Head {
    Head { id, render: Some(render), is_stopped: false }
}

fn stopped(id: &'static str, render: &'static str) -> Head {
    Head { is_stopped: true, ..head(id, render) }
}

struct Chosen {
    pick: Pick,
    problems: Vec<Problem>,
    /// The commit after which git was asked for an empty one.
    asked: Option<String>,
    after: History,
}

fn choose(history: History, head: &Head, is_retried: &Evidence<bool>) -> Chosen {
    let obstacles = Vec::from_iter(head.is_stopped.then(|| Problem::new(Reason::Stopped, "dry run").of_head()));
    let candidate = Candidate { commit: &commit_info(head.id), render: head.render.map(token), obstacles: &obstacles };
    let rollout = history.rollout();
    let choice = rollout.choose(Some(&candidate), is_retried);
    assert_eq!(choice.passed_over.as_ref(), (choice.pick != Pick::Head).then_some(candidate.commit));
    let (asked, after) =
        (rollout.retry_question(&candidate).map(Into::into), choice.event.into_iter().fold(history, History::then));
    Chosen { pick: choice.pick, problems: choice.problems, asked, after }
}

fn back_to_a() -> Pick {
    Pick::RolledBackTo("a".into())
}

#[test]
fn a_head_that_is_unknown_or_stopped_leaves_in_force_what_is() {
    let cases = [
        (History::default(), Pick::Nothing),
        (History::newest(), Pick::LastGood("b".into())),
        (History::newest().head("a", "root", None), Pick::LastGood("a".into())),
        (History::newest().fail(), back_to_a()),
        (History::rolled_back(), back_to_a()),
        (History::rolled_back_in_format_1(), back_to_a()),
    ];
    for (history, expected) in cases {
        assert_eq!(history.rollout().choose(None, &Evidence::PENDING).pick, expected);
        let chosen = choose(history.clone(), &stopped("c", "c"), &Evidence::PENDING);
        assert_eq!((chosen.pick, chosen.problems[0].reason), (expected, Reason::Stopped));
        assert_eq!(chosen.after.stage(), history.stage());
        assert_eq!(choose(history, &head("c", "c"), &Evidence::PENDING).pick, Pick::Head);
    }
}

#[test]
fn the_rollback_is_no_verdict_on_a_later_head_that_is_stopped() {
    let chosen = choose(History::rolled_back(), &stopped("c", "c"), &Evidence::PENDING);
    let classes = Vec::from_iter(chosen.problems.iter().map(|problem| (problem.reason, problem.class)));
    assert_eq!(classes, [(Reason::Stopped, Class::HeadFailure), (Reason::RolledBack, Class::Unrelated)]);
}

#[test]
fn the_rejected_commit_stays_rejected_whatever_it_now_renders_until_rollback_is_off() {
    for history in [History::rolled_back(), History::rolled_back_in_format_1()] {
        for render in ["b", "b with other values"] {
            let chosen = choose(history.clone(), &head("b", render), &Evidence::Known(true));
            assert_eq!((chosen.pick, chosen.asked), (back_to_a(), None));
            assert!(chosen.problems[0].message.starts_with("commit b was rolled back to a: web crashed"));
            assert_eq!(choose(chosen.after, &head("c", render), &NOT_EMPTY).pick, back_to_a());
        }
        assert_eq!(choose(history, &Head { render: None, ..head("b", "b") }, &NOT_EMPTY).pick, Pick::Head);
    }
}

#[test]
fn what_renders_the_same_as_a_rejected_commit_is_tried_only_after_an_empty_commit() {
    let cases = [
        (NOT_EMPTY, back_to_a(), vec![Reason::RolledBack]),
        (Evidence::Known(true), Pick::Head, vec![]),
        (Evidence::PENDING, back_to_a(), vec![Reason::Waiting, Reason::RolledBack]),
        (
            Evidence::failed(Problem::new(Reason::FetchFailed, "git is down")),
            back_to_a(),
            vec![Reason::FetchFailed, Reason::Waiting, Reason::RolledBack],
        ),
    ];
    for (is_retried, pick, reasons) in cases {
        let chosen = choose(History::rolled_back(), &head("c", "b"), &is_retried);
        assert_eq!((chosen.pick, chosen.asked.as_deref()), (pick, Some("b")), "{is_retried:?}");
        assert_eq!(Vec::from_iter(chosen.problems.iter().map(|problem| problem.reason)), reasons);
    }
}

#[test]
fn the_refusal_names_the_rejected_commit_and_the_way_out_each_time() {
    let first = choose(History::rolled_back(), &head("c", "b"), &NOT_EMPTY);
    let message = &first.problems[0].message;
    assert!(
        message.starts_with("commit c renders the same as b, which was rolled back to a: web crashed"),
        "{message}"
    );
    assert!(message.contains("an empty commit"), "{message}");
    assert_eq!(choose(first.after, &head("c", "b"), &Evidence::PENDING).problems, first.problems);
}

#[test]
fn git_is_asked_only_about_the_commits_since_the_last_refusal() {
    let refused = choose(History::rolled_back(), &head("c", "b"), &NOT_EMPTY).after;
    assert_eq!(choose(refused, &head("d", "b"), &NOT_EMPTY).asked.as_deref(), Some("c"));
    let unanswered = choose(History::rolled_back(), &head("c", "b"), &Evidence::PENDING).after;
    assert_eq!(choose(unanswered, &head("d", "b"), &NOT_EMPTY).asked.as_deref(), Some("b"));
}

#[test]
fn an_empty_commit_does_not_pass_a_failed_dry_run() {
    assert_eq!(choose(History::rolled_back(), &stopped("c", "b"), &Evidence::Known(true)).pick, back_to_a());
}

#[test]
fn a_rejected_render_is_refused_until_a_later_head_is_healthy() {
    let trying_c = || History::rolled_back().head("c", "b", None);
    let pick = |history| choose(history, &head("d", "b"), &NOT_EMPTY).pick;
    assert_eq!(pick(trying_c()), Pick::LastGood("c".into()));
    assert_eq!(pick(trying_c().fail().fall_back("a")), back_to_a());
    assert_eq!(pick(trying_c().healthy()), Pick::Head);
}
