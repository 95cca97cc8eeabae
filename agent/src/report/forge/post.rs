//! One request that sets a commit's status.

use std::time::Duration;

use croft_config::Provider;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, Response, StatusCode, redirect};
use serde_json::{Value, json};

use super::repository::Repository;
use super::{CommitState, ForgeError, StatusUpdate};
use crate::api::token::AuthToken;
use crate::model::text::{one_line, short_id};

const DEADLINE: Duration = Duration::from_secs(15);
/// GitHub's limit, and the lowest of the three.
const DESCRIPTION_CHARS: usize = 140;

pub(super) async fn post(repository: &Repository, report: &StatusUpdate, token: &AuthToken) -> Result<(), ForgeError> {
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
        .body(body(repository.provider, report).to_string())
        .send()
        .await
        .map_err(unreachable)?;
    judge(response, token).await
}

/// Made for each request: they are rare, and the system's CA roots would otherwise stay in memory.
async fn client(token: &AuthToken) -> Result<Client, ForgeError> {
    let roots = Certificate::from_pem_bundle(token.ca()).map_err(unreachable)?;
    let builder = Client::builder()
        .user_agent(concat!("croft/", env!("CARGO_PKG_VERSION")))
        .timeout(DEADLINE)
        // A redirect would take the token elsewhere, or turn the POST into a GET that succeeds.
        .redirect(redirect::Policy::none())
        .tls_certs_merge(roots);
    let built = tokio::task::spawn_blocking(|| builder.build()).await;
    built.map_err(|error| ForgeError::Unreachable(error.to_string()))?.map_err(unreachable)
}

fn body(provider: Provider, report: &StatusUpdate) -> Value {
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
    json!({ "state": state, label: report.context, "description": one_line(&description, DESCRIPTION_CHARS) })
}

async fn judge(mut response: Response, token: &AuthToken) -> Result<(), ForgeError> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let mut answer = Vec::new();
    while answer.len() < 4096
        && let Ok(Some(chunk)) = response.chunk().await
    {
        answer.extend_from_slice(&chunk);
    }
    let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
    let message = answer["message"].as_str().or(answer["error"].as_str()).unwrap_or("no message");
    // GitLab's answer when the status already is what was asked for.
    if status == StatusCode::BAD_REQUEST && message.starts_with("Cannot transition status") {
        return Ok(());
    }
    let message = one_line(&message.replace(token.expose(), "***"), 200);
    Err(ForgeError::Refused { status, message, retry_after: retry_after.map(Duration::from_secs) })
}

fn unreachable(error: reqwest::Error) -> ForgeError {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let host = error.url().and_then(|url| url.host_str()).map(|host| format!("{host}: ")).unwrap_or_default();
    ForgeError::Unreachable(format!("{host}{}", causes.last().map(ToString::to_string).unwrap_or_default()))
}
