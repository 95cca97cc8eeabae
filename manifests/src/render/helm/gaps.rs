//! Files of a chart that Helm accepts, though a failed download or export may have left them.

use super::Chart;
use crate::debris;
use crate::diagnostic::Diagnostic;
use crate::gap::{Gap, Reach};
use crate::tree::{Repo, parent};

pub(super) fn find(chart: &Chart, repo: &Repo<'_>) -> Result<Vec<Gap>, Diagnostic> {
    let whole_chart = Reach::Render(chart.origin());
    let gaps = chart.inputs.files().map(|(path, file, _)| {
        // Helm names the template of each object, but not the values, helpers and `.Files` that went into it.
        let is_template = is_in_templates(path) && !file.name().starts_with('_');
        debris::gap(repo, file, if is_template { Reach::Path } else { whole_chart.clone() })
    });
    gaps.filter_map(Result::transpose).collect()
}

/// Of the chart or a subchart, by a path in the copy.
fn is_in_templates(path: &str) -> bool {
    path.split_once("/templates/").is_some_and(|(chart, _)| !chart.contains('/') || parent(chart).ends_with("/charts"))
}
