//! What text brings along from a web page or another language, and YAML reads as something else.

pub const NO_BREAK_SPACE: char = '\u{a0}';

/// Whether `text` starts with a comment as JavaScript writes it.
pub fn is_slash_comment(text: &str) -> bool {
    ["//", "/*"].iter().any(|start| text.trim_start().starts_with(start))
}

pub(super) fn is_fence(line: &str) -> bool {
    ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence))
}

/// The lines of `text` as the parser counts them, from 1.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    (1..).zip(text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r')))
}

/// The line of a `//` or `/*` comment that opens `text`, or that is in it if it is JSON. In YAML, such a line may be
/// part of a script.
pub(super) fn slash_comment(text: &str) -> Option<u32> {
    let is_json = text.trim_start().starts_with('{');
    let filled = lines(text).filter(|(_, line)| !line.trim().is_empty());
    filled.take(if is_json { usize::MAX } else { 1 }).find(|(_, line)| is_slash_comment(line)).map(|(number, _)| number)
}

/// The line and column of the first tab that indents a line after `line`. A tab past the key or dash of `line`
/// only continues its value.
pub(super) fn indenting_tab(text: &str, line: u32) -> Option<(u32, u32)> {
    let (_, above) = lines(text).nth(line.checked_sub(1)? as usize)?;
    let indent = above.len() - above.trim_start_matches([' ', '-']).len();
    let mut filled = lines(text).skip(line as usize).filter(|(_, line)| !line.trim().is_empty());
    filled.find_map(|(number, line)| {
        let spaces = line.len() - line.trim_start_matches(' ').len();
        (spaces <= indent && line[spaces..].starts_with('\t')).then_some((number, spaces as u32 + 1))
    })
}
