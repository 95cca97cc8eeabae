//! Markdown for a pull request, in which text from elsewhere stays text.

use std::fmt::Write;

use super::style::harmless;

/// GitHub takes comments of up to 65,536 characters, and Gitea on MySQL as many bytes.
const COMMENT_BYTES: usize = 60_000;
/// So that one object leaves room for others.
const DIFF_BYTES: usize = 20_000;

/// More backticks than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

/// As a code span, in which no name can mention a user or open a link.
pub fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", harmless(text))
}

pub fn folded_diff(title: &str, diff: &str, is_open: bool) -> String {
    let title = harmless(title).replace('&', "&amp;").replace('<', "&lt;");
    let kept = &diff[..diff.floor_char_boundary(DIFF_BYTES)];
    let end = if kept.len() < diff.len() { "\n@@ the rest is cut @@\n" } else { "" };
    let (fence, open) = (fence(kept, 3), if is_open { " open" } else { "" });
    format!(
        "\n<details{open}><summary><code>{title}</code></summary>\n\n{fence}diff\n{kept}{end}{fence}\n\n</details>\n"
    )
}

/// `start` and `blocks`. What does not fit a comment is left out and counted, so the weightiest must come first.
pub fn fitted(start: String, blocks: impl IntoIterator<Item = String>) -> String {
    let (mut out, mut left_out) = (start, 0);
    for block in blocks {
        if out.len() + block.len() <= COMMENT_BYTES { out += &block } else { left_out += 1 }
    }
    if left_out > 0 {
        let _ = writeln!(out, "\n{left_out} more did not fit. Run `croft diff` to see them.");
    }
    out
}
