//! Finds a program, gives it a clean environment, and words its failure.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::Context;
use super::process::{self, ProcessError};
use super::scratch::Scratch;
use crate::diagnostic::{Diagnostic, Source};

/// The end of a program's message that is shown.
const MESSAGE_CHARACTERS: usize = 2000;
/// The signal that the kernel sends at a memory limit.
const KILL: i32 = 9;
/// No such port exists, so a Go program fails before it looks up or contacts anything.
const NO_NETWORK: &str = "http://offline.invalid:99999";

/// A command, and what to say if it fails.
pub(super) struct Program<'a> {
    pub command: Command,
    /// The subject of a sentence, such as "kustomize".
    pub name: String,
    pub source: Source,
    pub remedy: &'a str,
    /// A limit of its own, besides that of the whole load.
    pub timeout: Option<Duration>,
}

/// The absolute folders of `PATH`. A relative one would find programs in the private copy.
pub(super) fn search_path(context: &Context<'_>) -> OsString {
    let path = context.options.search_path.clone().or_else(|| env::var_os("PATH")).unwrap_or_default();
    env::join_paths(env::split_paths(&path).filter(|folder| folder.is_absolute())).unwrap_or_default()
}

pub(super) fn find(context: &Context<'_>, name: &str) -> Option<PathBuf> {
    env::split_paths(&search_path(context)).map(|folder| folder.join(name)).find(|path| {
        path.is_absolute() && path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    })
}

impl<'a> Program<'a> {
    /// One of `kustomize`, `helm` and `sops`, with no credentials, no settings and no network.
    pub fn tool(
        context: &Context<'_>,
        scratch: &Scratch,
        name: &str,
        source: Source,
        remedy: &'a str,
    ) -> Result<Self, Diagnostic> {
        let Some(path) = find(context, name) else {
            let message = format!("this needs the program `{name}`, which is not on PATH");
            return Err(Diagnostic::render(source, message, format!("install {name}, or use croft's image")));
        };
        let mut command = Command::new(path);
        command.current_dir(scratch.files()).stdin(Stdio::null()).env_clear();
        command.env("PATH", search_path(context)).env("HOME", scratch.home()).env("TMPDIR", scratch.home());
        command.env("HTTP_PROXY", NO_NETWORK).env("HTTPS_PROXY", NO_NETWORK).env("GIT_ALLOW_PROTOCOL", "none");
        Ok(Program { command, name: name.to_owned(), source, remedy, timeout: None })
    }

    /// Its standard output, if it succeeds.
    pub fn run(mut self, context: &Context<'_>, scratch: &Scratch) -> Result<Vec<u8>, Diagnostic> {
        let own_timeout = self.timeout.filter(|timeout| *timeout < context.time_left());
        let (cause, remedy) = match process::run(&mut self.command, own_timeout.unwrap_or_else(|| context.time_left()))
        {
            Ok(finished) if finished.status.success() => return Ok(finished.stdout),
            Ok(finished) if finished.status.signal() == Some(KILL) => (
                "was killed, most likely because the pod ran out of memory".to_owned(),
                "raise `resources.limits.memory` in the values of croft's chart",
            ),
            Ok(finished) => match tidy(&finished.stderr, scratch) {
                message if message.is_empty() => (format!("failed ({})", finished.status), self.remedy),
                message => (format!("failed ({}): {message}", finished.status), self.remedy),
            },
            Err(ProcessError::TimedOut) => match own_timeout {
                Some(timeout) => (format!("timed out after {timeout:?}"), "raise its `timeout`, or make it faster"),
                None => {
                    (format!("timed out after {:?}", context.timeout()), "raise `render.timeout`, or make it faster")
                }
            },
            Err(error @ ProcessError::TooMuchOutput) => {
                return Err(Diagnostic::limit(self.source, format!("{} {error}", self.name)));
            }
            Err(error @ ProcessError::Io(_)) => (error.to_string(), "check that the program is installed and works"),
        };
        Err(Diagnostic::render(self.source, format!("{} {cause}", self.name), remedy))
    }
}

/// A program's message as one bounded line, with paths as they are in the repository.
fn tidy(stderr: &[u8], scratch: &Scratch) -> String {
    let end = &stderr[stderr.len().saturating_sub(MESSAGE_CHARACTERS * 8)..];
    let files = scratch.files().display().to_string();
    let text = String::from_utf8_lossy(end).replace(&format!("{files}/"), "").replace(&files, ".");
    // The same failure must give the same text, or each retry would be reported as a new problem.
    let text = text.replace(&scratch.home().display().to_string(), "~");
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth_back(MESSAGE_CHARACTERS) {
        Some((start, _)) => format!("...{}", &line[start..]),
        None => line,
    }
}
