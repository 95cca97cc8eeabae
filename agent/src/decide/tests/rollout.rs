//! The state machine: each stage against each event.

use serde_json::json;

use super::manifest::commit_info;
use crate::decide::rollout::Stage;
use crate::decide::{Direction, Event, Rollout, advance};
use crate::model::state::limits::{ABANDONED_COMMITS, ANCESTORS, CAUSE_CHARS, REJECTED_RENDERS, UNPROVEN};
use crate::model::state::{State, Token, Tokens};
use crate::source::{Lineage, Relation};

pub fn token(text: &str) -> Token {
    Token::of_parts([text])
}

/// A state that goes through its JSON after each event.
#[derive(Default, Clone)]
pub struct History(pub State);

impl History {
    pub fn then(mut self, event: Event) -> Self {
        advance(&mut self.0, event);
        Self(serde_json::from_str(&self.0.to_json()).unwrap())
    }

    /// A commit renders its own id.
    pub fn head(self, id: &str, parent: &str, git_says: Option<Relation>) -> Self {
        let (commit, parents) = (&commit_info(id), &[parent.to_owned()]);
        let lineage = git_says.map(|relation| Lineage { relation, ancestors: parents.to_vec() });
        self.then(Event::HeadSelected { commit, parents, render: Some(token(id)), lineage: lineage.as_ref() })
    }

    pub fn fall_back(self, id: &str) -> Self {
        self.then(Event::FallbackSelected { commit: &commit_info(id), parents: &[] })
    }

    pub fn healthy(self) -> Self {
        self.then(Event::Healthy { is_head: true })
    }

    pub fn fail(self) -> Self {
        let render = token(self.0.status.revision_id().unwrap_or_default());
        self.then(Event::Failed { render, cause: "web crashed" })
    }

    /// The healthy `a`, and then its child `b`.
    pub fn newest() -> Self {
        Self::default().head("a", "root", None).healthy().head("b", "a", None)
    }

    pub fn rolled_back() -> Self {
        Self::newest().fail().fall_back("a")
    }

    /// As the released croft stored a rollback from `b` to `a`.
    pub fn rolled_back_in_format_1() -> Self {
        let state = json!({
            "status": {"revision": {"id": "a"}, "ancestors": ["root"]},
            "rollout": {
                "completed": "a",
                "healthy": "a",
                "rolledBack": {"commit": {"id": "b"}, "to": "a", "cause": "web crashed"},
            },
        });
        Self(serde_json::from_value(state).unwrap())
    }

    pub fn rollout(&self) -> Rollout {
        Rollout::of(&self.0)
    }

    pub fn stage(&self) -> String {
        let rollout = self.rollout();
        let (id, direction) = (rollout.in_force().unwrap_or("nothing"), rollout.direction());
        let (stage, expected) = match &rollout.stage {
            Stage::Empty => ("empty".to_owned(), Direction::Forward),
            Stage::Newest => ("newest".to_owned(), Direction::Forward),
            Stage::Uncompared { furthest } => (format!("uncompared with {}", furthest.id), Direction::Unknown),
            Stage::Returned { furthest } => (format!("returned from {}", furthest.id), Direction::Back),
            Stage::RolledBack { furthest, rollback } => (
                format!("{} rolled back to {}, furthest {}", rollback.commit.id, rollback.to, furthest.id),
                Direction::Back,
            ),
        };
        assert_eq!(direction, expected, "{stage}");
        format!("{id}: {stage}")
    }
}

/// In all but the first, `b` is the furthest.
fn stages() -> [History; 6] {
    [
        History::default(),
        History::newest(),
        History::newest().head("x", "w", None),
        History::newest().head("root", "none", None),
        History::rolled_back(),
        History::rolled_back_in_format_1(),
    ]
}

#[test]
fn a_head_is_placed_against_the_furthest_commit_in_every_stage() {
    let cases = [
        ("b", "a", None, "b: newest"),
        ("c", "b", None, "c: newest"),
        ("a", "root", None, "a: returned from b"),
        ("root", "none", None, "root: returned from b"),
        ("x", "w", None, "x: uncompared with b"),
        ("x", "w", Some(Relation::Descendant), "x: newest"),
        ("x", "w", Some(Relation::Ancestor), "x: returned from b"),
        ("x", "w", Some(Relation::Unrelated), "x: newest"),
    ];
    for (id, parent, git_says, expected) in cases {
        let [empty, others @ ..] = stages();
        assert_eq!(empty.head(id, parent, git_says).stage(), format!("{id}: newest"));
        for before in others {
            let asked = before.rollout().comparison_needed(id, &[parent.to_owned()]).map(|furthest| furthest.id);
            assert_eq!(asked.as_deref(), (id == "x").then_some("b"), "{id} after {}", before.stage());
            assert_eq!(before.clone().head(id, parent, git_says).stage(), expected, "after {}", before.stage());
        }
    }
}

