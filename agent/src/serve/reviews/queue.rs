//! Which pull request is next, and what the forge has been told of each. No I/O.

use std::collections::HashMap;

use croft_forge::PullRequest;
use tokio::time::Instant;

use super::Outcome;
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::state::Token;

pub(super) const MOST_REVIEWED: usize = 200;

/// What a verdict rests on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Task {
    pub pull: PullRequest,
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Work {
    /// A review, against this commit.
    Against(String),
    Fork,
    TooMany,
}

struct Done {
    task: Task,
    at: Instant,
    /// Stands for the head and the outcome that the forge has.
    told: Option<Token>,
    /// Present while the task has to be done again.
    retry: Option<Backoff>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// The newest first.
    open: Vec<PullRequest>,
    done: HashMap<u64, Done>,
}

impl Queue {
    pub fn update(&mut self, open: Vec<PullRequest>) {
        self.done.retain(|number, _| open.iter().any(|pull| pull.number == *number));
        self.open = open;
    }

    /// A push to a pull request comes before a push to the base, and then the verdict that is oldest.
    pub fn next(&self, base: &str) -> Option<Task> {
        let (forks, own): (Vec<_>, Vec<_>) = self.open.iter().partition(|pull| pull.is_fork);
        // A status is on a commit, so a fork with the same commit would turn another's verdict red.
        let forks = forks.into_iter().filter(|fork| own.iter().all(|pull| pull.head != fork.head));
        let work = |place| if place < MOST_REVIEWED { Work::Against(base.to_owned()) } else { Work::TooMany };
        let all = own
            .iter()
            .enumerate()
            .map(|(place, pull)| (*pull, work(place)))
            .chain(forks.map(|fork| (fork, Work::Fork)));
        let rank = |task: &Task| match self.done.get(&task.pull.number).filter(|done| done.task.pull == task.pull) {
            Some(done) if done.task == *task && done.retry.is_none_or(|retry| !retry.is_due()) => None,
            done => Some((task.pull.is_fork, done.map(|done| done.at))),
        };
        let ranked =
            all.map(|(pull, work)| Task { pull: pull.clone(), work }).filter_map(|task| Some((rank(&task)?, task)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, task)| task)
    }

    pub fn has_told(&self, task: &Task, outcome: &Outcome) -> bool {
        self.done.get(&task.pull.number).is_some_and(|done| done.told == Some(token(task, outcome)))
    }

    pub fn finish(&mut self, task: Task, outcome: &Outcome, is_told: bool) {
        let earlier = self.done.remove(&task.pull.number).filter(|done| done.task == task).and_then(|done| done.retry);
        let mut retry = (!is_told || matches!(outcome, Outcome::Postponed(_))).then(|| earlier.unwrap_or_default());
        retry.iter_mut().for_each(|retry| _ = retry.fail(10 * MINUTE));
        let told = is_told.then(|| token(&task, outcome));
        self.done.insert(task.pull.number, Done { task, at: Instant::now(), told, retry });
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.done.values().filter_map(|done| Some(done.retry?.due)).filter(|due| *due > Instant::now()).min()
    }
}

fn token(task: &Task, outcome: &Outcome) -> Token {
    Token::of_parts(serde_json::to_vec(&(&task.pull.head, outcome)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pull(number: u64, head: &str, is_fork: bool) -> PullRequest {
        PullRequest { number, head: head.into(), branch: "topic".into(), target: "main".into(), is_fork }
    }

    fn drain(queue: &mut Queue, base: &str) -> Vec<(u64, Work)> {
        let step = || {
            let task = queue.next(base)?;
            queue.finish(task.clone(), &Outcome::Unaffected, true);
            Some((task.pull.number, task.work))
        };
        std::iter::from_fn(step).collect()
    }

    #[test]
    fn a_push_to_either_side_is_reviewed_once_and_a_fork_never() {
        let (mut queue, against) = (Queue::default(), |base: &str| Work::Against(base.into()));
        queue.update(vec![pull(4, "a", true), pull(3, "f", true), pull(2, "b", false), pull(1, "a", false)]);
        assert_eq!(drain(&mut queue, "x"), [(2, against("x")), (1, against("x")), (3, Work::Fork)]);
        assert_eq!(drain(&mut queue, "x"), []);

        queue.update(vec![pull(3, "f", true), pull(2, "b", false), pull(1, "c", false)]);
        let task = |number, head| Task { pull: pull(number, head, false), work: against("y") };
        assert!(
            queue.has_told(&task(2, "b"), &Outcome::Unaffected) && !queue.has_told(&task(1, "c"), &Outcome::Unaffected)
        );
        assert_eq!(drain(&mut queue, "y"), [(1, against("y")), (2, against("y"))]);
    }

    #[test]
    fn past_the_limit_the_oldest_are_turned_down_until_there_is_room() {
        let mut queue = Queue::default();
        let mut open =
            Vec::from_iter((0..=MOST_REVIEWED as u64).rev().map(|number| pull(number, &number.to_string(), false)));
        queue.update(open.clone());
        let turned_down = drain(&mut queue, "x").into_iter().filter(|(_, work)| *work == Work::TooMany);
        assert_eq!(Vec::from_iter(turned_down), [(0, Work::TooMany)]);
        open.remove(0);
        queue.update(open);
        assert_eq!(drain(&mut queue, "x"), [(0, Work::Against("x".into()))]);
    }

    #[test]
    fn what_was_postponed_or_not_told_is_tried_again_later_and_holds_up_no_other() {
        for (outcome, is_told) in [(Outcome::Postponed("down".into()), true), (Outcome::Unaffected, false)] {
            let mut queue = Queue::default();
            queue.update(vec![pull(2, "b", false), pull(1, "a", false)]);
            queue.finish(queue.next("x").unwrap(), &outcome, is_told);
            let retry = queue.done.get_mut(&2).unwrap().retry.as_mut().unwrap();
            retry.due += 60 * MINUTE;
            assert_eq!(drain(&mut queue, "x").len(), 1);
            assert!(queue.retry_at().is_some());
            queue.done.get_mut(&2).unwrap().retry = Some(Backoff::default());
            assert_eq!(drain(&mut queue, "x"), [(2, Work::Against("x".into()))]);
        }
    }
}
