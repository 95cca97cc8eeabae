//! The answers of one load.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use croft_manifests::{
    ChartRequest, FetchedChart, FetchedFile, FetchedRepository, RemoteError, Remotes, RepositoryRequest,
};

use crate::failure::{Result, about, excerpt, refused};
use crate::load::Load;
use crate::location::Location;
use crate::pin::{Pin, PinKind};
use crate::{chart, file, limits, repository};

/// Answers what one load asks for, and records it. See [`Fetcher::session`](crate::Fetcher::session).
pub struct Session(Mutex<State>);

struct State {
    ledger: Ledger,
    charts: Answers<FetchedChart>,
    repositories: Answers<FetchedRepository>,
    files: Answers<FetchedFile>,
}

/// By URL and what was requested of it.
type Answers<T> = HashMap<(String, String), Result<T>>;

struct Ledger {
    load: Load,
    pins: BTreeSet<Pin>,
    failures: Vec<RemoteError>,
    requests: usize,
    bytes: u64,
}

impl Session {
    pub(crate) fn new(load: Load) -> Self {
        let ledger = Ledger { load, pins: BTreeSet::new(), failures: Vec::new(), requests: 0, bytes: 0 };
        let (charts, repositories, files) = Default::default();
        Self(Mutex::new(State { ledger, charts, repositories, files }))
    }

    /// All that was given out, sorted.
    pub fn pins(&self) -> Vec<Pin> {
        self.state().ledger.pins.iter().cloned().collect()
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
    /// `fetch` is given the known pin, if there is one. It returns the answer's pin, and how much memory it takes.
    fn answer<T: Clone>(
        &mut self,
        answers: &mut Answers<T>,
        (kind, url, requested): (PinKind, Result<Location>, &str),
        fetch: impl FnOnce(&mut Load, &Location, Option<&Pin>) -> Result<(Pin, T, usize)>,
    ) -> Result<T> {
        let answer = url.and_then(|url| {
            let key = (url.to_string(), requested.to_owned());
            let known = self.load.pin(kind, &key.0, requested);
            let ask = || {
                self.requests += 1;
                self.check_limits(&url)?;
                let (pin, answer, bytes) = fetch(&mut self.load, &url, known.as_ref())?;
                self.bytes += bytes as u64;
                self.check_limits(&url)?;
                self.pins.insert(pin);
                Ok(answer)
            };
            answers.entry(key).or_insert_with(ask).clone()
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
        let State { ledger, charts, .. } = &mut *self.state();
        let url = chart::locate(request).map_err(|error| about(format!("the chart {}", excerpt(&request.name)), error));
        ledger.answer(charts, (PinKind::Chart, url, &request.version), |load, url, pin| {
            let (pin, chart) = chart::fetch(load, url, &request.version, pin)?;
            let bytes = chart.archive.len();
            Ok((pin, chart, bytes))
        })
    }

    fn repository(&self, request: &RepositoryRequest) -> Result<FetchedRepository> {
        let State { ledger, repositories, .. } = &mut *self.state();
        let url = repository::locate(&request.url, ledger.load.policy.origin.as_deref());
        let (url, requested) =
            (url.map_err(|error| about("a repository", error)), request.reference.as_deref().unwrap_or_default());
        ledger.answer(repositories, (PinKind::Repository, url, requested), |load, url, pin| {
            repository::fetch(load, url, requested, pin).map(|(pin, repository)| (pin, repository, 0))
        })
    }

    fn file(&self, url: &str) -> Result<FetchedFile> {
        let State { ledger, files, .. } = &mut *self.state();
        let url = Location::parse(url).map_err(|error| about("a file", error));
        ledger.answer(files, (PinKind::File, url, ""), |load, url, pin| {
            let (pin, file) = file::fetch(load, url, pin)?;
            let bytes = file.bytes.len();
            Ok((pin, file, bytes))
        })
    }
}
