//! Keeping one comment on a pull request up to date.

use croft_config::Provider;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::{ForgeError, Pages, Session};

const RIGHT: &str = "comment on pull requests";

/// Whose comments are croft's own. Anyone can write one that begins as croft's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    User(u64),
    /// A GitHub App, which cannot ask who it is.
    Bot,
    /// The token may not ask who it is.
    Unknown,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    #[serde(alias = "author")]
    user: Option<User>,
}

impl Author {
    pub async fn of(session: &Session) -> Result<Self, ForgeError> {
        match session.send(session.get(session.repository.own_user()), "read its own user").await {
            Err(error) if error.is_one_of(&[403]) && session.repository.provider == Provider::Github => Ok(Self::Bot),
            Err(error) if error.is_one_of(&[403]) => Ok(Self::Unknown),
            answer => Ok(Self::User(answer?.parse::<User>()?.id)),
        }
    }

    fn has_written(self, comment: &Comment) -> bool {
        comment.user.as_ref().is_some_and(|user| match self {
            Self::User(id) => user.id == id,
            Self::Bot => user.kind.as_deref() == Some("Bot"),
            Self::Unknown => true,
        })
    }
}

/// Gives the comment of `author` that has `name` this text. If there is none, it is made only if `is_needed`.
///
/// Says whether anything was written. `name` must hold no `--` followed by `>`.
pub async fn write_comment(
    session: &Session,
    (pull, author): (u64, Author),
    name: &str,
    text: &str,
    is_needed: bool,
) -> Result<bool, ForgeError> {
    let (repository, pull, marker) = (&session.repository, pull.to_string(), format!("<!-- {name} -->"));
    let body = format!("{marker}\n\n{}", text.trim());
    let is_gitlab = repository.provider == Provider::Gitlab;
    let all = if is_gitlab { ["merge_requests", &pull, "notes"] } else { ["issues", &pull, "comments"] };
    let own = |page: Vec<Comment>| {
        let marked = page.into_iter().filter(|comment| author.has_written(comment));
        let marked = marked.filter_map(|comment| Some((comment.id, comment.body?)));
        marked.filter(|(_, old)| old.starts_with(&marker)).map(|(id, old)| (id, old.trim() == body)).collect()
    };
    // The oldest first, as the others list them, so that a flood of comments does not push croft's out of sight.
    let list = repository.query(&all, if is_gitlab { &[("sort", "asc")] } else { &[] });
    let found = Pages::default().read(session, list, RIGHT, own).await?;
    let request = match found.items.into_iter().min() {
        Some((_, true)) => return Ok(false),
        Some((id, false)) if is_gitlab => (Method::PUT, repository.url(&[&all[..], &[&id.to_string()]].concat())),
        Some((id, false)) => (Method::PATCH, repository.url(&["issues", "comments", &id.to_string()])),
        None if !is_needed => return Ok(false),
        None if !found.is_whole => return Err(ForgeError::BadAnswer("lists more than 1,000 comments")),
        None => (Method::POST, repository.url(&all)),
    };
    session.send(session.write(request.0, request.1, &json!({ "body": body })), RIGHT).await.map(|_| true)
}
