//! Recognising what a failed download or export leaves in a file.

use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, Source};
use crate::gap::{Gap, Reach};
use crate::tree::{Entry, Repo, file_name};
use crate::yaml;

/// A forge's error page is far smaller.
const PAGE_BYTES: u64 = 1 << 20;
/// No blank file, empty list or answer of an API is larger.
const ANSWER_BYTES: usize = 4096;
const STATUS_LINE_BYTES: usize = 200;

/// Blank or not, these give no object.
const NOT_INPUT: [&str; 5] = [".gitkeep", ".keep", ".gitignore", ".helmignore", "NOTES.txt"];
const MARKUP_ENDINGS: [&str; 4] = [".html", ".htm", ".xml", ".svg"];
const MARKUP_STARTS: [&str; 4] = ["<!doctype html", "<html", "<?xml", "<error"];
/// The JSON errors of GitHub, GitLab, Gitea, Bitbucket and Artifactory each have one of these.
const ERROR_KEYS: [&str; 4] = ["message", "error", "errors", "detail"];
const STATUS_WORDS: [&str; 6] =
    ["not found", "unauthorized", "forbidden", "too many requests", "bad gateway", "service unavailable"];

/// The gap that a renderer's input is, if it holds debris.
pub(crate) fn gap(repo: &Repo<'_>, file: &Entry, reach: Reach) -> Result<Option<Gap>, Diagnostic> {
    if NOT_INPUT.contains(&file.name()) || repo.size(file)? > PAGE_BYTES {
        return Ok(None);
    }
    let source = Source::file(&file.path);
    Ok(describe(&repo.read_raw(file)?, &source).map(|reason| Gap::new(source, reason).of_debris(true).reaching(reach)))
}

/// What is the matter with the file, if it holds debris.
pub(crate) fn describe(bytes: &[u8], file: &Source) -> Option<&'static str> {
    let text = yaml::decode(bytes, file).ok()?;
    let (text, is_small) = (text.trim(), text.len() <= ANSWER_BYTES);
    if is_web_page(text, file_name(&file.path)) || is_status_line(text) || is_small && is_json_error(text) {
        Some("holds a web server's error")
    } else {
        (is_small && is_empty(text, file)).then_some("is empty")
    }
}

/// As [`describe`], for a file that may hold anything but a page that its name does not announce.
pub(crate) fn describe_page(bytes: &[u8], file: &Source) -> Option<&'static str> {
    let text = yaml::decode(bytes, file).ok()?;
    let is_page = is_web_page(text.trim(), file_name(&file.path)) && !text.trim().starts_with("<?xml");
    is_page.then_some("holds a web server's error")
}

/// A comment is a person's word that the file is meant to be so.
fn is_empty(text: &str, file: &Source) -> bool {
    let is_empty_list = |document: &Value| {
        document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
            && document.get("items").is_some_and(|items| items.as_array().is_none_or(Vec::is_empty))
    };
    !text.contains('#')
        && yaml::documents(text.as_bytes(), file)
            .is_ok_and(|documents| documents.iter().all(|(_, document)| document.is_null() || is_empty_list(document)))
}

fn is_web_page(text: &str, name: &str) -> bool {
    let starts_with = |start: &&str| text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start));
    MARKUP_STARTS.iter().any(starts_with) && !MARKUP_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_status_line(text: &str) -> bool {
    if text.len() > STATUS_LINE_BYTES || text.contains(['\n', '#']) {
        return false;
    }
    let lower = text.to_ascii_lowercase();
    matches!(lower.trim_start_matches("error code: ").as_bytes(), [b'4' | b'5', b'0'..=b'9', b'0'..=b'9', rest @ ..]
        if matches!(rest, [] | [b':' | b' ', ..]))
        || STATUS_WORDS.iter().any(|words| lower.contains(words))
}

fn is_json_error(text: &str) -> bool {
    serde_json::from_str::<Map<String, Value>>(text)
        .is_ok_and(|answer| answer.keys().any(|key| ERROR_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_debris(text: &str) -> bool {
        describe(text.as_bytes(), &Source::file("values.yaml")).is_some()
    }

    #[test]
    fn what_failed_downloads_and_exports_leave_is_recognised() {
        let blank = ["", " \r\n", "\u{feff}---\n", "null\n", "apiVersion: v1\nitems: []\nkind: List\n"];
        let lines = ["404: Not Found", "404 page not found\n", "Not found.\n", "error code: 522"];
        let pages = ["\n<!DOCTYPE html>\n<p>Sign in</p>", "<?xml version=\"1.0\"?>\n<Error/>", "{\n\"errors\": []}"];
        for text in blank.iter().chain(&lines).chain(&pages) {
            assert!(is_debris(text), "{text:?}");
        }
    }

    #[test]
    fn what_a_person_writes_is_not() {
        for text in ["{}", "# none\n", "message: hello\n", "{\"replicas\": 2}", "4040: port", "{{ .Values.a }}", "é"] {
            assert!(!is_debris(text), "{text:?}");
        }
    }
}
