//! What `git.require` makes of the head: whether it waits, and which earlier commit goes in its place.

use std::sync::Arc;

use super::selector::Selecting;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::{State, Wait, WaitCause};
use crate::model::text::{commit_of, short_id, some_of};
use crate::source::{Archive, Head, Past, Snapshot, Survey, Unmet};

#[derive(Default)]
pub(super) struct Promotion {
    /// What the newest commit that loads waits for.
    pub unmet: Option<Unmet>,
    /// Another commit, which qualifies.
    pub stand_in: Option<Arc<Snapshot>>,
    /// The commits that come after the one that qualifies.
    pub later: Vec<String>,
    pub problem: Option<Problem>,
}

impl Promotion {
    /// `newest` is the newest commit that loads.
    pub async fn gather(archive: &mut Archive, head: &Head, newest: Option<&Snapshot>, with: &Selecting<'_>) -> Self {
        let (state, newest) = (&*with.state, newest.map(|newest| newest.commit.commit_id()));
        let furthest = state.rollout.furthest.as_ref();
        let deployed = [state.status.revision_id(), furthest.map(|furthest| &*furthest.id)].map(|id| id.map(commit_of));
        // What has been in force needs no evidence any more, so a status that changes takes nothing back.
        let is_new = |id: &&str| !deployed.contains(&Some(commit_of(id)));
        if !with.obeys || with.setup.settings.require.is_none() || head.tip().filter(is_new).is_none() {
            archive.promotions.forget();
            archive.qualified(with.setup, None).await;
            // The tip has gone back to a commit that does not load any more. One that came after it is no head.
            let is_left_over = with.obeys && with.setup.settings.require.is_some() && newest.filter(is_new).is_some();
            return Self { unmet: is_left_over.then(|| unmet_of(None, "")), ..Self::default() };
        }
        let past = past_of(state);
        let behind = Past { deployed: deployed.into_iter().flatten().map(str::to_owned).collect(), all: past.clone() };
        let survey = archive.promotions.survey(with.setup, head, behind).await;
        let qualified = survey.as_ref().and_then(|survey| survey.qualified.as_deref());
        let later = Vec::from_iter(survey.iter().flat_map(|survey| &survey.waiting).map(|(id, _)| id.clone()));
        // Once a rollback by hand is over, the commit that it left comes back.
        let left = state.rollout.rolled_back.as_ref().filter(|rollback| rollback.by_hand).and(deployed[1]);
        let earlier = qualified.filter(|id| Some(*id) == newest || !past.iter().any(|passed| passed == id)).or(left);
        let loaded = archive.qualified(with.setup, earlier.filter(|id| Some(*id) != newest)).await;
        let unusable = earlier.zip(loaded.failure()).map(|(id, why)| {
            let message = format!("commit {} meets git.require, and is not applied: {}", short_id(id), why.message);
            Problem::new(Reason::FetchFailed, message).classed(Class::Unrelated)
        });
        let failure = survey.as_ref().and_then(|survey| survey.failure.as_ref()).map(|why| {
            Problem::new(Reason::StatusUnknown, format!("cannot tell which commit meets git.require: {why}"))
        });
        let waiting = newest.filter(is_new).filter(|id| Some(*id) != qualified);
        Self {
            unmet: waiting.map(|id| unmet_of(survey.as_deref(), id)),
            stand_in: loaded.known().cloned(),
            later,
            problem: failure.or(unusable),
        }
    }

    pub fn wait(&self) -> Option<Wait> {
        self.unmet.as_ref().map(|unmet| Wait { cause: WaitCause::Requirement, until: unmet.until })
    }

    /// They follow "waits".
    pub fn words(&self) -> &str {
        self.unmet.as_ref().map_or("", |unmet| &unmet.words)
    }
}

fn unmet_of(survey: Option<&Survey>, commit: &str) -> Unmet {
    let known = survey.and_then(|survey| survey.waiting.iter().find(|(id, _)| id == commit));
    let unknown = || Unmet { words: "for the forge to tell whether it meets git.require".into(), until: None };
    known.map_or_else(unknown, |(_, unmet)| unmet.clone())
}

fn past_of(state: &State) -> Vec<String> {
    let of_furthest =
        state.rollout.furthest.iter().flat_map(|furthest| furthest.ancestors.iter().chain([&furthest.id]));
    let all = state.status.ancestors.iter().chain(of_furthest).map(String::as_str).chain(state.status.revision_id());
    all.map(|id| commit_of(id).to_owned()).collect()
}

/// Statuses are set on commits, and a range or a branch moves with none.
pub(super) fn unpromoted_pins(setup: &Setup, snapshot: Option<&Snapshot>) -> Option<Problem> {
    let pins = snapshot.filter(|_| setup.settings.require.is_some())?.pins.iter();
    let floating = some_of(pins.filter(|pin| pin.floats()).map(|pin| &pin.url), 3);
    let message = format!(
        "git.require does not cover {floating}: a range, a tag or a branch is deployed as soon as it moves. \
         Name an exact version or a commit"
    );
    (!floating.is_empty()).then(|| Problem::new(Reason::Warning, message))
}
