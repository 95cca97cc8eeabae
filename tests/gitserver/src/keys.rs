//! Throwaway keys and certificates.

use std::{fs, path::PathBuf, process::Command};

use tempfile::TempDir;

use crate::{folder, run, tool, trimmed};

/// A key that git can sign a commit with.
pub trait Signer {
    /// Adds the settings to a git command, before its subcommand.
    fn configure(&self, git: &mut Command);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyType {
    Ed25519,
    Ecdsa,
    Rsa,
}

/// An ssh key, for a host, a client or signing.
pub struct SshKey {
    pub private: String,
    /// `type base64`.
    pub public: String,
    folder: TempDir,
}

impl SshKey {
    pub fn new(kind: KeyType) -> Self {
        Self::with_passphrase(kind, "")
    }

    pub fn with_passphrase(kind: KeyType, passphrase: &str) -> Self {
        let kind: &[&str] = match kind {
            KeyType::Ed25519 => &["-t", "ed25519"],
            KeyType::Ecdsa => &["-t", "ecdsa"],
            KeyType::Rsa => &["-t", "rsa", "-b", "2048"],
        };
        let folder = folder();
        run(tool("ssh-keygen").current_dir(&folder).args(kind).args(["-N", passphrase, "-C", "", "-f", "key"]), b"");
        Self { private: read(&folder, "key"), public: read(&folder, "key.pub").trim().to_owned(), folder }
    }

    /// The private key's file.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("key")
    }

    /// `SHA256:…`
    pub fn fingerprint(&self) -> String {
        let line = trimmed(run(tool("ssh-keygen").args(["-l", "-f", "-"]), self.public.as_bytes()));
        line.split(' ').nth(1).expect("a fingerprint").to_owned()
    }
}

impl Signer for SshKey {
    fn configure(&self, git: &mut Command) {
        git.args(["-c", "gpg.format=ssh", "-c", &format!("user.signingKey={}", self.path().display())]);
    }
}

/// A PGP key of `Test <test@example.com>`.
pub struct PgpKey(TempDir);

impl Default for PgpKey {
    fn default() -> Self {
        Self::new()
    }
}

impl PgpKey {
    pub fn new() -> Self {
        // Whoever makes a key goes on to have croft check it.
        croft_test_tools::program("gpgv");
        let key = Self(folder());
        key.gpg(
            &["--passphrase", "", "--quick-generate-key", "Test <test@example.com>", "ed25519", "sign", "never"],
            b"",
        );
        key
    }

    /// The armored public key.
    pub fn public(&self) -> String {
        trimmed(self.gpg(&["--export", "--armor"], b""))
    }

    pub fn public_binary(&self) -> Vec<u8> {
        self.gpg(&["--export"], b"")
    }

    /// From now on, the public key says that it is revoked.
    pub fn revoke(&self) {
        let mut prepared = fs::read_dir(self.0.path().join("openpgp-revocs.d")).expect("gpg's folder").flatten();
        let text = fs::read_to_string(prepared.next().expect("a revocation").path()).expect("a revocation");
        self.gpg(&["--import"], text.replace(":-----BEGIN", "-----BEGIN").as_bytes());
    }

    fn gpg(&self, arguments: &[&str], input: &[u8]) -> Vec<u8> {
        run(tool("gpg").env("GNUPGHOME", self.0.path()).arg("--batch").args(arguments), input)
    }
}

impl Signer for PgpKey {
    fn configure(&self, git: &mut Command) {
        git.env("GNUPGHOME", self.0.path());
    }
}

impl Drop for PgpKey {
    fn drop(&mut self) {
        let _ = tool("gpgconf").env("GNUPGHOME", self.0.path()).args(["--kill", "gpg-agent"]).output();
    }
}

/// A TLS server's certificate. Each field is PEM.
pub struct Certificate {
    pub pem: String,
    pub key: String,
    /// What a client must trust.
    pub ca: String,
}

impl Certificate {
    /// For names such as `IP:127.0.0.1,DNS:localhost`.
    pub fn from_private_ca(names: &str) -> Self {
        let folder = folder();
        issue(&folder, "ca", &[]);
        let names = format!("subjectAltName={names}");
        let signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext", &names];
        issue(&folder, "server", &signed);
        Self { pem: read(&folder, "server.crt"), key: read(&folder, "server.key"), ca: read(&folder, "ca.crt") }
    }

    /// As a plain `openssl req -x509` makes it: its own CA.
    pub fn self_signed(names: &str) -> Self {
        let folder = folder();
        issue(&folder, "server", &["-addext", &format!("subjectAltName={names}")]);
        Self { pem: read(&folder, "server.crt"), key: read(&folder, "server.key"), ca: read(&folder, "server.crt") }
    }

    /// Self-signed, with `name` as its common name and no `subjectAltName`.
    pub fn with_common_name(name: &str) -> Self {
        let folder = folder();
        issue(&folder, name, &[]);
        let pem = read(&folder, &format!("{name}.crt"));
        Self { key: read(&folder, &format!("{name}.key")), ca: pem.clone(), pem }
    }
}

fn issue(folder: &TempDir, name: &str, arguments: &[&str]) {
    let mut openssl = tool("openssl");
    openssl.args(["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]);
    openssl.args(["-subj", &format!("/CN={name}"), "-keyout", &format!("{name}.key"), "-out", &format!("{name}.crt")]);
    run(openssl.current_dir(folder).args(arguments), b"");
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).expect("the program wrote it")
}
