//! Templates and values files that Helm accepts, though a failed download or export may have left them.

use super::Chart;
use crate::diagnostic::{Diagnostic, Source};
use crate::gap::{Gap, Reach};
use crate::object::Origin;
use crate::tree::{EntryKind, Repo};

/// A larger file is neither blank nor one line of a web server's.
const MOST_BYTES: u64 = 200;

pub(super) fn find(chart: &Chart, repo: &Repo<'_>) -> Result<Vec<Gap>, Diagnostic> {
    let mut gaps = Vec::new();
    for (path, file, _) in chart.inputs.files() {
        let is_values = path.ends_with("/values.yaml") || chart.values_files.iter().any(|values| values == path);
        let is_read = matches!(file.kind, EntryKind::File { .. }) && (is_values || path.contains("/templates/"));
        if !is_read || repo.size(file)? > MOST_BYTES {
            continue;
        }
        let reason = match repo.read(file)?.trim_ascii() {
            [] => "is empty",
            [b'4' | b'5', b'0'..=b'9', b'0'..=b'9', b':', ..] => "holds a web server's error",
            _ => continue,
        };
        let reach =
            if is_values { Reach::Render(Origin::Chart { folder: chart.folder().into() }) } else { Reach::Path };
        gaps.push(Gap::new(Source::file(&file.path), reason).reaching(reach));
    }
    Ok(gaps)
}
