//! A folder on disk, loaded as a commit would be, for `render`, `check` and `diff`.

use std::path::Path;

use croft_manifests::{DiskTree, Entry, EntryKind, Loaded, Loader, Options, Tree};

use super::context::Failure;
use crate::cli::text::finding::{Finding, Severity};
use crate::model::setup::Setup;
use crate::source::own_age_keys;

/// A larger file is not read again just to quote one line of it.
const MOST_QUOTED_BYTES: u64 = 16 << 20;

pub struct Folder {
    tree: DiskTree,
    /// From the root of the work tree.
    path: String,
    is_repository: bool,
}

impl Folder {
    pub fn open(dir: &Path) -> Result<Self, String> {
        let (tree, path) = DiskTree::open(dir).map_err(|error| format!("cannot read {}: {error}", dir.display()))?;
        Ok(Self { tree, path, is_repository: dir.join(".git").exists() })
    }

    /// How to load with no cluster at hand.
    pub fn offline(setup: &Setup) -> Options {
        Options { age_keys: own_age_keys(), ..setup.load_options() }
    }

    /// All the objects, or all that is wrong.
    pub async fn load(&self, options: Options) -> Result<Result<Loaded, Vec<Finding>>, Failure> {
        let (loaded, errors) = self.inspect(options).await?;
        Ok(if errors.is_empty() { Ok(loaded) } else { Err(errors) })
    }

    /// The folder takes the place of `git.path`, unless it is the root of a work tree.
    pub async fn inspect(&self, mut options: Options) -> Result<(Loaded, Vec<Finding>), Failure> {
        if !self.is_repository {
            options.paths = vec![self.path.clone()];
        }
        let tree = self.tree.clone();
        let load = tokio::task::spawn_blocking(move || Loader::default().inspect(&tree, &options));
        // Renderers run in process groups of their own, which Ctrl-C does not reach.
        let (loaded, errors) = tokio::select! {
            loaded = load => loaded.map_err(Failure::failed)?,
            Ok(()) = tokio::signal::ctrl_c() => return Err(Failure::usage("interrupted")),
        };
        Ok((loaded, errors.into_iter().map(|error| Finding::of_diagnostic(Severity::Error, error)).collect()))
    }

    /// The findings, each with the line that it points at.
    pub fn quote(&self, findings: &[Finding]) -> String {
        let same_file = |a: &Finding, b: &Finding| a.place().map(|(path, _)| path) == b.place().map(|(path, _)| path);
        let texts = findings.chunk_by(same_file).flat_map(|findings| {
            let entry = findings[0].place().map(|(path, _)| file(path));
            let entry = entry.filter(|entry| self.tree.size(entry).is_ok_and(|size| size <= MOST_QUOTED_BYTES));
            let content = entry.and_then(|entry| self.tree.read(&entry).ok());
            findings.iter().map(move |finding| finding.text(content.as_deref()) + "\n")
        });
        texts.collect()
    }
}

fn file(path: &str) -> Entry {
    Entry { path: path.to_owned(), kind: EntryKind::File { executable: false }, id: None }
}
