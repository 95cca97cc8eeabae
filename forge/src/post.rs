//! Setting a commit's status.

use croft_config::Provider;
use croft_syntax::text::one_line;
use reqwest::Method;
use serde_json::{Value, json};

use crate::pipelines::{Pipeline, Pipelines};
use crate::{ForgeError, Session, State};

/// GitHub's limit, and the lowest of the three.
const DESCRIPTION_CHARS: usize = 140;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewStatus {
    pub commit: String,
    pub name: String,
    pub state: State,
    /// It is cut to what the forges take.
    pub description: String,
    /// The commit's branch or tag, by its short name. Only GitLab wants it.
    pub reference: Option<String>,
}

pub async fn set_status(session: &Session, status: &NewStatus, pipelines: &Pipelines) -> Result<(), ForgeError> {
    let repository = &session.repository;
    if repository.provider != Provider::Gitlab {
        return send(session, status, &Pipeline::default()).await.map(drop);
    }
    let mut pipeline = pipelines.of(repository, status);
    let mut answer = send(session, status, &pipeline).await;
    // The pipeline was deleted or archived, or has no room for another job.
    if answer.as_ref().is_err_and(|error| error.is_one_of(&[404, 422])) && pipeline.id.is_some() {
        pipelines.forget(&status.commit);
        pipeline = pipelines.of(repository, status);
        answer = send(session, status, &pipeline).await;
    }
    if let Some(id) = answer?["pipeline_id"].as_u64() {
        pipelines.remember(repository, &status.commit, Pipeline { id: Some(id), ..pipeline });
    }
    Ok(())
}

async fn send(session: &Session, status: &NewStatus, pipeline: &Pipeline) -> Result<Value, ForgeError> {
    let (url, provider) = (session.repository.url(&["statuses", &status.commit]), session.repository.provider);
    let request = session.write(Method::POST, url, &body(provider, status, pipeline));
    match session.send(request, "set commit statuses").await {
        // GitLab's answer when the status already is what was asked for.
        Err(ForgeError::Refused { message, .. }) if message.starts_with("Cannot transition status") => Ok(Value::Null),
        answer => Ok(answer?.parse().unwrap_or_default()),
    }
}

fn body(provider: Provider, status: &NewStatus, pipeline: &Pipeline) -> Value {
    let pick = |github, gitlab, gitea| match provider {
        Provider::Github => github,
        Provider::Gitlab => gitlab,
        Provider::Gitea => gitea,
    };
    let state = match status.state {
        State::Pending => "pending",
        State::Success => "success",
        State::Failure => pick("failure", "failed", "failure"),
        State::Abandoned => pick("error", "canceled", "warning"),
    };
    // GitHub refuses characters of four bytes.
    let description = status.description.replace(|c: char| c.len_utf8() == 4, "\u{fffd}");
    let label = pick("context", "name", "context");
    let mut body =
        json!({ "state": state, label: status.name, "description": one_line(&description, DESCRIPTION_CHARS) });
    if let Some(reference) = &pipeline.reference {
        body["ref"] = json!(reference);
    }
    if let Some(id) = pipeline.id {
        body["pipeline_id"] = json!(id);
    }
    body
}
