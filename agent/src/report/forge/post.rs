//! One request that sets a commit's status.

use croft_config::Provider;
use croft_http::Trust;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use serde_json::{Value, json};

use super::pipelines::{Pipeline, Pipelines};
use super::repository::Repository;
use super::{CommitState, ForgeError, StatusUpdate};
use crate::api::token::AuthToken;
use crate::model::text::{one_line, short_id};

/// GitHub's limit, and the lowest of the three.
const DESCRIPTION_CHARS: usize = 140;
/// More than any reply's message or GitLab's description of a status.
const ANSWER_BYTES: usize = 64 << 10;

pub(super) async fn post(
    repository: &Repository,
    report: &StatusUpdate,
    token: &AuthToken,
    pipelines: &Pipelines,
) -> Result<(), ForgeError> {
    if repository.provider != Provider::Gitlab {
        return send(repository, report, token, &Pipeline::default()).await.map(drop);
    }
    let mut pipeline = pipelines.of(repository, report);
    let mut answer = send(repository, report, token, &pipeline).await;
    // The pipeline was deleted or archived, or has no room for another job.
    let is_gone = matches!(&answer, Err(ForgeError::Refused { status, .. }) if matches!(status.as_u16(), 404 | 422));
    if is_gone && pipeline.id.is_some() {
        pipelines.forget(&report.commit);
        pipeline = pipelines.of(repository, report);
        answer = send(repository, report, token, &pipeline).await;
    }
    if let Some(id) = answer?["pipeline_id"].as_u64() {
        pipelines.remember(repository, &report.commit, Pipeline { id: Some(id), ..pipeline });
    }
    Ok(())
}

async fn send(
    repository: &Repository,
    report: &StatusUpdate,
    token: &AuthToken,
    pipeline: &Pipeline,
) -> Result<Value, ForgeError> {
    let (header, credential) = match repository.provider {
        Provider::Github => (AUTHORIZATION, format!("Bearer {}", token.expose())),
        Provider::Gitea => (AUTHORIZATION, format!("token {}", token.expose())),
        Provider::Gitlab => (HeaderName::from_static("private-token"), token.expose().to_owned()),
    };
    let mut credential = HeaderValue::try_from(credential).map_err(|_| ForgeError::BadToken)?;
    credential.set_sensitive(true);
    let response = client(token)
        .await?
        .post(repository.statuses_of(&report.commit))
        .header(header, credential)
        .header(CONTENT_TYPE, "application/json")
        .body(body(repository.provider, report, pipeline).to_string())
        .send()
        .await
        .map_err(unreachable)?;
    judge(response, token).await
}

/// Made for each request: they are rare, and the system's CA roots would otherwise stay in memory.
async fn client(token: &AuthToken) -> Result<Client, ForgeError> {
    let trust = Trust::system_and(token.ca()).map_err(ForgeError::BadCa)?;
    let built = tokio::task::spawn_blocking(move || {
        trust.preload();
        croft_http::client(&trust).build()
    });
    built.await.map_err(|error| ForgeError::Unreachable(error.to_string()))?.map_err(unreachable)
}

fn body(provider: Provider, report: &StatusUpdate, pipeline: &Pipeline) -> Value {
    let pick = |github, gitlab, gitea| match provider {
        Provider::Github => github,
        Provider::Gitlab => gitlab,
        Provider::Gitea => gitea,
    };
    let (state, description) = match &report.state {
        CommitState::Pending => ("pending", "Syncing".to_owned()),
        CommitState::Waiting(cause) => ("pending", cause.clone()),
        CommitState::Success => ("success", "Synced".to_owned()),
        CommitState::Failure(cause) => (pick("failure", "failed", "failure"), cause.clone()),
        CommitState::Replaced(by) => {
            (pick("error", "canceled", "warning"), format!("Replaced by {} before it was healthy", short_id(by)))
        }
    };
    // GitHub refuses characters of four bytes.
    let description = description.replace(|c: char| c.len_utf8() == 4, "\u{fffd}");
    let label = pick("context", "name", "context");
    let mut body =
        json!({ "state": state, label: report.context, "description": one_line(&description, DESCRIPTION_CHARS) });
    if let Some(reference) = &pipeline.reference {
        body["ref"] = json!(reference);
    }
    if let Some(id) = pipeline.id {
        body["pipeline_id"] = json!(id);
    }
    body
}

/// The JSON of a reply that says the status is set.
async fn judge(mut response: Response, token: &AuthToken) -> Result<Value, ForgeError> {
    let (status, retry_after) = (response.status(), croft_http::retry_after(response.headers()));
    let mut answer = Vec::new();
    while answer.len() < ANSWER_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        answer.extend_from_slice(&chunk);
    }
    let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
    let message = match &answer["message"] {
        // GitLab's complaints about single fields.
        fields @ (Value::Object(_) | Value::Array(_)) => fields.to_string(),
        message => message.as_str().or(answer["error"].as_str()).unwrap_or("no message").to_owned(),
    };
    // GitLab's answer when the status already is what was asked for.
    let is_repeat = status == StatusCode::BAD_REQUEST && message.starts_with("Cannot transition status");
    if status.is_success() || is_repeat {
        return Ok(answer);
    }
    let message = one_line(&message.replace(token.expose(), "***"), 200);
    Err(ForgeError::Refused { status, message, retry_after })
}

fn unreachable(error: reqwest::Error) -> ForgeError {
    let host = error.url().and_then(|url| url.host_str()).map(|host| format!("{host}: ")).unwrap_or_default();
    match croft_http::certificate_fault(&error) {
        Some(fault) => ForgeError::Untrusted(format!("{host}{fault}")),
        None => ForgeError::Unreachable(format!("{host}{}", croft_http::cause(&error))),
    }
}
