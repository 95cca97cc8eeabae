//! Replacing single values in a kubeconfig, and leaving the rest of its text alone.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

/// A key, its old value and its new one.
type Change<'a> = (&'a str, String, &'a str);

/// A file that has none of the old values is not written.
pub(super) fn replace_values(file: &Path, changes: &[Change]) -> io::Result<()> {
    let file = fs::canonicalize(file)?;
    let old = fs::read_to_string(&file)?;
    let new = changes.iter().fold(old.clone(), |text, change| replaced(&text, change));
    if new == old {
        return Ok(());
    }
    // The draft has the name of kubectl's lock, so that the two never write at once.
    let (lock, metadata) = (file.with_added_extension("lock"), fs::metadata(&file)?);
    let mut draft = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&lock)?;
    // Under sudo, the file must stay its owner's.
    let _ = fchown(&draft, Some(metadata.uid()), Some(metadata.gid()));
    (draft.write_all(new.as_bytes()))
        .and_then(|()| draft.set_permissions(metadata.permissions()))
        .and_then(|()| draft.sync_all())
        .and_then(|()| fs::rename(&lock, &file))
        .inspect_err(|_| drop(fs::remove_file(&lock)))
}

/// Finds `key: old` as YAML or JSON writes it. A JSON string is right in both.
fn replaced(text: &str, (key, old, new): &Change) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(key) {
        let value = after.trim_start_matches(['"', '\'']).trim_start().strip_prefix(':').map(str::trim_start);
        let forms = [format!("\"{old}\""), format!("'{old}'"), old.clone()];
        let ends = |tail: &&str| tail.chars().next().is_none_or(|next| next.is_whitespace() || ",}".contains(next));
        let tail = |value: &str| {
            forms
                .iter()
                .filter(|form| !form.is_empty())
                .find(|form| value.strip_prefix(*form).as_ref().is_some_and(ends))
        };
        done.extend([before, key]);
        rest = after;
        if let Some(value) = value
            && let Some(form) = tail(value)
        {
            done.extend([&after[..after.len() - value.len()], &serde_json::json!(new).to_string()]);
            rest = &value[form.len()..];
        }
    }
    done + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_that_keys_old_value_changes() {
        let change = ("id-token", "old".to_owned(), "new");
        for (text, expected) in [
            ("# id-token old\nid-token: old # mine\nname: old", "# id-token old\nid-token: \"new\" # mine\nname: old"),
            ("{id-token: 'old'}\nid-token: older", "{id-token: \"new\"}\nid-token: older"),
            (r#"{"id-token":"old","x":1}"#, r#"{"id-token":"new","x":1}"#),
        ] {
            assert_eq!(replaced(text, &change), expected);
        }
    }
}
