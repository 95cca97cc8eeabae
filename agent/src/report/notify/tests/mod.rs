//! What is news, the queue and the forms of a message, without a server.

mod forms;
mod news;
mod queue;

use croft_config::{Inputs, NotifyEvent, NotifyTarget};
use jiff::{SignedDuration, Timestamp};

use super::notification::{Details, Notification};
use crate::model::state::CommitInfo;

fn minute(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(number)
}

fn commit(letter: char) -> CommitInfo {
    CommitInfo { id: letter.to_string().repeat(40), subject: "Change".into(), author: "Dev".into(), time: None }
}

fn notification(event: NotifyEvent, time: Timestamp) -> Notification {
    Notification::new(event, "Something".into(), Some(&commit('a')), Details::default(), time)
}

/// Webhooks with these Secrets, and the default events.
fn targets(names: &[&str]) -> Vec<NotifyTarget> {
    let set = |(index, name)| format!("notify[{index}].provider=webhook,notify[{index}].secretName={name}");
    let sets = names.iter().enumerate().map(set).collect();
    croft_config::load(&Inputs { files: Vec::new(), sets }).unwrap().settings.notify
}
