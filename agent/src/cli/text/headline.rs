//! How an instance stands, in one line.

use anstyle::Style;

use super::style::{BAD, GOOD, WARN, counted};
use crate::api::lease::Presence;
use crate::model::problem::Reason;
use crate::model::state::{OverallHealth, Phase};
use crate::model::text::one_line;
use crate::report::overview::Overview;

/// The problem or the note has all of it.
pub(super) const CAUSE_SHOWN: usize = 100;

pub(super) fn headline(overview: &Overview) -> (Style, String) {
    let unhealthy: Vec<_> = overview.problems.iter().filter(|problem| problem.reason == Reason::Unhealthy).collect();
    let is_all_of_health = unhealthy.len() == overview.problems.len() && overview.phase == Phase::Synced;
    let failure = unhealthy.first().map(|first| match unhealthy.len() {
        1 => {
            let (object, cause) = (first.object_name().unwrap_or_default(), one_line(&first.message, CAUSE_SHOWN));
            format!("{object} is unhealthy: {cause}")
        }
        _ if is_all_of_health => format!("{} objects are unhealthy", overview.problem_count),
        _ => "several objects are unhealthy".to_owned(),
    });
    // What a person or croft has done about it must not hide that it is still broken.
    let beside_failure = |style, words: &str| match &failure {
        Some(failure) => (BAD, format!("{words}, and {failure}")),
        None => (style, words.to_owned()),
    };
    match (overview.phase, overview.health) {
        // All else is only the last word of an agent, and nobody keeps it true.
        _ if matches!(overview.agent, Presence::Lost { .. }) => (BAD, "No agent is running".into()),
        _ if matches!(overview.agent, Presence::Stopped { .. }) => (WARN, "No agent is running".into()),
        _ if overview.pause.is_some() => beside_failure(WARN, "Paused"),
        _ if let Some(waiting) = super::controls::headline(overview) => waiting,
        (_, OverallHealth::Healthy) if overview.in_sync => (GOOD, "In sync and healthy".into()),
        (_, OverallHealth::Progressing) if overview.in_sync => match &overview.stuck {
            Some(note) => {
                let (object, cause) = (note.object_name().unwrap_or_default(), one_line(&note.message, CAUSE_SHOWN));
                (BAD, format!("In sync, but {object} is not healthy: {cause}"))
            }
            None => (WARN, "In sync, rolling out".into()),
        },
        _ if overview.in_sync => (GOOD, "In sync".into()),
        _ if let Some(failure) = failure.clone().filter(|_| is_all_of_health) => (BAD, failure),
        (Phase::RolledBack, _) => beside_failure(BAD, "Rolled back"),
        _ if overview.problem_count > 0 => {
            (BAD, format!("Not in sync: {}", counted(overview.problem_count, "problem")))
        }
        (Phase::Applying, _) => (WARN, "Syncing".into()),
        (Phase::Paused, _) => (WARN, "Not in sync: croft has not run since the pause ended".into()),
        (phase, _) => (WARN, format!("Not in sync: {}", phase.words())),
    }
}
