//! The remotes of one load. A load that names none pays nothing for it.

use std::cell::OnceCell;

use croft_manifests::{
    ArtifactRequest, ChartRequest, FetchedArtifact, FetchedChart, FetchedFile, FetchedRepository, GitRequest,
    HelmRequest, RemoteError, RemoteErrorKind, Remotes, RepositoryRequest,
};
use croft_remotes::{AppAccess, Fetcher, Pin, Policy, Session};

use crate::model::problem::Problem;

pub struct LazySession<'a> {
    begin: Box<dyn Fn() -> Result<Session, RemoteError> + 'a>,
    session: OnceCell<Result<Session, RemoteError>>,
}

impl<'a> LazySession<'a> {
    pub(super) fn new(fetcher: Fetcher, policy: Policy, known: impl Fn() -> Result<Vec<Pin>, Problem> + 'a) -> Self {
        let unknown = |problem: Problem| RemoteError {
            kind: RemoteErrorKind::Unavailable,
            message: format!("cannot tell what is pinned: {}", problem.message),
            remedy: "croft tries again".to_owned(),
        };
        let begin = move || Ok(fetcher.session(policy.clone(), &known().map_err(unknown)?));
        Self { begin: Box::new(begin), session: OnceCell::new() }
    }

    fn session(&self) -> Result<&Session, RemoteError> {
        self.session.get_or_init(&self.begin).as_ref().map_err(Clone::clone)
    }

    /// All that the load was given.
    pub fn pins(&self) -> Vec<Pin> {
        self.session.get().and_then(|session| session.as_ref().ok()).map(Session::pins).unwrap_or_default()
    }

    pub fn app_access(&self) -> AppAccess {
        self.session.get().and_then(|session| session.as_ref().ok()).map(Session::app_access).unwrap_or_default()
    }

    /// Whether something has failed for a reason that says nothing of the commit.
    pub fn has_met_an_outage(&self) -> bool {
        self.session.get().is_some_and(|session| match session {
            Ok(session) => session.failures().iter().any(|failure| failure.kind == RemoteErrorKind::Unavailable),
            Err(_) => true,
        })
    }
}

impl Remotes for LazySession<'_> {
    fn chart(&self, request: &ChartRequest) -> Result<FetchedChart, RemoteError> {
        self.session()?.chart(request)
    }

    fn repository(&self, request: &RepositoryRequest) -> Result<FetchedRepository, RemoteError> {
        self.session()?.repository(request)
    }

    fn file(&self, url: &str) -> Result<FetchedFile, RemoteError> {
        self.session()?.file(url)
    }

    fn git_source(&self, request: &GitRequest) -> Result<FetchedRepository, RemoteError> {
        self.session()?.git_source(request)
    }

    fn chart_source(&self, request: &HelmRequest) -> Result<FetchedChart, RemoteError> {
        self.session()?.chart_source(request)
    }

    fn artifact(&self, request: &ArtifactRequest) -> Result<FetchedArtifact, RemoteError> {
        self.session()?.artifact(request)
    }
}
