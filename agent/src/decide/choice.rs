//! Whether the head of the branch is put in force, and if not, which commit is.

use super::{Event, Rollout};
use crate::model::evidence::Evidence;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{CommitInfo, RejectedRender, Token};
use crate::model::text::short_id;

/// The newest commit that loaded.
pub struct Candidate<'a> {
    pub commit: &'a CommitInfo,
    /// Stands for its objects. It is given while a rollback can count against it: see [`Rollout::has_rejections`].
    pub render: Option<Token>,
    /// Why it cannot be applied: it defines an object twice, or has failed its dry run.
    pub obstacles: &'a [Problem],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pick {
    Head,
    /// The last healthy commit, or the one that a person chose, in the place of one that was rolled back.
    RolledBackTo(String),
    /// The commit in force stays so, while the head is broken or unknown.
    LastGood(String),
    Nothing,
}

#[derive(Debug)]
pub struct Choice<'a> {
    pub pick: Pick,
    /// The head, if it is known and not picked.
    pub passed_over: Option<CommitInfo>,
    pub problems: Vec<Problem>,
    /// What the rollout must take note of.
    pub event: Option<Event<'a>>,
}

const REMEDY: &str = "Push a fix, or an empty commit to try it again";

impl Rollout {
    pub fn has_rejections(&self) -> bool {
        self.rollback().is_some() || !self.rejected.is_empty()
    }

    /// If `head` renders the same as a rejected commit: the commit after which an empty one would try it again.
    pub fn retry_question(&self, head: &Candidate) -> Option<&str> {
        self.same_render(head)?;
        let since =
            self.rollback().map(|rollback| &rollback.commit.id).or(self.rejected.last().map(|last| &last.commit));
        since.map(String::as_str).filter(|since| *since != head.commit.id)
    }

    fn same_render(&self, head: &Candidate) -> Option<&RejectedRender> {
        let is_being_tried = self.rollback().is_none() && self.in_force() == Some(&head.commit.id);
        self.rejected.iter().rfind(|known| Some(known.render) == head.render).filter(|_| !is_being_tried)
    }

    /// `is_retried` answers [`retry_question`](Self::retry_question).
    pub fn choose<'a>(&self, head: Option<&Candidate<'a>>, is_retried: &Evidence<bool>) -> Choice<'a> {
        let Some(head) = head else {
            let passed_over = self.rollback().map(|rollback| rollback.commit.clone());
            return Choice {
                pick: self.fallback(),
                passed_over,
                problems: Vec::from_iter(self.rollback_problem()),
                event: None,
            };
        };
        let is_rolled_back = self.rollback().is_some_and(|back| back.commit.id == head.commit.id && !back.by_hand);
        let refuse =
            |problems, event| Choice { pick: self.fallback(), passed_over: Some(head.commit.clone()), problems, event };
        let refused = |rejected: &str| {
            head.render.map(|render| Event::HeadRefused { commit: head.commit, render, rejected: rejected.to_owned() })
        };
        // Whatever the settings now make of it: it is the commit that was rolled back.
        if is_rolled_back && head.render.is_some() {
            let rejected = self.rejected.last().map_or(&head.commit.id, |last| &last.commit);
            return refuse(Vec::from_iter(self.rollback_problem()), refused(rejected));
        }
        // What is said of an earlier head is no verdict on this one.
        let beside = || self.rollback_problem().map(|problem| problem.classed(Class::Unrelated));
        let same = self.same_render(head);
        match (same, self.retry_question(head).map_or(&Evidence::Known(false), |_| is_retried)) {
            (Some(same), Evidence::Known(false)) => refuse(
                vec![rejection(&head.commit.id, same, self.rollback().map(|rollback| &*rollback.to))],
                refused(&same.commit),
            ),
            (Some(same), unknown @ Evidence::Unknown(_)) => {
                let (id, same) = (short_id(&head.commit.id), short_id(&same.commit));
                let message =
                    format!("commit {id} renders the same as {same}; git has yet to tell whether it is empty");
                let waits = Problem::new(Reason::Waiting, message).of_head();
                refuse(unknown.failure().cloned().into_iter().chain([waits]).chain(beside()).collect(), None)
            }
            _ if !head.obstacles.is_empty() => refuse(head.obstacles.iter().cloned().chain(beside()).collect(), None),
            _ => Choice { pick: Pick::Head, passed_over: None, problems: Vec::new(), event: None },
        }
    }

    pub(super) fn fallback(&self) -> Pick {
        match (self.rollback(), self.in_force()) {
            (Some(rollback), _) => Pick::RolledBackTo(rollback.to.clone()),
            (None, Some(id)) => Pick::LastGood(id.to_owned()),
            (None, None) => Pick::Nothing,
        }
    }

    /// Of a rollback for the commit's health.
    pub(super) fn rollback_problem(&self) -> Option<Problem> {
        let rollback = self.rollback().filter(|rollback| !rollback.by_hand)?;
        let own =
            RejectedRender { commit: rollback.commit.id.clone(), cause: rollback.cause.clone(), ..Default::default() };
        Some(rejection(&rollback.commit.id, self.rejected.last().unwrap_or(&own), Some(&rollback.to)))
    }
}

fn rejection(head: &str, rejected: &RejectedRender, to: Option<&str>) -> Problem {
    let same = if head == rejected.commit {
        String::new()
    } else {
        format!(" renders the same as {}, which", short_id(&rejected.commit))
    };
    let to = to.map(|to| format!(" to {}", short_id(to))).unwrap_or_default();
    Problem::new(
        Reason::RolledBack,
        format!("commit {}{same} was rolled back{to}: {}. {REMEDY}", short_id(head), rejected.cause),
    )
}