#[test]
fn only_a_head_or_a_failure_changes_the_stage() {
    for before in stages() {
        let in_force = before.0.status.revision.clone();
        let mut events = vec![
            Event::SourceChanged,
            Event::Changing([token("web")].into_iter().collect()),
            Event::Completed { content: token("all") },
            Event::Healthy { is_head: true },
            Event::Healthy { is_head: false },
        ];
        let b = commit_info("b");
        events.push(Event::HeadRefused { commit: &b, render: token("b"), rejected: "b".into() });
        events.extend(in_force.as_ref().map(|commit| Event::FallbackSelected { commit, parents: &[] }));
        for event in events {
            assert_eq!(before.clone().then(event.clone()).stage(), before.stage(), "{event:?}");
        }
    }
}

#[test]
fn a_failure_rolls_back_to_the_last_healthy_commit_and_keeps_the_furthest() {
    let [empty, newest, uncompared, returned, ..] = stages();
    let cases = [
        (empty, "nothing: empty"),
        (newest.clone(), "b: b rolled back to a, furthest b"),
        (uncompared, "x: x rolled back to a, furthest b"),
        (returned, "root: root rolled back to a, furthest b"),
        (History::default().head("a", "root", None), "a: newest"),
        (newest.then(Event::SourceChanged), "b: newest"),
    ];
    for (before, expected) in cases {
        assert_eq!(before.fail().stage(), expected);
    }
    assert_eq!(History::rolled_back().stage(), "a: b rolled back to a, furthest b");
}

#[test]
fn a_commit_that_was_left_for_another_line_of_history_counts_as_passed() {
    let history = History::newest().head("x", "a", Some(Relation::Unrelated));
    assert_eq!(history.head("b", "a", Some(Relation::Unrelated)).stage(), "b: returned from x");
}

#[test]
fn a_commit_answers_for_all_changes_since_the_last_healthy_one() {
    let change = |name| Event::Changing([token(name)].into_iter().collect());
    let history = History::newest().then(change("web")).head("c", "b", None).then(change("db"));
    assert_eq!(history.0.rollout.unproven, [token("web"), token("db")].into_iter().collect());
    let record = history.healthy().0.rollout;
    assert_eq!((record.healthy.as_deref(), record.unproven), (Some("c"), Tokens::default()));
}

#[test]
fn completion_holds_for_one_commit_with_one_content() {
    let history = History::newest().then(Event::Completed { content: token("all") });
    assert!(history.rollout().has_completed(token("all")));
    assert!(!history.rollout().has_completed(token("other values")));
    assert!(!history.head("c", "b", None).rollout().has_completed(token("all")));
}

#[test]
fn a_rejection_is_forgotten_by_a_new_try_a_healthy_head_or_a_new_source() {
    let fixed = || History::rolled_back().head("c", "b", None);
    let cases = [
        ("the fallback is healthy", History::rolled_back().then(Event::Healthy { is_head: false }), 1),
        ("an older head is healthy", History::rolled_back().head("a", "root", None).healthy(), 1),
        ("a fix is under way", fixed(), 1),
        ("the fix is healthy behind a refused head", fixed().then(Event::Healthy { is_head: false }), 1),
        ("the fix is healthy", fixed().healthy(), 0),
        ("it is tried again", History::rolled_back().head("b", "a", None), 0),
        ("the source changed", fixed().then(Event::SourceChanged), 0),
    ];
    for (case, history, rejected) in cases {
        assert_eq!(history.0.rollout.rejected.len(), rejected, "{case}");
    }
}

#[test]
fn every_list_of_the_rollout_is_bounded() {
    let mut history = History::newest();
    for number in 0..2 * ABANDONED_COMMITS {
        let failed = Event::Failed { render: token(&number.to_string()), cause: &"long ".repeat(CAUSE_CHARS) };
        history = history.head(&number.to_string(), "a", Some(Relation::Unrelated)).then(failed);
    }
    for number in 2 * ABANDONED_COMMITS..2 * (ABANDONED_COMMITS + ANCESTORS) {
        history = history.head(&number.to_string(), &(number - 1).to_string(), None);
    }
    let changed = (0..=UNPROVEN).map(|number| token(&number.to_string())).collect();
    let State { rollout, status, .. } = history.then(Event::Changing(changed)).0;
    assert_eq!((rollout.rejected.len(), rollout.abandoned.len()), (REJECTED_RENDERS, ABANDONED_COMMITS));
    assert_eq!((status.ancestors.len(), rollout.unproven.len()), (ANCESTORS, UNPROVEN));
    assert!(rollout.rejected.iter().all(|rejected| rejected.cause.chars().count() <= CAUSE_CHARS));
}
