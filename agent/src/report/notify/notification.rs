//! One message, before it takes the form of any receiver.

use croft_config::NotifyEvent;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::state::{CommitInfo, Token};
use crate::model::text::one_line;

/// With these bounds a message fits every receiver, and a full queue fits a ConfigMap.
pub(super) const MOST_DETAILS: usize = 3;
const DETAIL_CHARS: usize = 700;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Notification {
    /// The same on every try, so that a receiver can tell a repeat.
    pub id: Token,
    #[serde(with = "by_word")]
    pub event: NotifyEvent,
    pub time: Timestamp,
    pub commit: Option<CommitInfo>,
    /// In croft's own words, with no text from the repository or the cluster.
    pub headline: String,
    pub details: Details,
    /// Of a recovery: whether other trouble goes on.
    #[serde(default)]
    pub is_partial: bool,
}

/// The first few causes, objects or images, a line each. Anybody may have written them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Details {
    pub lines: Vec<String>,
    pub more: usize,
}

impl Details {
    pub fn of<T: ToString>(lines: impl IntoIterator<Item = T>) -> Self {
        let mut lines = lines.into_iter();
        let first = lines.by_ref().take(MOST_DETAILS).map(|line| one_line(&line.to_string(), DETAIL_CHARS)).collect();
        Self { lines: first, more: lines.count() }
    }

    pub fn add(&mut self, other: &Self) {
        let room = MOST_DETAILS.saturating_sub(self.lines.len());
        let new = Vec::from_iter(other.lines.iter().filter(|line| !self.lines.contains(line)).take(room).cloned());
        self.more = self.more.saturating_add(other.more + other.lines.len() - new.len());
        self.lines.extend(new);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn all_lines(&self) -> Vec<String> {
        self.lines.iter().cloned().chain((self.more > 0).then(|| format!("and {} more", self.more))).collect()
    }
}

impl Notification {
    pub fn new(
        event: NotifyEvent,
        headline: String,
        commit: Option<&CommitInfo>,
        details: Details,
        time: Timestamp,
    ) -> Self {
        let id = Token::of_parts([event.word(), &headline, &time.to_string(), &details.lines.concat()]);
        Self { id, event, time, commit: commit.cloned(), headline, details, is_partial: false }
    }
}

pub(super) mod by_word {
    use croft_config::NotifyEvent;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(event: &NotifyEvent, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(event.word())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<NotifyEvent, D::Error> {
        NotifyEvent::of_word(&String::deserialize(deserializer)?).ok_or_else(|| D::Error::custom("an unknown event"))
    }
}
