//! Checks a commit's signature with `ssh-keygen` or `gpgv`.

use std::{collections::BTreeMap, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};
use gix::objs::{CommitRefIter, Kind};

use crate::{Commit, GitError, HASH, memory_file::MemoryFile, process, redact::Redactor, text};

const PGP_KEY_START: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// Why a commit is not trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// There is no signature.
    #[error("the commit is not signed")]
    Unsigned,
    /// The signature is neither SSH nor PGP.
    #[error("the commit's signature is neither SSH nor PGP")]
    UnknownFormat,
    /// The signature is wrong, or its key is not among the trusted ones, has expired or is revoked.
    #[error("the commit is not signed by a trusted key: {0}")]
    Untrusted(String),
    /// The check itself failed.
    #[error("cannot check the commit's signature: {0}")]
    Failed(#[from] GitError),
}

impl VerifyError {
    /// What a person can do about it.
    pub fn remedy(&self) -> &str {
        match self {
            Self::Unsigned | Self::UnknownFormat => {
                "push a commit signed (git commit -S) by a key in the Secret that git.verifySecretName names"
            }
            Self::Untrusted(_) => {
                "sign with a key in the Secret that git.verifySecretName names, or add the signer's key to it"
            }
            Self::Failed(error) => error.remedy(),
        }
    }
}

impl Commit {
    /// Checks that one of `keys` signed this commit, and says which.
    ///
    /// `keys` is a Secret's data. Each value, under any name, holds SSH allowed signers, SSH public keys, or PGP
    /// public keys (armored or binary). A key must be valid now: the commit's date is the signer's own claim.
    pub fn verify(&self, keys: &BTreeMap<String, Vec<u8>>) -> Result<String, VerifyError> {
        let raw = self.store.read(self.object, Kind::Commit)?;
        let (signature, signed) = CommitRefIter::signature(&raw, HASH)
            .map_err(|_| VerifyError::UnknownFormat)?
            .ok_or(VerifyError::Unsigned)?;
        let (signed, keys) = (signed.to_bstring(), TrustedKeys::read(keys));
        if signature.starts_with(b"-----BEGIN SSH SIGNATURE-----") {
            verify_ssh(&signed, &file(&signature)?, &file(keys.allowed_signers.as_bytes())?)
        } else if signature.starts_with(b"-----BEGIN PGP SIGNATURE-----") {
            verify_pgp(&signed, &file(&signature)?, &file(&keys.keyring)?)
        } else {
            Err(VerifyError::UnknownFormat)
        }
    }
}

fn file(content: &[u8]) -> Result<MemoryFile, GitError> {
    MemoryFile::new(content).map_err(|error| GitError::program("the signature check", error))
}

fn untrusted(reason: &str) -> VerifyError {
    VerifyError::Untrusted(Redactor::default().clean(reason))
}

#[derive(Default)]
struct TrustedKeys {
    allowed_signers: String,
    keyring: Vec<u8>,
}

impl TrustedKeys {
    fn read(data: &BTreeMap<String, Vec<u8>>) -> Self {
        let mut keys = Self::default();
        for value in data.values() {
            // The first byte of a public-key packet, in the old and the new format.
            if matches!(value.first(), Some(0x98 | 0x99 | 0x9A | 0xC6)) {
                keys.keyring.extend(value);
            } else {
                keys.add_text(&text::lines(value));
            }
        }
        keys
    }

    fn add_text(&mut self, text: &str) {
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if line == PGP_KEY_START {
                let block = lines.by_ref().take_while(|line| !line.starts_with("-----END"));
                let body: String = block.filter(|line| !line.contains(':') && !line.starts_with('=')).collect();
                self.keyring.extend(STANDARD.decode(body).unwrap_or_default());
            } else {
                // A `.pub` file has the key in second place, where allowed signers have its type or options.
                let is_bare_key = line.split_whitespace().nth(1).is_some_and(|word| word.starts_with("AAAA"));
                let principal = if is_bare_key && !line.starts_with('#') { "key " } else { "" };
                self.allowed_signers.extend([principal, line, "\n"]);
            }
        }
    }
}

fn verify_ssh(signed: &[u8], signature: &MemoryFile, allowed: &MemoryFile) -> Result<String, VerifyError> {
    let keygen = |action: &str, arguments: &[&str]| {
        let mut command = Command::new("ssh-keygen");
        command.args(["-Y", action, "-s"]).arg(signature.path()).arg("-f").arg(allowed.path()).args(arguments);
        process::run(&mut command, signed)
    };
    let key_of = |output: &process::Output| output.stdout.rsplit(" with ").next().unwrap_or_default().to_owned();
    let principals = keygen("find-principals", &[])?;
    for principal in principals.stdout.lines().filter(|_| principals.success) {
        let verified = keygen("verify", &["-n", "git", "-I", principal])?;
        if verified.success {
            return Ok(format!("{principal} ({})", key_of(&verified)));
        }
    }
    let unchecked = keygen("check-novalidate", &["-n", "git"])?;
    Err(match unchecked.success {
        true => untrusted(&format!("its {} is not an allowed signer, or no longer", key_of(&unchecked))),
        false => untrusted(&unchecked.stderr),
    })
}

fn verify_pgp(signed: &[u8], signature: &MemoryFile, keyring: &MemoryFile) -> Result<String, VerifyError> {
    let mut gpgv = Command::new("gpgv");
    gpgv.args(["--status-fd", "1", "--keyring"]).arg(keyring.path()).arg(signature.path()).arg("-");
    let output = process::run(&mut gpgv, signed)?;
    let status = |word: &str| output.stdout.lines().find_map(|line| line.strip_prefix(&format!("[GNUPG:] {word} ")));
    // gpgv exits with 0 for some of these.
    for (word, reason) in [
        ("BADSIG", "the signature does not match the commit, for PGP key"),
        ("EXPSIG", "the signature has expired, for PGP key"),
        ("EXPKEYSIG", "expired PGP key"),
        ("REVKEYSIG", "revoked PGP key"),
        ("NO_PUBKEY", "unknown PGP key"),
    ] {
        if let Some(key) = status(word) {
            return Err(untrusted(&format!("{reason} {key}")));
        }
    }
    match status("GOODSIG").and_then(|signer| signer.split_once(' ')) {
        Some((key, name)) if output.success => Ok(format!("{name} (PGP key {key})")),
        _ => Err(untrusted(&output.stderr)),
    }
}
