//! The objects that people know to be unhealthy, so that one which stays so does not hide the recovery of another.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::told::{FLAPPING, STEADY};
use crate::model::state::{Token, Tokens};
use crate::model::text::one_line;

const WORDS_KEPT: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BrokenObjects {
    objects: BTreeMap<Token, BrokenObject>,
    last_recovery: Option<Timestamp>,
    /// The messages on recoveries since there was last none for [`STEADY`].
    told: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BrokenObject {
    words: String,
    well_since: Option<Timestamp>,
}

impl BrokenObjects {
    pub fn add(&mut self, causes: &[(Token, String)]) {
        for (object, words) in causes {
            let broken = || BrokenObject { words: one_line(words, WORDS_KEPT), well_since: None };
            self.objects.entry(*object).or_insert_with(broken);
        }
    }

    /// Gives those whose recovery is to be told now, with what was said of each, and forgets them.
    pub fn take_recovered(&mut self, unrecovered: &Tokens, now: Timestamp) -> Vec<(Token, String)> {
        for (token, object) in &mut self.objects {
            if unrecovered.contains(token) {
                object.well_since = None;
            } else if object.well_since.is_none() {
                object.well_since = Some(now);
                if self.last_recovery.replace(now).is_some_and(|last| now.duration_since(last) >= STEADY) {
                    self.told = 0;
                }
            }
        }
        if self.due().is_none_or(|due| due > now) {
            return Vec::new();
        }
        self.told = self.told.saturating_add(1);
        let recovered = self.objects.extract_if(.., |_, object| object.well_since.is_some());
        recovered.map(|(token, object)| (token, object.words)).collect()
    }

    /// When recoveries come one after another, the later ones wait, and are told together.
    pub fn due(&self) -> Option<Timestamp> {
        let first = self.objects.values().filter_map(|object| object.well_since).min()?;
        if self.told < FLAPPING - 1 { Some(first) } else { first.checked_add(STEADY).ok() }
    }
}
