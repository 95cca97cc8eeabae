//! The answers of one load.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use croft_manifests::{
    ArtifactRequest, ChartRequest, FetchedArtifact, FetchedChart, FetchedFile, FetchedRepository, GitReference,
    GitRequest, HelmRequest, RemoteError, RemoteErrorKind, Remotes, RepositoryRequest,
};

use crate::failure::{Result, about, excerpt, refused};
use crate::load::Load;
use crate::location::Location;
use crate::pin::{Pin, PinKind};
use crate::request::{Access, AppAccess, Request};
use crate::{artifact, chart, file, limits, repository};

/// Answers what one load asks for, and records it. See [`Fetcher::session`](crate::Fetcher::session).
pub struct Session(Mutex<State>);

struct State {
    ledger: Ledger,
    charts: Answers<FetchedChart>,
    repositories: Answers<FetchedRepository>,
    artifacts: Answers<FetchedArtifact>,
    files: Answers<FetchedFile>,
}

/// By a pin that has only its request, and the access: one app's login or keys decide nothing for another.
type Answers<T> = HashMap<(Pin, Access), Result<T>>;

struct Ledger {
    load: Load,
    pins: BTreeSet<Pin>,
    app_access: AppAccess,
    failures: Vec<RemoteError>,
    requests: usize,
    bytes: u64,
}

impl Session {
    pub(crate) fn new(load: Load) -> Self {
        let (pins, app_access, failures) = Default::default();
        let ledger = Ledger { load, pins, app_access, failures, requests: 0, bytes: 0 };
        let (charts, repositories, artifacts, files) = Default::default();
        Self(Mutex::new(State { ledger, charts, repositories, artifacts, files }))
    }

    /// All that was given out, and the known pins that were asked for in vain. Sorted.
    pub fn pins(&self) -> Vec<Pin> {
        self.state().ledger.pins.iter().cloned().collect()
    }

    /// What a refresh of these pins needs from the apps.
    pub fn app_access(&self) -> AppAccess {
        self.state().ledger.app_access.clone()
    }

    /// Each error that was given out, once.
    pub fn failures(&self) -> Vec<RemoteError> {
        self.state().ledger.failures.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ledger {
    /// `fetch` is given the known pin, if there is one. `size` says how much memory an answer takes.
    fn answer<T: Clone>(
        &mut self,
        answers: &mut Answers<T>,
        request: Result<Request>,
        fetch: impl FnOnce(&mut Load, &Request, Option<&Pin>) -> Result<(Pin, T)>,
        size: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        let answer = request.and_then(|request| {
            let blank = request.pin("", "");
            // Another app may just have resolved it, with another access.
            let known = self.load.known.iter().chain(&self.pins).find(|pin| pin.has_request_of(&blank)).cloned();
            let ask = || {
                self.requests += 1;
                self.check_limits(&request.url)?;
                let fetched = fetch(&mut self.load, &request, known.as_ref());
                let pin = match &fetched {
                    Ok((pin, _)) => Some(pin),
                    Err(error) if error.kind == RemoteErrorKind::NotAllowed => None,
                    // The other apps go on. If the pin were lost, the next load would take whatever is there then.
                    Err(_) => known.as_ref(),
                };
                if let Some(pin) = pin {
                    self.app_access.add(pin, &request.access);
                    self.pins.insert(pin.clone());
                }
                let (_, answer) = fetched?;
                self.bytes += size(&answer) as u64;
                self.check_limits(&request.url)?;
                Ok(answer)
            };
            answers.entry((blank, request.access.clone())).or_insert_with(ask).clone()
        });
        answer.inspect_err(|error| {
            if !self.failures.contains(error) {
                self.failures.push(error.clone());
            }
        })
    }

    fn check_limits(&self, url: &Location) -> Result<()> {
        if self.requests <= limits::REQUESTS && self.bytes <= limits::LOAD {
            return Ok(());
        }
        let (count, size) = (limits::REQUESTS, limits::LOAD >> 20);
        let cause = format!("one commit may use at most {count} remotes, with {size} MiB of archives and files");
        Err(about(url.shown(), refused(cause, "use fewer, or split them among several instances of croft")))
    }
}

impl Remotes for Session {
    fn chart(&self, request: &ChartRequest) -> Result<FetchedChart> {
        self.chart_source(&HelmRequest { chart: request.clone(), login: None, cosign_keys: Vec::new() })
    }

    fn repository(&self, asked: &RepositoryRequest) -> Result<FetchedRepository> {
        let reference = asked.reference.clone().map_or(GitReference::Head, GitReference::Any);
        self.git_source(&GitRequest { url: asked.url.clone(), reference, login: None })
    }

    fn file(&self, url: &str) -> Result<FetchedFile> {
        let State { ledger, files, .. } = &mut *self.state();
        let request = Location::parse(url).map(|url| Request::new(PinKind::File, url, ""));
        ledger.answer(files, request.map_err(|error| about("a file", error)), file::fetch, |file| file.bytes.len())
    }

    fn git_source(&self, asked: &GitRequest) -> Result<FetchedRepository> {
        let State { ledger, repositories, .. } = &mut *self.state();
        let url = repository::locate(&asked.url, ledger.load.policy.origin.as_deref());
        let request = url.and_then(|url| repository::request(url, asked)).map_err(|error| about("a repository", error));
        ledger.answer(repositories, request, repository::fetch, |_| 0)
    }

    fn chart_source(&self, HelmRequest { chart: asked, login, cosign_keys }: &HelmRequest) -> Result<FetchedChart> {
        let State { ledger, charts, .. } = &mut *self.state();
        let url = chart::locate(asked).map_err(|error| about(format!("the chart {}", excerpt(&asked.name)), error));
        let request =
            url.map(|url| Request::new(PinKind::Chart, url, &asked.version).with_access(login.as_ref(), cosign_keys));
        ledger.answer(charts, request, chart::fetch, |chart| chart.archive.len())
    }

    fn artifact(&self, asked: &ArtifactRequest) -> Result<FetchedArtifact> {
        let State { ledger, artifacts, .. } = &mut *self.state();
        let request = artifact::request(asked).map_err(|error| about("an artifact", error));
        ledger.answer(artifacts, request, artifact::fetch, |artifact| artifact.archive.len())
    }
}
