//! Docker credential helpers: programs that trade a machine's or a pod's identity for a registry's login.

mod answer;
mod process;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use answer::Grant;
use process::Failure;

use crate::Login;
use crate::error::{Error, ErrorKind};
use crate::reference::DOCKER_HUB;

const TIMEOUT: Duration = Duration::from_secs(30);
/// What every helper prints when it has nothing for a host.
const NOT_FOUND: &[u8] = b"credentials not found in native keychain";

/// What helpers have answered, by name and host. Clones share it.
#[derive(Clone, Default)]
pub struct Helpers {
    answers: Arc<Mutex<HashMap<(String, String), Slot>>>,
    path: Option<OsString>,
}

/// Locked while the helper runs, so that those who need the same login wait for one run.
type Slot = Arc<Mutex<Option<Answer>>>;

struct Answer {
    at: Instant,
    grant: Result<Grant, Error>,
}

/// The program `docker-credential-NAME`.
#[derive(Clone)]
pub struct Helper {
    helpers: Helpers,
    name: String,
}

impl Helpers {
    /// Runs helpers with this `PATH` in the place of the process's own.
    pub fn with_path(path: impl Into<OsString>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }

    /// The name must come from croft's settings or the user's own files, and never from a repository or a Secret.
    pub fn named(&self, name: &str) -> Helper {
        Helper { helpers: self.clone(), name: name.to_owned() }
    }
}

/// `started` is when the caller began its piece of work. An answer from after that is final, even a failure, so that
/// many repositories on one host cost one run.
impl Helper {
    /// The login for a host, from an earlier run while it lasts. [`ErrorKind::Missing`] if the helper has none.
    pub fn login(&self, host: &str, started: Instant) -> Result<Login, Error> {
        self.answer(host, |Answer { at, grant }| *at >= started || grant.as_ref().is_ok_and(Grant::lasts))
    }

    /// The same, after the registry has refused that login.
    pub fn renew(&self, host: &str, started: Instant) -> Result<Login, Error> {
        self.answer(host, |answer| answer.at >= started)
    }

    fn answer(&self, host: &str, is_usable: impl Fn(&Answer) -> bool) -> Result<Login, Error> {
        let slot = {
            let mut answers = self.helpers.answers.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(answers.entry((self.name.clone(), host.to_owned())).or_default())
        };
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = slot.take().filter(is_usable).unwrap_or_else(|| {
            let grant = self.run(host);
            Answer { at: Instant::now(), grant }
        });
        slot.insert(answer).grant.clone().map(|grant| grant.login)
    }

    /// Nothing that a helper prints is quoted, as it may hold a token.
    fn run(&self, host: &str) -> Result<Grant, Error> {
        let name = &self.name;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')) {
            let message = format!("{name:?} is not the name of a credential helper");
            return Err(Error::new(ErrorKind::Denied, message, "give only what follows `docker-credential-`"));
        }
        let program = format!("docker-credential-{name}");
        // `docker login` stores Docker Hub's login under this name.
        let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
        let failed = |kind, what: &str| {
            let remedy = format!("run `echo {server} | {program} get` where croft runs, to see why");
            Error::new(kind, format!("{program} {what}"), remedy)
        };
        let denied = |what: &str| failed(ErrorKind::Denied, what);
        let mut command = Command::new(&program);
        // With `.` in PATH, a checkout could otherwise supply the program.
        command.arg("get").current_dir("/").envs(self.helpers.path.iter().map(|path| ("PATH", path)));
        match process::run(&mut command, server.as_bytes(), TIMEOUT) {
            Ok((status, output)) if status.success() => match Grant::parse(&output) {
                Some(Some(grant)) => Ok(grant),
                Some(None) => Err(failed(ErrorKind::Missing, &format!("has no login for {host}"))),
                None => Err(denied("printed something that is not a login")),
            },
            Ok((_, output)) if output.trim_ascii() == NOT_FOUND => {
                Err(failed(ErrorKind::Missing, &format!("has no login for {host}")))
            }
            Ok((status, _)) => Err(denied(&format!("failed ({status})"))),
            Err(Failure::Io(error)) if error.kind() == io::ErrorKind::NotFound => Err(Error::new(
                ErrorKind::Denied,
                format!("{program} is not in PATH"),
                "install it where croft runs, or correct the helper's name",
            )),
            Err(Failure::Io(error)) => Err(denied(&format!("could not be run: {error}"))),
            Err(Failure::TimedOut) => Err(denied(&format!("did not answer within {} seconds", TIMEOUT.as_secs()))),
            Err(Failure::TooMuchOutput) => Err(denied(&format!("printed more than {} KiB", process::MAX_BYTES >> 10))),
        }
    }
}
