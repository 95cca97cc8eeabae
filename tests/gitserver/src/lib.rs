//! Repositories, and the real `git daemon`, `git http-backend` and `sshd` to serve them.
//!
//! Each server listens on a free loopback port inside the test process and starts its program once for each
//! connection, as inetd does. So nothing outlives the test, however it ends. A server takes a [`Repo`] or the path of
//! any other repository, accepts pushes, and can be given a [`Fault`]. A [`FileServer`] serves charts and plain files.

mod charts;
mod daemon;
mod files;
mod http;
mod keys;
mod port;
mod proxy;
mod repo;
mod ssh;

use std::{
    io::Write,
    os::unix::fs::symlink,
    path::Path,
    process::{Command, Stdio},
};

use tempfile::TempDir;

pub use charts::package_chart;
pub use daemon::Daemon;
pub use files::{Answer, FileServer};
pub use http::{Auth, HttpServer, Outage};
pub use keys::{Certificate, KeyType, PgpKey, Signer, SshKey};
pub use port::{Fault, Port};
pub use proxy::ConnectProxy;
pub use repo::Repo;
pub use ssh::SshServer;

/// Shuts out the settings of the user and the machine. A push to a work tree's branch updates its files.
const GIT_ENVIRONMENT: [(&str, &str); 3] = [
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_PARAMETERS", "'receive.denyCurrentBranch=updateInstead' 'receive.autogc=false' 'core.fsync=none'"),
];

fn tool(name: &str) -> Command {
    Command::new(croft_test_tools::program(name))
}

fn git() -> Command {
    let mut git = tool("git");
    git.envs(GIT_ENVIRONMENT).env_remove("GIT_DIR").env_remove("GIT_PROTOCOL");
    git
}

/// Runs a command, which must succeed, and returns its output.
#[track_caller]
fn run(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.expect("the program starts");
    let mut stdin = child.stdin.take().expect("a pipe");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().expect("the program ends")
    });
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn trimmed(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().to_owned()
}

fn folder() -> TempDir {
    TempDir::with_prefix("croft-git.").expect("a temporary folder")
}

/// A folder in which the repository is `repo.git`.
fn export(repo: &Path) -> TempDir {
    let root = folder();
    let inner = repo.join(".git");
    symlink(if inner.is_dir() { &inner } else { repo }, root.path().join("repo.git")).expect("a link");
    root
}
