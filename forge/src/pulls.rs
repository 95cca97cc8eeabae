//! The open pull requests, which GitLab calls merge requests.

use croft_config::Provider;
use serde::Deserialize;

use crate::{ForgeError, Pages, Session};

const RIGHT: &str = "read pull requests";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    /// A full commit id.
    pub head: String,
    /// The branch that it comes from. For a fork on GitLab, the ref of its head in this repository.
    pub branch: String,
    pub target: String,
    /// Whether its commits may be those of someone who cannot push to this repository.
    pub is_fork: bool,
}

pub struct OpenPulls {
    /// The newest first.
    pub pulls: Vec<PullRequest>,
    /// Whether there were no more than 1,000.
    pub is_whole: bool,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    repo: Option<Id>,
}

#[derive(Deserialize, PartialEq)]
struct Id {
    id: u64,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    sha: Option<String>,
    source_branch: String,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
}

/// It keeps what it has read, for conditional requests.
#[derive(Default)]
pub struct PullList(Pages<PullRequest>);

impl PullList {
    /// Those into `branch`.
    pub async fn read(&mut self, session: &Session, branch: &str) -> Result<OpenPulls, ForgeError> {
        let repository = &session.repository;
        let listed = match repository.provider {
            Provider::Gitlab => {
                let url = repository.query(&["merge_requests"], &[("state", "opened"), ("target_branch", branch)]);
                self.0.read(session, url, RIGHT, merge_requests_in).await?
            }
            provider => {
                let base = if provider == Provider::Gitea { "base_branch" } else { "base" };
                self.0
                    .read(session, repository.query(&["pulls"], &[("state", "open"), (base, branch)]), RIGHT, pulls_in)
                    .await?
            }
        };
        self.0.forget_unused();
        // Gitea before 1.23 does not filter. The id goes to git and into URLs.
        let is_commit = |id: &str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut pulls = listed.items;
        pulls.retain(|pull| pull.target == branch && is_commit(&pull.head));
        pulls.sort_by_key(|pull| std::cmp::Reverse(pull.number));
        // One that is opened meanwhile pushes another onto the next page too.
        pulls.dedup_by_key(|pull| pull.number);
        Ok(OpenPulls { pulls, is_whole: listed.is_whole })
    }
}

fn pulls_in(page: Vec<Pull>) -> Vec<PullRequest> {
    let pull = |Pull { number, head, base }| PullRequest {
        number,
        // On Gitea, anyone who may read can open one by a push to `refs/for/`. It has no branch.
        is_fork: head.repo.is_none() || head.repo != base.repo || head.branch.starts_with("refs/"),
        head: head.sha,
        branch: head.branch,
        target: base.branch,
    };
    page.into_iter().map(pull).collect()
}

fn merge_requests_in(page: Vec<MergeRequest>) -> Vec<PullRequest> {
    let pull = |request: MergeRequest| {
        let (number, is_fork) = (request.iid, request.source_project_id != Some(request.target_project_id));
        // GitLab files a status under the ref that it names, and a fork's branch may be called `main`.
        let branch = if is_fork { format!("refs/merge-requests/{number}/head") } else { request.source_branch };
        PullRequest { number, is_fork, head: request.sha.unwrap_or_default(), branch, target: request.target_branch }
    };
    page.into_iter().map(pull).collect()
}

pub async fn default_branch(session: &Session) -> Result<String, ForgeError> {
    #[derive(Deserialize)]
    struct Described {
        default_branch: String,
    }
    let answer = session.send(session.get(session.repository.url(&[])), "read the repository").await?;
    Ok(answer.parse::<Described>()?.default_branch)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn only_a_branch_of_the_repository_itself_is_no_fork() {
        let pull = |branch: &str, repo: Value| {
            let base = json!({"ref": "main", "sha": "b", "repo": {"id": 1}});
            json!({"number": 1, "head": {"ref": branch, "sha": "a", "repo": repo}, "base": base})
        };
        let (own, other) = (json!({"id": 1}), json!({"id": 2}));
        let page =
            json!([pull("a", own.clone()), pull("a", other), pull("a", Value::Null), pull("refs/pull/1/head", own)]);
        let forks = |pulls: Vec<PullRequest>| Vec::from_iter(pulls.iter().map(|pull| pull.is_fork));
        assert_eq!(forks(pulls_in(from_value(page).unwrap())), [false, true, true, true]);

        let request = |source: Value| json!({"iid": 1, "sha": "a", "source_branch": "a", "target_branch": "main", "source_project_id": source, "target_project_id": 1});
        let page = json!([request(json!(1)), request(json!(2)), request(Value::Null)]);
        let requests = merge_requests_in(from_value(page).unwrap());
        assert_eq!([&requests[0].branch, &requests[1].branch], ["a", "refs/merge-requests/1/head"]);
        assert_eq!(forks(requests), [false, true, true]);
    }
}
