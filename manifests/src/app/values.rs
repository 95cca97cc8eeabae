//! A values file that may be encrypted.

use std::collections::HashMap;

use serde_json::Value;

use super::Twin;
use crate::diagnostic::{Diagnostic, Source};
use crate::options::Options;
use crate::render::{self, Context, Fingerprint};
use crate::tree::{Repo, Tree};
use crate::yaml;

/// Reads values files, and decrypts one again only if it was not read since the last [`Self::forget_unused`].
#[derive(Default)]
pub struct ValuesFiles {
    before: HashMap<[u8; 32], Twin<Value>>,
    now: HashMap<[u8; 32], Twin<Value>>,
}

impl ValuesFiles {
    /// The first document, or `null`. Absent if there is no such file.
    pub fn read(&mut self, tree: &dyn Tree, path: &str, options: &Options) -> Result<Option<Twin<Value>>, Diagnostic> {
        let (repo, source) = (Repo::new(tree), Source::file(path));
        let Some(file) = repo.find("", path, &source, "the path")?.filter(|file| !file.is_folder()) else {
            return Ok(None);
        };
        let (bytes, source) = (repo.read(&file)?, Source::file(&file.path));
        let key = Fingerprint::of(&(&bytes, &options.age_keys)).bytes();
        if let Some(known) = self.before.remove(&key).or_else(|| self.now.get(&key).cloned()) {
            return Ok(Some(self.now.entry(key).or_insert(known).clone()));
        }
        let first = |bytes: &[u8]| {
            yaml::documents(bytes, &source)
                .map(|all| all.into_iter().next().map(|(_, first)| first).unwrap_or_default())
        };
        let Some(decrypted) = render::decrypt(&Context::new(&repo, options), &bytes, &source)? else {
            return Ok(Some(Twin::plain(first(&bytes)?)));
        };
        let values = Twin::secret(first(&decrypted.plain)?, first(&decrypted.stand_in)?);
        Ok(Some(self.now.entry(key).or_insert(values).clone()))
    }

    pub fn forget_unused(&mut self) {
        self.before = std::mem::take(&mut self.now);
    }
}
