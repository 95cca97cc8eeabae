//! Reading what has been said of a commit.

use croft_config::Provider;
use jiff::Timestamp;
use serde::Deserialize;

use crate::{ForgeError, Pages, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Success,
    Pending,
    /// It has ended with no verdict: skipped, cancelled or neutral.
    Abandoned,
    Failure,
}

impl State {
    /// In the words of any of the forges.
    fn of(word: &str) -> Self {
        match word {
            "success" => Self::Success,
            "failure" | "failed" | "error" | "timed_out" | "startup_failure" => Self::Failure,
            "canceled" | "cancelled" | "skipped" | "neutral" | "warning" | "stale" => Self::Abandoned,
            _ => Self::Pending,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub name: String,
    pub state: State,
    pub description: String,
    /// When it got this state.
    pub at: Timestamp,
    /// When it was first set. That is earlier only on GitLab, which changes a pending status in place.
    pub began: Timestamp,
}

#[derive(Deserialize)]
struct Written {
    id: u64,
    #[serde(alias = "name")]
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    created_at: Timestamp,
    finished_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    name: String,
    conclusion: Option<String>,
    completed_at: Option<Timestamp>,
}

/// It keeps what it has read, for conditional requests.
#[derive(Default)]
pub struct StatusReader {
    statuses: Pages<(u64, Status)>,
    check_runs: Pages<Status>,
    is_denied_check_runs: bool,
}

impl StatusReader {
    /// All that the commit has had under one of `names`, oldest first. On GitHub, a name that no status has may be that of check runs.
    pub async fn read(&mut self, session: &Session, commit: &str, names: &[String]) -> Result<Vec<Status>, ForgeError> {
        let repository = &session.repository;
        let url = match repository.provider {
            Provider::Gitlab => repository.query(&["repository", "commits", commit, "statuses"], &[("all", "true")]),
            Provider::Github | Provider::Gitea => repository.url(&["commits", commit, "statuses"]),
        };
        let listed = self.statuses.read(session, url, "read commit statuses", statuses_in).await?;
        if !listed.is_whole {
            return Err(ForgeError::BadAnswer("lists more than 1,000 statuses for one commit"));
        }
        let mut numbered = listed.items;
        numbered.sort_by_key(|(id, _)| *id);
        let mut found: Vec<_> = numbered.into_iter().map(|(_, it)| it).filter(|it| names.contains(&it.name)).collect();
        let is_lacking = |name: &&String| !name.starts_with("croft/") && found.iter().all(|it| it.name != **name);
        let lacking: Vec<_> =
            names.iter().filter(is_lacking).filter(|_| repository.provider == Provider::Github).collect();
        for name in lacking {
            let url =
                repository.query(&["commits", commit, "check-runs"], &[("check_name", name), ("filter", "latest")]);
            let runs = self.check_runs.read(session, url, "read check runs", runs_in).await;
            // The name may be that of a status that is still to come, for which the token has all it needs.
            self.is_denied_check_runs = runs.as_ref().is_err_and(|error| error.is_one_of(&[403]));
            if !self.is_denied_check_runs {
                found.extend(together(runs?.items));
            }
        }
        Ok(found)
    }

    /// Whether a name that was not found may be that of check runs which the token may not read.
    pub fn is_denied_check_runs(&self) -> bool {
        self.is_denied_check_runs
    }

    pub fn forget_unused(&mut self) {
        self.statuses.forget_unused();
        self.check_runs.forget_unused();
    }
}

fn statuses_in(page: Vec<Written>) -> Vec<(u64, Status)> {
    let status = |Written { id, context, state, description, created_at, finished_at }| {
        let (state, description) = (State::of(&state), description.unwrap_or_default());
        (id, Status { name: context, state, description, at: finished_at.unwrap_or(created_at), began: created_at })
    };
    page.into_iter().map(status).collect()
}

fn runs_in(page: CheckRuns) -> Vec<Status> {
    let status = |CheckRun { name, conclusion, completed_at }| {
        let state = conclusion.zip(completed_at).map_or(State::Pending, |(word, _)| State::of(&word));
        let at = completed_at.unwrap_or_default();
        Status { name, state, description: String::new(), at, began: at }
    };
    page.check_runs.into_iter().map(status).collect()
}

/// Several workflows may have a job of one name, and all must succeed.
fn together(runs: Vec<Status>) -> Option<Status> {
    runs.into_iter().max_by_key(|run| (run.state, run.at))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn each_forges_form_of_a_status_is_read() {
        let (early, late) = ("2026-01-01T01:00:00+01:00", "2026-01-01T00:05:00.000Z");
        let page = json!([
            {"id": 1, "context": "github", "state": "error", "description": null, "created_at": early},
            {"id": 2, "context": "gitea", "status": "warning", "description": "", "created_at": early},
            {"id": 3, "name": "gitlab", "status": "success", "created_at": early, "finished_at": late},
            {"id": 4, "name": "gitlab", "status": "manual", "created_at": early, "finished_at": null},
        ]);
        let read = statuses_in(from_value(page).unwrap());
        let seen = Vec::from_iter(read.iter().map(|(_, it)| (it.state, it.at.as_second() - it.began.as_second())));
        assert_eq!(seen, [(State::Failure, 0), (State::Abandoned, 0), (State::Success, 300), (State::Pending, 0)]);
    }

    #[test]
    fn check_runs_of_one_name_succeed_only_together_and_when_the_last_has() {
        let run = |conclusion: Option<&str>, minute: u32| {
            let end = conclusion.map(|_| format!("1970-01-01T00:0{minute}:00Z"));
            json!({"name": "test", "conclusion": conclusion, "completed_at": end})
        };
        for (other, expected) in [
            (run(Some("success"), 2), (State::Success, 120)),
            (run(Some("skipped"), 0), (State::Abandoned, 0)),
            (run(Some("action_required"), 0), (State::Pending, 0)),
            (run(None, 0), (State::Pending, 0)),
        ] {
            let page = json!({"total_count": 2, "check_runs": [run(Some("success"), 1), other]});
            let all = together(runs_in(from_value(page).unwrap())).unwrap();
            assert_eq!((all.state, all.at.as_second()), expected);
        }
    }
}
