//! The requests that get an installation token.

use std::io::Read;

use croft_http::{TIMEOUT, Trust};
use jiff::Timestamp;
use reqwest::blocking::Client;
use reqwest::header::{ACCEPT, DATE};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use crate::app::{App, Installation};
use crate::{Error, jwt};

/// A reply may list the repositories that the token is for.
const MAX_REPLY_BYTES: u64 = 8 << 20;
const LIFETIME_SECONDS: i64 = 3600;
const CHECK_API: &str = "check githubAppBaseURL and ca.crt in the Secret, and the network";

pub(crate) struct Grant {
    pub token: String,
    /// In seconds, by this machine's clock.
    pub ends: i64,
}

struct Reply {
    status: StatusCode,
    body: Value,
    /// GitHub's own time.
    date: Option<Timestamp>,
    retry_after: Option<std::time::Duration>,
}

struct Api<'a> {
    app: &'a App,
    client: Client,
    jwt: String,
}

pub(crate) fn token(app: &App) -> Result<Grant, Error> {
    let now = Timestamp::now();
    let jwt = jwt::sign(app, now.as_second())?;
    let trust =
        Trust::system_and(&app.ca).map_err(|error| Error::new("ca.crt cannot be used", format!("it {error}")))?;
    let client = croft_http::blocking_client(&trust).build().map_err(|error| unreachable(app, &error))?;
    let api = Api { app, client, jwt };
    let id = api.installation()?.to_string();
    let reply = api.successful(api.send(Method::POST, &["app", "installations", &id, "access_tokens"])?)?;
    let is_token = |token: &&str| !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic());
    let token = reply.body["token"].as_str().filter(is_token).ok_or_else(|| api.malformed("a token"))?;
    let end = reply.body["expires_at"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let lifetime = end.map_or(LIFETIME_SECONDS, |end| end.as_second() - reply.date.unwrap_or(now).as_second());
    Ok(Grant { token: token.to_owned(), ends: now.as_second() + lifetime.min(LIFETIME_SECONDS) })
}

impl Api<'_> {
    fn installation(&self) -> Result<u64, Error> {
        let owner = match &self.app.installation {
            Installation::Id(id) => return Ok(*id),
            Installation::Owner(owner) => owner,
        };
        let mut reply = self.send(Method::GET, &["orgs", owner, "installation"])?;
        if reply.status == StatusCode::NOT_FOUND {
            reply = self.send(Method::GET, &["users", owner, "installation"])?;
        }
        self.successful(reply)?.body["id"].as_u64().ok_or_else(|| self.malformed("an installation"))
    }

    fn send(&self, method: Method, path: &[&str]) -> Result<Reply, Error> {
        let mut url = self.app.api.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let request = self.client.request(method, url).header(ACCEPT, "application/vnd.github+json");
        let sent = request.bearer_auth(&self.jwt).body("").timeout(TIMEOUT).send();
        let response = sent.map_err(|error| unreachable(self.app, &error))?;
        let (status, retry_after) = (response.status(), croft_http::retry_after(response.headers()));
        let date = response.headers().get(DATE).and_then(|date| date.to_str().ok());
        let date = date.and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
        let mut body = Vec::new();
        response.take(MAX_REPLY_BYTES).read_to_end(&mut body).map_err(|error| unreachable(self.app, &error))?;
        Ok(Reply { status, body: serde_json::from_slice(&body).unwrap_or_default(), date, retry_after })
    }

    fn successful(&self, reply: Reply) -> Result<Reply, Error> {
        let remedy = match reply.status.as_u16() {
            200..=299 => return Ok(reply),
            _ if reply.retry_after.is_some() => "it is left alone for as long as it asks",
            401 => "check that githubAppID and githubAppPrivateKey are of one App, and the clock",
            403 => "check that the App's installation is not suspended, and which addresses its owner admits",
            300..=399 | 404 => "check that the App is installed, githubAppInstallationID, and githubAppBaseURL",
            _ => "check GitHub's status",
        };
        let said = reply.body["message"].as_str().unwrap_or("no message").replace(&self.jwt, "***");
        let said: String = said.chars().filter(|c| !c.is_control()).take(200).collect();
        let message =
            format!("{} gave the GitHub App no token: HTTP {}, {said}", host(self.app), reply.status.as_u16());
        Err(Error { retry_after: reply.retry_after, ..Error::new(message, remedy) })
    }

    fn malformed(&self, wanted: &str) -> Error {
        Error::new(format!("{} answered the GitHub App without {wanted}", host(self.app)), CHECK_API)
    }
}

fn host(app: &App) -> &str {
    app.api.host_str().unwrap_or_default()
}

fn unreachable(app: &App, error: &(dyn std::error::Error + 'static)) -> Error {
    Error::new(format!("the GitHub App cannot reach {}: {}", host(app), croft_http::cause(error)), CHECK_API)
}
