//! A program that carries the protocol on its standard input and output: ssh, or git for a local repository.

use std::{
    ffi::OsStr,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStrExt,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::mpsc,
    time::Duration,
};

use gix::protocol::transport::{Protocol, Service};

use crate::{GitError, child::CHILD_MARK, memory_file::MemoryFile};

const LONGEST_COMPLAINTS: u64 = 256 << 10;
/// After the program's exit, a process that it left running may keep its error stream open.
const COMPLAINTS_WAIT: Duration = Duration::from_secs(1);
/// Set inside a git hook, where they would point git at another repository.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
];

pub(super) struct Program {
    child: Child,
    output: Option<BufReader<ChildStdout>>,
    complaints: mpsc::Receiver<Vec<u8>>,
    _files: Vec<MemoryFile>,
}

/// A command that speaks English and never asks a question.
pub(super) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove(CHILD_MARK).env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command
}

impl Program {
    pub fn local(path: &[u8], service: Service, version: Protocol) -> Result<Self, GitError> {
        let mut git = command("git");
        git.arg(service.as_git_subcommand()).arg(OsStr::from_bytes(path));
        Self::start(git, version, Vec::new())
    }

    /// `files` are kept for as long as the program runs.
    pub fn start(mut command: Command, version: Protocol, files: Vec<MemoryFile>) -> Result<Self, GitError> {
        command.env("GIT_PROTOCOL", if version == Protocol::V2 { "version=2" } else { "version=0" });
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| GitError::program(&command.get_program().to_string_lossy(), error))?;
        let (sender, complaints) = mpsc::channel();
        if let Some(mut stderr) = child.stderr.take() {
            std::thread::spawn(move || {
                let mut text = Vec::new();
                let _ = stderr.by_ref().take(LONGEST_COMPLAINTS).read_to_end(&mut text);
                let _ = io::copy(&mut stderr, &mut io::sink());
                let _ = sender.send(text);
            });
        }
        Ok(Self { output: child.stdout.take().map(BufReader::new), child, complaints, _files: files })
    }

    /// Waits for the server's first byte. False if the program ended without one.
    pub fn is_answered(&mut self) -> bool {
        self.output.as_mut().is_some_and(|output| output.fill_buf().is_ok_and(|bytes| !bytes.is_empty()))
    }

    pub fn take_pipes(&mut self) -> Option<(BufReader<ChildStdout>, ChildStdin)> {
        self.output.take().zip(self.child.stdin.take())
    }

    /// Waits for the end, and returns what the program wrote to its error stream if it failed.
    pub fn finish(mut self) -> String {
        if self.child.wait().is_ok_and(|status| status.success()) {
            return String::new();
        }
        String::from_utf8_lossy(&self.complaints.recv_timeout(COMPLAINTS_WAIT).unwrap_or_default()).into_owned()
    }
}
