//! ssh deploy keys.

use std::{fmt, fs, process::Command};

use crate::{GitError, memory_file::MemoryFile, process, text};

/// An ssh key in OpenSSH's formats.
#[derive(Clone)]
pub struct KeyPair {
    /// For the Secret.
    pub private: String,
    /// One line, for the forge's list of deploy keys.
    pub public: String,
}

impl fmt::Debug for KeyPair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyPair").field("public", &self.public).finish_non_exhaustive()
    }
}

/// Makes a new Ed25519 key with `ssh-keygen`.
pub fn generate_key() -> Result<KeyPair, GitError> {
    generate(&["-t", "ed25519"])
}

/// Makes a new RSA key, which old servers take too.
pub fn generate_rsa_key() -> Result<KeyPair, GitError> {
    generate(&["-t", "rsa", "-b", "3072"])
}

fn generate(kind: &[&str]) -> Result<KeyPair, GitError> {
    let failed = |error: std::io::Error| GitError::program("ssh-keygen", error);
    let folder = tempfile::tempdir().map_err(failed)?;
    let path = folder.path().join("identity");
    let mut keygen = Command::new("ssh-keygen");
    let output = process::run(keygen.args(kind).args(["-q", "-N", "", "-C", "croft", "-f"]).arg(&path), b"")?;
    if !output.success {
        return Err(GitError::program("ssh-keygen", output.stderr));
    }
    let public = fs::read_to_string(path.with_extension("pub")).map_err(failed)?;
    Ok(KeyPair { private: fs::read_to_string(path).map_err(failed)?, public: public.trim().to_owned() })
}

/// The public half of a private key of any type that ssh reads.
pub fn public_key(private: &[u8]) -> Result<String, GitError> {
    let key =
        MemoryFile::new(text::lines(private).as_bytes()).map_err(|error| GitError::program("ssh-keygen", error))?;
    let output = process::run(Command::new("ssh-keygen").args(["-y", "-P", "", "-f"]).arg(key.path()), b"")?;
    match output.success {
        true => Ok(output.stdout),
        false if output.stderr.contains("No user exists") => Err(GitError::program("ssh-keygen", output.stderr)),
        false => Err(unusable_key()),
    }
}

pub(crate) fn unusable_key() -> GitError {
    GitError::Credentials("the identity is not an ssh private key, or it has a passphrase".into())
}
