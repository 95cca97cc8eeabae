//! Files that a generator may have read, though a failed download or export may have left them.

use super::Generation;
use crate::debris;
use crate::diagnostic::Diagnostic;
use crate::gap::{Gap, Reach};
use crate::render::copy::Inputs;
use crate::tree::{Repo, below};
use crate::walk::has_manifest_extension;

/// What a command reads cannot be traced. Most likely it is in the synced folder, or is YAML or JSON.
pub(super) fn find(generation: &Generation, inputs: &Inputs, repo: &Repo<'_>) -> Result<Vec<Gap>, Diagnostic> {
    let reach = Reach::Render(generation.origin());
    inputs
        .files()
        .filter(|(path, file, _)| has_manifest_extension(file) || below(&generation.working_folder, path).is_some())
        .filter_map(|(_, file, _)| debris::gap(repo, file, reach.clone()).transpose())
        .collect()
}
