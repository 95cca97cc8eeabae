//! Apps, for people.

use super::style::{BAD, FAINT, GOOD, PLAIN, WARN, table};
use crate::model::state::{AppStanding, OverallHealth};
use crate::report::overview::AppRow;

/// Without `--all`, this many that are well are listed.
const WELL_SHOWN: usize = 15;

/// Those that need attention come first.
pub fn apps(apps: &[AppRow], all: bool) -> String {
    let (mut shown, well): (Vec<_>, Vec<_>) = apps.iter().partition(|app| {
        app.standing != AppStanding::Active
            || matches!(app.health, OverallHealth::Unhealthy | OverallHealth::Progressing)
    });
    let left_out = if all { 0 } else { well.len().saturating_sub(WELL_SHOWN) };
    shown.extend(&well[..well.len() - left_out]);
    let row = |app: &AppRow| {
        let (style, state) = match (app.standing, app.health) {
            (AppStanding::Active, OverallHealth::Healthy) => (GOOD, "healthy"),
            (AppStanding::Active, OverallHealth::Progressing) => (WARN, "progressing"),
            (AppStanding::Active, OverallHealth::Unhealthy) => (BAD, "unhealthy"),
            (AppStanding::Active, OverallHealth::Unknown) => (FAINT, "health not known"),
            (AppStanding::Unknown, _) => (BAD, app.standing.words()),
            (standing, _) => (WARN, standing.words()),
        };
        [(PLAIN, app.name.to_string()), (style, state.to_owned()), (PLAIN, app.version.clone().unwrap_or_default())]
    };
    let rest = (left_out > 0).then(|| [(FAINT, format!("and {left_out} more; --all lists them"))]);
    table("  ", &shown.into_iter().map(row).collect::<Vec<_>>()) + &table("  ", rest.as_slice())
}
