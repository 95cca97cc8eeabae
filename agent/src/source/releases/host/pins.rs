//! The pins that a load starts from.

use croft_remotes::Pin;

use super::ClusterHost;
use crate::model::problem::Problem;
use crate::source::remotes::{known_for_head, known_for_snapshot};
use crate::source::{Purpose, history};

impl ClusterHost {
    pub(super) fn known_pins(&self) -> Result<Vec<Pin>, Problem> {
        let state = self.state()?;
        let latest = match &self.purpose {
            Purpose::Earlier(id) => return known_for_snapshot(state, id),
            Purpose::Head { withheld } => self.source.remotes.latest().without(withheld),
            Purpose::Sibling => self.source.remotes.latest(),
        };
        // If git cannot tell, what was rolled back stays out.
        let is_retried = |since: &str| {
            self.commit.clone().is_some_and(|tip| {
                let asked = history::has_empty_commit(self.source.clone(), self.setup.clone(), tip, since.to_owned());
                self.runtime.block_on(asked).unwrap_or(false)
            })
        };
        let commit = self.commit.as_ref().map_or("", |commit| &commit.id);
        Ok(known_for_head(state, &latest, commit, is_retried))
    }
}
