//! Requests as GitHub's and GitLab's API references give them. The end-to-end tests use a real Gitea.

#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use croft_config::Provider;
use croft_forge::{Author, PullList, Repository, Session, State, StatusReader, write_comment};
use serde_json::{Value, json};

const NEXT: &str = "link: <https://elsewhere.invalid/?page=2>; rel=\"next\"\r\netag: \"one\"\r\n";

struct StandIn {
    session: Session,
    requests: mpsc::Receiver<String>,
}

impl StandIn {
    /// It gives these codes, header lines and bodies in turn.
    async fn start(provider: Provider, answers: Vec<(u16, &'static str, Value)>) -> Self {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}/team/app.git", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (code, headers, body) in answers {
                let mut stream = BufReader::new(listener.accept().unwrap().0);
                let head: Vec<_> =
                    stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
                let mut sent = vec![0; header("content-length: ").parse().unwrap_or(0)];
                stream.read_exact(&mut sent).unwrap();
                let line = head[0].trim_end_matches(" HTTP/1.1").replace("/api/v3", "").replace("/api/v4", "");
                let sent = String::from_utf8(sent).unwrap();
                sender.send(format!("{line} {}{sent}", header("if-none-match: ")).trim().to_owned()).unwrap();
                let body = if code == 304 { String::new() } else { body.to_string() };
                let length = body.len();
                write!(
                    stream.get_mut(),
                    "HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
                )
                .unwrap();
            }
        });
        let repository = Repository::locate(provider, &url, None).unwrap();
        Self { session: Session::open(&repository, "s3cret", b"").await.unwrap(), requests }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

fn pull(number: u64, target: &str) -> Value {
    let side = |name: &str| json!({"ref": name, "sha": "a".repeat(40), "repo": {"id": 1}});
    json!({"number": number, "head": side("topic"), "base": side(target)})
}

#[tokio::test]
async fn every_page_is_read_from_the_forge_itself_and_asked_for_again_only_if_it_has_changed() {
    let answers = vec![
        (200, NEXT, json!([pull(3, "a&b"), pull(2, "other")])),
        (200, "etag: \"two\"\r\n", json!([pull(3, "a&b"), pull(1, "a&b")])),
        (304, "", Value::Null),
        (304, "", Value::Null),
    ];
    let (github, mut list) = (StandIn::start(Provider::Github, answers).await, PullList::default());
    for tags in [["", ""], [" \"one\"", " \"two\""]] {
        let open = list.read(&github.session, "a&b").await.unwrap();
        assert_eq!(Vec::from_iter(open.pulls.iter().map(|pull| pull.number)), [3, 1]);
        let page = |number: usize| {
            format!("GET /repos/team/app/pulls?state=open&base=a%26b&per_page=50&page={number}{}", tags[number - 1])
        };
        assert_eq!(github.requests(), [page(1), page(2)]);
    }
}

#[tokio::test]
async fn a_rate_limit_is_told_apart_from_a_missing_right_and_no_token_is_quoted() {
    let answers = vec![
        (403, "", json!({"message": "You have exceeded a secondary rate limit"})),
        (429, "retry-after: 7\r\n", json!({})),
        (403, "", json!({"message": "s3cret may not"})),
    ];
    let (github, mut list) = (StandIn::start(Provider::Github, answers).await, PullList::default());
    let mut error = async || list.read(&github.session, "main").await.err().unwrap();
    assert_eq!([error().await, error().await].map(|error| error.retry_after().unwrap().as_secs()), [60, 7]);
    assert!(error().await.to_string().ends_with("*** may not; give croft a token that may read pull requests"));
}

