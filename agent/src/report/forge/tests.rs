//! Requests as GitHub's and GitLab's API references give them. Gitea is tested against the real thing.

use croft_config::Provider;
use croft_forge::{Repository, Session};
use http_body_util::{BodyExt, Full};
use hyper::service::service_fn;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::*;

struct Received {
    path: String,
    headers: hyper::HeaderMap,
    body: Value,
}

struct Fixture {
    forge: Forge,
    repository: Repository,
    received: mpsc::UnboundedReceiver<Received>,
}

impl Fixture {
    /// A server that gives these answers in turn, and 201 after them.
    async fn start(provider: Provider, answers: &'static [(u16, &'static str)]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/team/app.git", listener.local_addr().unwrap());
        let (sender, received) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            for &(status, message) in answers.iter().chain(std::iter::repeat(&(201, ""))) {
                let service = service_fn(|request: hyper::Request<hyper::body::Incoming>| async {
                    let (head, body) = request.into_parts();
                    let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap();
                    let _ = sender.send(Received { path: head.uri.to_string(), headers: head.headers, body });
                    let answer = Full::<bytes::Bytes>::from(json!({ "message": message }).to_string());
                    let location = if status / 100 == 3 { message } else { "" };
                    hyper::Response::builder().status(status).header("location", location).body(answer)
                });
                let stream = hyper_util::rt::TokioIo::new(listener.accept().await.unwrap().0);
                let _ = hyper::server::conn::http1::Builder::new()
                    .keep_alive(false)
                    .serve_connection(stream, service)
                    .await;
            }
        });
        let forge = Forge::sending_with("team", |report| async move {
            let session = Session::open(&report.target.clone()?.repository, "s3cret", b"").await?;
            set_status(&session, &report.status(), &Pipelines::default()).await
        });
        Self { forge, repository: Repository::locate(provider, &url, None).unwrap(), received }
    }

    fn report(&self, commit: &str, state: CommitState) {
        let target = Ok(ForgeTarget { repository: self.repository.clone(), secret: "forge".into() });
        let (context, reference) = ("croft/team/croft".into(), Some("main".into()));
        self.forge.queue(StatusUpdate { target, context, commit: commit.into(), reference, state }, true);
    }

    async fn next(&mut self) -> Received {
        timeout(Duration::from_secs(60), self.received.recv()).await.unwrap().unwrap()
    }

    async fn expect(&mut self, commit: &str, state: &str) {
        let request = self.next().await;
        assert_eq!((request.path.rsplit('/').next(), request.body["state"].as_str()), (Some(commit), Some(state)));
    }

    async fn error_becomes(&self, failing: bool) -> Option<String> {
        let mut error = self.forge.error();
        let changed = error.wait_for(|error| error.is_some() == failing);
        timeout(Duration::from_secs(60), changed).await.unwrap().unwrap().clone()
    }
}

#[tokio::test]
async fn github_gets_a_description_that_it_accepts() {
    let mut github = Fixture::start(Provider::Github, &[]).await;
    github.report("c1", CommitState::Failure(format!("🐛\n{}", "é".repeat(200))));
    let request = github.next().await;
    assert_eq!(request.path, "/api/v3/repos/team/app/statuses/c1");
    assert_eq!(request.headers["authorization"], "Bearer s3cret");
    assert!(request.headers.contains_key("user-agent"));
    let description = format!("\u{fffd} {}…", "é".repeat(137));
    assert_eq!(request.body, json!({ "state": "failure", "context": "croft/team/croft", "description": description }));
}

#[tokio::test]
async fn gitlab_gets_its_own_words_and_may_already_have_the_status() {
    let mut gitlab =
        Fixture::start(Provider::Gitlab, &[(400, "Cannot transition status via :drop from :failed")]).await;
    gitlab.report("c1", CommitState::Failure("bad".into()));
    let request = gitlab.next().await;
    assert_eq!(request.path, "/api/v4/projects/team%2Fapp/statuses/c1");
    assert_eq!(request.headers["private-token"], "s3cret");
    assert_eq!(
        request.body,
        json!({ "state": "failed", "name": "croft/team/croft", "description": "bad", "ref": "main" })
    );
    gitlab.forge.flush().await;
    assert_eq!(*gitlab.forge.error().borrow(), None);
}

#[tokio::test]
async fn repeats_are_dropped_and_no_commit_stays_pending() {
    let mut gitlab = Fixture::start(Provider::Gitlab, &[]).await;
    for commit in ["c1", "c1", "c2"] {
        gitlab.report(commit, CommitState::Pending);
    }
    gitlab.report("c2", CommitState::Success);
    for (commit, state) in [("c1", "pending"), ("c1", "canceled"), ("c2", "pending"), ("c2", "success")] {
        gitlab.expect(commit, state).await;
    }
}

#[tokio::test]
async fn an_outage_is_reported_without_the_token_and_the_last_word_gets_through() {
    let mut github = Fixture::start(Provider::Github, &[(503, "no s3cret"), (503, "no s3cret")]).await;
    github.report("c1", CommitState::Pending);
    github.report("c1", CommitState::Success);
    let error = github.error_becomes(true).await.unwrap();
    assert_eq!(error, "cannot set the commit status: the forge answered 503 Service Unavailable: no ***");
    for state in ["pending", "success", "success"] {
        github.expect("c1", state).await;
    }
    github.error_becomes(false).await;
}

#[tokio::test]
async fn a_commit_that_the_forge_has_lost_does_not_block_the_next() {
    let mut github = Fixture::start(Provider::Github, &[(422, "No commit found")]).await;
    github.report("lost", CommitState::Success);
    github.report("c2", CommitState::Success);
    github.expect("lost", "success").await;
    github.expect("c2", "success").await;
}

#[tokio::test]
async fn a_redirect_that_would_lose_the_status_is_an_error() {
    let github = Fixture::start(Provider::Github, &[(301, "/moved")]).await;
    github.report("c1", CommitState::Success);
    assert!(github.error_becomes(true).await.unwrap().contains("check commitStatus.apiUrl"));
}

#[tokio::test]
async fn a_renamed_repository_is_followed() {
    let mut github = Fixture::start(Provider::Github, &[(307, "/repositories/7/statuses/c1")]).await;
    github.report("c1", CommitState::Success);
    let (first, second) = (github.next().await, github.next().await);
    assert_eq!((second.path.as_str(), &second.body), ("/repositories/7/statuses/c1", &first.body));
    assert_eq!(second.headers["authorization"], "Bearer s3cret");
}

#[tokio::test]
async fn the_token_follows_no_redirect_to_another_server() {
    let mut other = Fixture::start(Provider::Gitlab, &[]).await;
    let elsewhere = other.repository.url(&["statuses", "c1"]).to_string().leak();
    let gitlab = Fixture::start(Provider::Gitlab, vec![(307, &*elsewhere); 9].leak()).await;
    gitlab.report("c1", CommitState::Success);
    assert!(gitlab.error_becomes(true).await.unwrap().contains("307"));
    assert!(other.received.try_recv().is_err());
}
