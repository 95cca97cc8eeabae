//! `git.require`: which commits the forge has evidence for. It is asked only while a commit waits.

mod rule;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use croft_forge::StatusReader;
use jiff::Timestamp;
pub use survey::{Past, Survey, Unmet};
use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use super::lookup::{Lookup, Patience};
use super::{Head, Source};
use crate::api::ForgeLogin;
use crate::model::backoff::MINUTE;
use crate::model::evidence::Evidence;
use crate::model::setup::Setup;
use crate::model::text::commit_of;
use survey::Question;

const LONGEST_REST: Duration = Duration::from_secs(3600);

pub struct Promotions {
    source: Source,
    login: ForgeLogin,
    reader: Arc<Mutex<StatusReader>>,
    patience: Patience,
    /// By the number of the look.
    lookup: Lookup<u64, Arc<Survey>>,
    looks: u64,
    /// The tip, and the number of the last request for a fetch.
    subject: Option<(String, u64)>,
    /// The last word on that tip. It stands while the next look is under way.
    last: Option<Arc<Survey>>,
    /// Of the next look. Absent while one is under way.
    due: Option<Instant>,
    /// Not even a new commit is asked about before then.
    rests_until: Option<Instant>,
}

impl Promotions {
    pub(super) fn new(source: &Source, patience: Patience, answered: &Arc<Notify>) -> Self {
        Self {
            source: source.clone(),
            login: ForgeLogin::new(source.cluster.api.clone(), &source.cluster.instance.namespace),
            reader: Arc::default(),
            patience,
            lookup: Lookup::new(answered),
            looks: 0,
            subject: None,
            last: None,
            due: None,
            rests_until: None,
        }
    }

    /// Absent until the forge has answered.
    pub async fn survey(&mut self, setup: &Arc<Setup>, head: &Head, past: Past) -> Option<Arc<Survey>> {
        let (tip, requirement) = (commit_of(head.tip()?).to_owned(), setup.settings.require.clone()?);
        let subject = Some((tip.clone(), head.refreshed));
        if self.subject != subject {
            self.last.take_if(|_| self.subject.as_ref().is_none_or(|(before, _)| *before != tip));
            (self.subject, self.due) = (subject, Some(self.rests_until.unwrap_or_else(Instant::now)));
        }
        match self.due {
            Some(due) if due > Instant::now() => return self.last.clone(),
            Some(_) => (self.looks, self.due) = (self.looks + 1, None),
            None => {}
        }
        let (source, login, reader, own) = (self.source.fork(), self.login.clone(), self.reader.clone(), setup.clone());
        let question = Question { tip, is_tip_usable: head.rejected.is_none(), past };
        let take = || async move {
            let reader = &mut *reader.lock().await;
            Ok(Arc::new(Survey::take((&source, &login, reader), &own, &requirement, &question).await))
        };
        if let Evidence::Known(survey) = self.lookup.ask(self.looks, self.patience, take).await {
            let ripe =
                survey.next_change().map(|time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
            let pause = setup.settings.git.poll_interval.min(MINUTE).min(ripe.unwrap_or(MINUTE));
            self.rests_until = survey.rest.map(|rest| Instant::now() + rest.min(LONGEST_REST));
            (self.due, self.last) = (Some(Instant::now() + pause).max(self.rests_until), Some(survey));
        }
        self.last.clone()
    }

    /// For when no commit waits, or the settings have changed.
    pub fn forget(&mut self) {
        if self.subject.take().is_some() {
            self.lookup.forget();
            (self.last, self.due, self.reader) = (None, None, Arc::default());
        }
    }

    /// When the forge is to be asked again.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }
}
