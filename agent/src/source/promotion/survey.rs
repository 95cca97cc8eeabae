//! One look at the forge, for the newest commit that meets `git.require`.

use std::collections::HashSet;
use std::time::Duration;

use croft_config::{GitRef, Requirement, skips_ci};
use croft_forge::{ForgeError, Session, State, StatusReader};
use croft_git::Commit;
use jiff::Timestamp;

use super::rule::{Lack, lack};
use crate::api::{ForgeLogin, ForgeTarget};
use crate::model::problem::Problem;
use crate::model::setup::Setup;
use crate::model::state::limits::ANCESTORS;
use crate::source::{Source, history};

/// What one commit waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unmet {
    /// It follows "waits".
    pub words: String,
    /// Present if it waits for nothing but time.
    pub until: Option<Timestamp>,
}

#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// The commits that do not qualify, from the tip down.
    pub waiting: Vec<(String, Unmet)>,
    /// The commit before those, if it qualifies.
    pub qualified: Option<String>,
    /// Why nothing is known.
    pub failure: Option<String>,
    /// How long the forge wants to be left alone.
    pub(super) rest: Option<Duration>,
}

pub(super) struct Question {
    pub tip: String,
    /// Whether the tip loads. Else it cannot be deployed, whatever its statuses.
    pub is_tip_usable: bool,
    pub past: Past,
}

/// Only the tip may lead back from it.
pub struct Past {
    /// The commit in force, and the newest that has been.
    pub deployed: Vec<String>,
    /// Those and their ancestors.
    pub all: Vec<String>,
}

impl Survey {
    pub(super) async fn take(
        (source, login, reader): (&Source, &ForgeLogin, &mut StatusReader),
        setup: &Setup,
        requirement: &Requirement,
        question: &Question,
    ) -> Self {
        let failed = |why, rest| Self { failure: Some(why), rest, ..Self::default() };
        let commits = match candidates(source, setup, question).await {
            Ok(commits) => commits,
            Err(problem) => return failed(problem.message, None),
        };
        let read = async {
            let session = login.session(&ForgeTarget::of(&setup.settings)?).await?;
            let read = Self::read(&session, reader, requirement, &commits, question.is_tip_usable).await;
            read.inspect_err(|error| login.note(&session, error))
        };
        read.await.unwrap_or_else(|error| failed(error.to_string(), error.retry_after()))
    }

    async fn read(
        session: &Session,
        reader: &mut StatusReader,
        requirement: &Requirement,
        commits: &[Commit],
        is_tip_usable: bool,
    ) -> Result<Self, ForgeError> {
        // Taken first, so that whatever happened before it is in the answers.
        let (now, mut survey, mut later) = (Timestamp::now(), Self::default(), Vec::new());
        for (number, commit) in commits.iter().enumerate() {
            let own = reader.read(session, &commit.id, &requirement.statuses).await?;
            let judge = |name: &String| Some((name.clone(), lack(name, requirement.duration, &own, &later, now)?));
            match unmet(requirement.statuses.iter().filter_map(judge).collect(), commit, reader.is_denied_check_runs())
            {
                Some(unmet) => survey.waiting.push((commit.id.clone(), unmet)),
                None if number == 0 && !is_tip_usable => {}
                None => {
                    survey.qualified = Some(commit.id.clone());
                    break;
                }
            }
            later.extend(own);
        }
        reader.forget_unused();
        Ok(Self { rest: session.rest(), ..survey })
    }

    /// When a commit may come to qualify with no new status.
    pub(super) fn next_change(&self) -> Option<Timestamp> {
        self.waiting.iter().filter_map(|(_, unmet)| unmet.until).min()
    }
}

/// The tip and its first parents. Those of a merged branch were never the branch's tip.
async fn candidates(
    source: &Source,
    setup: &Setup,
    Question { tip, past, .. }: &Question,
) -> Result<Vec<Commit>, Problem> {
    let is_branch = matches!(setup.settings.git.reference, GitRef::DefaultBranch | GitRef::Branch(_));
    let next =
        |commit: &Commit| commit.parents.first().filter(|parent| is_branch && !past.all.contains(parent)).cloned();
    let mut line = vec![source.commit(setup, tip).await?];
    if line.iter().any(|tip| next(tip).is_some()) {
        let log = history::log(source, setup, tip).await?;
        while let Some(commit) = line.last().and_then(next).and_then(|id| log.iter().find(|commit| commit.id == id))
            && line.len() < ANCESTORS
        {
            line.push(commit.clone());
        }
        // `git pull` makes what is deployed a second parent, and the first parent lacks it.
        for later in past.deployed.iter().map(|id| descendants(id, &log)).filter(|later| later.contains(&**tip)) {
            line.retain(|commit| later.contains(&*commit.id));
        }
    }
    Ok(line)
}

fn descendants<'a>(id: &'a str, log: &'a [Commit]) -> HashSet<&'a str> {
    let (mut found, mut parents) = (HashSet::new(), vec![id]);
    while let Some(parent) = parents.pop() {
        let children = log.iter().filter(|commit| commit.parents.iter().any(|id| id == parent));
        parents.extend(children.map(|child| &*child.id).filter(|id| found.insert(*id)));
    }
    found
}

fn unmet(lacks: Vec<(String, Lack)>, commit: &Commit, is_denied_check_runs: bool) -> Option<Unmet> {
    let time = |lack: &Lack| if let Lack::Until(until) = lack { Some(*until) } else { None };
    // What time does not mend comes first.
    let (name, lack) = lacks.iter().min_by_key(|(_, lack)| time(lack).map(std::cmp::Reverse))?;
    let words = match lack {
        Lack::Until(until) => format!("until {until:.0}, when the status {name} has been successful for long enough"),
        Lack::Missing if skips_ci(&commit.message) && !name.starts_with("croft/") => {
            format!("for the status {name}, which it will never get, as its message skips CI")
        }
        Lack::Missing if is_denied_check_runs && !name.starts_with("croft/") => {
            format!("for the status {name}, which is not set, or is a check run: the token may not read those")
        }
        Lack::Missing => format!("for the status {name}, which is not set"),
        Lack::Is(State::Failure) => format!("for the status {name}, which has failed"),
        Lack::Is(State::Abandoned) => format!("for the status {name}, which was skipped or cancelled"),
        Lack::Is(State::Pending | State::Success) => format!("for the status {name}, which is pending"),
        Lack::Replaced => format!("for a later commit, as {name} had replaced it too soon"),
    };
    Some(Unmet { words, until: time(lack) })
}
