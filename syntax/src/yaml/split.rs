//! Cuts a file at its `---` lines before any parsing, as kubectl does.

/// The text between two separators.
pub struct Chunk<'a> {
    pub text: &'a str,
    /// The lines of the file before it.
    pub lines_before: u32,
}

/// Each chunk that has more than blanks and comments, or the line of a separator that is followed by text.
pub fn chunks(text: &str) -> impl Iterator<Item = Result<Chunk<'_>, u32>> {
    let mut rest = text;
    let mut lines_read = 0;
    std::iter::from_fn(move || {
        let (mut start, mut lines_before, mut has_content) = (rest, lines_read, false);
        while !rest.is_empty() {
            let (line, after) = rest.split_at(line_length(rest));
            let line = line.trim_start_matches('\u{feff}');
            match line.strip_prefix("---") {
                Some(_) if has_content => break,
                Some(trailing) => {
                    (rest, lines_read) = (after, lines_read + 1);
                    if !is_blank(trailing) {
                        return Some(Err(lines_read));
                    }
                    (start, lines_before) = (rest, lines_read);
                }
                None => {
                    (rest, lines_read) = (after, lines_read + 1);
                    has_content = has_content || !is_blank(line);
                }
            }
        }
        let text = start[..start.len() - rest.len()].trim_start_matches('\u{feff}');
        has_content.then_some(Ok(Chunk { text, lines_before }))
    })
}

/// Up to and with the first LF, CRLF or lone CR.
fn line_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    match bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
        Some(end) if bytes[end..].starts_with(b"\r\n") => end + 2,
        Some(end) => end + 1,
        None => bytes.len(),
    }
}

fn is_blank(line: &str) -> bool {
    let line = line.trim_ascii_start();
    line.is_empty() || line.starts_with('#')
}
