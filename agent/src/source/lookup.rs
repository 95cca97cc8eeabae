//! One question to git, answered in the background.

use std::sync::Arc;

use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::model::backoff::{Backoff, MINUTE};
use crate::model::evidence::Evidence;
use crate::model::problem::Problem;

/// Whether whoever asks can afford to wait for git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    Wait,
    /// The answer is unknown for now, and its arrival is announced.
    GoOn,
}

/// It ends when this is dropped.
type Task<A> = (oneshot::Receiver<Result<A, Problem>>, JoinSet<()>);

/// The last question of its kind, and what has come of it. A failure is asked again, ever less often.
pub(super) struct Lookup<Q, A> {
    question: Option<Q>,
    answer: Evidence<A>,
    running: Option<Task<A>>,
    retry: Backoff,
    answered: Arc<Notify>,
}

impl<Q: PartialEq, A: Clone + Send + 'static> Lookup<Q, A> {
    pub fn new(answered: &Arc<Notify>) -> Self {
        let answered = answered.clone();
        Self { question: None, answer: Evidence::PENDING, running: None, retry: Backoff::default(), answered }
    }

    pub async fn ask<F>(&mut self, question: Q, patience: Patience, find: impl FnOnce() -> F) -> Evidence<A>
    where
        F: Future<Output = Result<A, Problem>> + Send + 'static,
    {
        if self.question.as_ref() != Some(&question) {
            *self = Self { question: Some(question), ..Self::new(&self.answered) };
        }
        if self.running.is_none() && self.answer.known().is_none() && self.retry.is_due() {
            let ((sender, receiver), mut task) = (oneshot::channel(), JoinSet::new());
            let (finding, answered) = (find(), self.answered.clone());
            task.spawn(async move {
                drop(sender.send(finding.await));
                answered.notify_one();
            });
            self.running = Some((receiver, task));
        }
        let found = match (&mut self.running, patience) {
            (Some((receiver, _)), Patience::Wait) => receiver.await.ok(),
            (Some((receiver, _)), Patience::GoOn) => receiver.try_recv().ok(),
            (None, _) => None,
        };
        if let Some(found) = found {
            self.running = None;
            self.retry.fail(MINUTE);
            self.answer = found.map_or_else(Evidence::failed, Evidence::Known);
        }
        self.answer.clone()
    }

    pub fn forget(&mut self) {
        *self = Self::new(&self.answered);
    }

    /// Forgets an answer that no longer holds, and calls for the pass that asks again.
    pub fn outdate(&mut self) {
        self.forget();
        self.answered.notify_one();
    }

    /// When a question that failed may be asked again.
    pub fn retry_at(&self) -> Option<Instant> {
        (self.running.is_none() && self.answer.failure().is_some()).then_some(self.retry.due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::problem::Reason;

    #[tokio::test]
    async fn an_answer_that_hangs_holds_nobody_up_and_is_announced_when_it_comes() {
        let (answered, (release, hanging)) = (Arc::new(Notify::new()), oneshot::channel());
        let mut lookup = Lookup::new(&answered);
        assert!(lookup.ask("a", Patience::GoOn, || async { Ok(hanging.await.unwrap()) }).await.is_pending());
        release.send(1).unwrap();
        answered.notified().await;
        assert_eq!(lookup.ask("a", Patience::GoOn, || async { Ok(2) }).await, Evidence::Known(1));
        assert_eq!(lookup.ask("b", Patience::Wait, || async { Ok(3) }).await, Evidence::Known(3));
    }

    #[tokio::test]
    async fn a_failure_is_no_answer_and_is_asked_again_when_that_is_due() {
        let mut lookup = Lookup::new(&Arc::default());
        let down = Problem::new(Reason::FetchFailed, "down");
        assert!(lookup.ask("a", Patience::Wait, || async { Err(down) }).await.failure().is_some());
        assert!(lookup.ask("a", Patience::Wait, || async { Ok(1) }).await.failure().is_some());
        assert!(lookup.retry_at().is_some());
        lookup.retry.due = Instant::now();
        assert_eq!(lookup.ask("a", Patience::Wait, || async { Ok(1) }).await, Evidence::Known(1));
    }
}
