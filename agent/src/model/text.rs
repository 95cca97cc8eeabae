//! Making text from elsewhere fit for one line of output.

use croft_remotes::{Pin, PinKind};

/// `text` with each run of spaces and control characters as one space, cut to at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() && line.pop().is_some() {
        line.push('…');
    }
    line
}

/// The commit in the id of a snapshot, which is `COMMIT`, or `COMMIT+TOKEN` if it has pins.
pub fn commit_of(id: &str) -> &str {
    id.split_once('+').map_or(id, |(commit, _)| commit)
}

/// A commit id as people quote it.
pub fn short_id(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}

/// Without its query, which may hold a token.
pub fn pinned_url(pin: &Pin) -> &str {
    pin.url.split_once('?').map_or(&pin.url, |(url, _)| url)
}

/// `1.2.0` for a chart, and `main at 6d715ef` where the name does not say which content it stands for.
pub fn pinned_at(pin: &Pin) -> String {
    let digest = short_id(pin.digest.strip_prefix("sha256:").unwrap_or(&pin.digest));
    match pin.kind {
        PinKind::Chart => pin.version.clone(),
        _ if pin.version.is_empty() || pin.version == pin.digest => digest.to_owned(),
        _ => format!("{} at {digest}", pin.version),
    }
}

/// The first few of `names`, and how many more there are.
pub fn some_of<T: std::fmt::Display>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(most).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_breaks_and_terminal_escapes_become_spaces() {
        assert_eq!(one_line("  a\r\n\tb\u{1b}[31m ", 20), "a b [31m");
    }

    #[test]
    fn a_cut_counts_characters_and_is_marked() {
        assert_eq!(one_line("äöüß", 4), "äöüß");
        assert_eq!(one_line("äöüßx", 4), "äöü…");
        assert_eq!(one_line("a", 0), "");
    }
}
