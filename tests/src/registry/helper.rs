//! A stand-in for a cloud's Docker credential helper.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

/// `docker-credential-cloud`, which does what the test last told it to.
pub struct CredentialHelper(TempDir);

impl CredentialHelper {
    pub const NAME: &str = "cloud";

    pub fn answering(user: &str, secret: &str) -> Self {
        let helper = Self(TempDir::with_prefix("croft-helper.").expect("a folder"));
        // A program that was just written cannot be run while a fork of another thread still has it open.
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/registry/helper.sh");
        symlink(program, helper.0.path().join(format!("docker-credential-{}", Self::NAME))).expect("a link");
        helper.answer(user, secret);
        helper
    }

    pub fn answer(&self, user: &str, secret: &str) {
        self.run_script(&format!("echo '{}'", json!({"Username": user, "Secret": secret})));
    }

    pub fn run_script(&self, script: &str) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, script).and_then(|()| fs::rename(draft, self.0.path().join("script"))).expect("a file");
    }

    /// A `PATH` that has it.
    pub fn path(&self) -> String {
        format!("{}:{}", self.0.path().display(), std::env::var("PATH").unwrap_or_default())
    }

    /// The arguments and the input of each run so far.
    pub fn runs(&self) -> Vec<String> {
        fs::read_to_string(self.0.path().join("runs")).unwrap_or_default().lines().map(str::to_owned).collect()
    }
}