#[tokio::test]
async fn on_github_a_name_that_no_status_has_is_looked_for_among_check_runs() {
    let time = "2026-01-01T00:00:00Z";
    let status = |id: u64, state: &str| json!({"id": id, "context": "lint", "state": state, "created_at": time});
    let run = json!({"name": "test (a, b)", "status": "completed", "conclusion": "success", "completed_at": time});
    let answers =
        vec![(200, "", json!([status(2, "failure"), status(1, "success")])), (200, "", json!({"check_runs": [run]}))];
    let github = StandIn::start(Provider::Github, answers).await;
    let names = ["lint", "test (a, b)", "croft/staging/croft"].map(String::from);
    let found = StatusReader::default().read(&github.session, "c1", &names).await.unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.state)), [State::Success, State::Failure, State::Success]);
    let runs =
        "GET /repos/team/app/commits/c1/check-runs?check_name=test+%28a%2C+b%29&filter=latest&per_page=50&page=1";
    assert_eq!(github.requests(), ["GET /repos/team/app/commits/c1/statuses?per_page=50&page=1", runs]);
}

#[tokio::test]
async fn a_token_that_may_not_read_check_runs_still_tells_that_a_status_is_not_set() {
    let denial = json!({"message": "Resource not accessible by personal access token"});
    let github = StandIn::start(Provider::Github, vec![(200, "", json!([])), (403, "", denial)]).await;
    let mut reader = StatusReader::default();
    assert_eq!(reader.read(&github.session, "c1", &["jenkins".into()]).await, Ok(Vec::new()));
    assert!(reader.is_denied_check_runs());
}

#[tokio::test]
async fn a_github_app_edits_its_own_comment_and_not_one_that_looks_like_it() {
    let comment =
        |id: u64, kind: &str| json!({"id": id, "body": "<!-- n -->\n\nold", "user": {"id": id, "type": kind}});
    let comments = (200, "", json!([comment(1, "User"), comment(2, "Bot")]));
    let answers = vec![
        (403, "", json!({"message": "Resource not accessible by integration"})),
        comments.clone(),
        comments,
        (200, "", json!({})),
    ];
    let github = StandIn::start(Provider::Github, answers).await;
    let place = (7, Author::of(&github.session).await.unwrap());
    assert!(!write_comment(&github.session, place, "n", "old\n", true).await.unwrap());
    assert!(write_comment(&github.session, place, "n", "new", false).await.unwrap());
    let (list, edit) = (
        "GET /repos/team/app/issues/7/comments?per_page=50&page=1",
        r#"PATCH /repos/team/app/issues/comments/2 {"body":"<!-- n -->\n\nnew"}"#,
    );
    assert_eq!(github.requests(), ["GET /user", list, list, edit]);
}

#[tokio::test]
async fn gitlab_has_merge_requests_notes_and_statuses_at_its_own_addresses() {
    let note = |id: u64, author: u64| json!({"id": id, "body": "<!-- n -->\n\nold", "author": {"id": author}});
    let bodies = [
        json!([]),
        json!([]),
        json!({"id": 5}),
        json!([note(1, 4)]),
        json!({}),
        json!([note(1, 4), note(2, 5)]),
        json!({}),
    ];
    let gitlab = StandIn::start(Provider::Gitlab, bodies.map(|body| (200, "", body)).into()).await;
    PullList::default().read(&gitlab.session, "main").await.unwrap();
    StatusReader::default().read(&gitlab.session, "c1", &["test".into()]).await.unwrap();
    let place = (7, Author::of(&gitlab.session).await.unwrap());
    for _ in 0..2 {
        write_comment(&gitlab.session, place, "n", "new", true).await.unwrap();
    }
    let shorter = |line: &String| line.replace("/projects/team%2Fapp", "").replace("&per_page=50&page=1", "");
    let (notes, body) = ("GET /merge_requests/7/notes?sort=asc", r#"{"body":"<!-- n -->\n\nnew"}"#);
    let expected = [
        "GET /merge_requests?state=opened&target_branch=main",
        "GET /repository/commits/c1/statuses?all=true",
        "GET /user",
        notes,
        &format!("POST /merge_requests/7/notes {body}"),
        notes,
        &format!("PUT /merge_requests/7/notes/2 {body}"),
    ];
    assert_eq!(Vec::from_iter(gitlab.requests().iter().map(shorter)), expected);
}
