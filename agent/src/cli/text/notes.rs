//! Notes in a summary: muted ones are left out, and many of one reason are summed up.

use std::fmt::Write;

use super::overview::{entries, section};
use super::style::{FAINT, PLAIN, STRONG, WARN, counted, paint, terminal_width, wrap};
use crate::model::problem::Problem;
use crate::model::text::some_of;
use crate::report::overview::Overview;

/// With more notes of one reason than this, only so many are named.
const NAMED: usize = 3;

pub fn notes(overview: &Overview) -> String {
    let Overview { notes, note_count, muted, .. } = overview;
    let is_whole = overview.objects.is_some();
    let (hidden, mut shown): (Vec<_>, Vec<_>) =
        notes.iter().cloned().partition(|note| !is_whole && muted.reasons.contains(&note.reason));
    let first_of = |note: &Problem| notes.iter().position(|other| other.reason == note.reason);
    shown.sort_by_cached_key(first_of);
    let mut body = String::new();
    for alike in shown.chunk_by(|a, b| a.reason == b.reason) {
        body += &if is_whole || alike.len() <= NAMED { entries(WARN, alike, usize::MAX) } else { summed_up(alike) };
    }
    let hidden = if is_whole { 0 } else { hidden.len() + muted.unstored };
    let unstored = note_count.saturating_sub(shown.len() + hidden);
    if unstored > 0 {
        let _ = writeln!(body, "  {}", paint(FAINT, format!("{unstored} more are not stored; `croft diff` lists all")));
    }
    if hidden > 0 {
        let _ = writeln!(body, "  {}", paint(FAINT, format!("{} muted; --all shows them", counted(hidden, "note"))));
    }
    section("Notes", &body)
}

fn summed_up(alike: &[Problem]) -> String {
    let place = |note: &Problem| note.object_name().or_else(|| note.source.clone());
    let (first, places) = (&alike[0], some_of(alike.iter().filter_map(place), NAMED));
    let mut text = format!(
        "  {}  {}  {}\n",
        paint(WARN, first.reason),
        paint(STRONG, places),
        paint(FAINT, format_args!("({} notes; --all lists them)", alike.len()))
    );
    let is_shared = alike.iter().all(|note| note.message == first.message);
    let message = if is_shared { first.message.clone() } else { format!("the first: {}", first.message) };
    for line in wrap(&message, terminal_width().saturating_sub(4)) {
        let _ = writeln!(text, "    {}", paint(PLAIN, line));
    }
    text
}
