//! Installation tokens, kept until shortly before they end.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use reqwest::Url;

use crate::api::{self, Grant};
use crate::app::{self, App, has_app};
use crate::{Error, SecretData};

/// Enough for a scan of images and the push that follows it.
const MARGIN_SECONDS: i64 = 600;
/// Keys that were rotated away make room.
const MAX_APPS: usize = 32;

/// What git sends as basic authentication.
#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub username: String,
    pub token: String,
}

/// The tokens of each App. Clones share them. Getting one blocks.
#[derive(Clone, Default)]
pub struct Tokens(Arc<Mutex<Vec<Arc<Entry>>>>);

struct Entry {
    app: App,
    /// Held during a request, so that those who need the same token wait for one answer.
    turn: Mutex<()>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    grant: Option<Grant>,
    /// Until when GitHub asked to be left alone, and what it said.
    pause: Option<(i64, Error)>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tokens {
    /// The login for a repository or a file. `None` if the URL is not HTTP or HTTPS, or if the Secret has no App, or has
    /// a `password` or `bearerToken`, which come first.
    pub fn login(&self, secret: &SecretData, url: &str) -> Result<Option<Login>, Error> {
        let has_other = ["password", "bearerToken"].iter().any(|key| app::is_set(secret, key));
        let Some(url) = Url::parse(url).ok().filter(|url| app::is_web(url) && has_app(secret) && !has_other) else {
            return Ok(None);
        };
        let token = self.of(App::read(secret, || app::api_of(&url))?)?;
        Ok(Some(Login { username: "x-access-token".to_owned(), token }))
    }

    /// A token for the API at `api`, from there unless the Secret names another address.
    pub fn for_api(&self, secret: &SecretData, api: &Url) -> Result<String, Error> {
        self.of(App::read(secret, || Ok(api.clone()))?)
    }

    /// Whether one of the tokens that are kept passes the test.
    pub fn any(&self, test: impl Fn(&str) -> bool) -> bool {
        lock(&self.0).iter().any(|entry| lock(&entry.known).grant.as_ref().is_some_and(|grant| test(&grant.token)))
    }

    /// After a server has refused it. A new token also has the rights that the App was given since.
    pub fn forget(&self, token: &str) {
        for entry in lock(&self.0).iter() {
            lock(&entry.known).grant.take_if(|grant| grant.token == token);
        }
    }

    /// The same, for a caller that no longer has the token.
    pub fn forget_all(&self) {
        for entry in lock(&self.0).iter() {
            lock(&entry.known).grant = None;
        }
    }

    fn of(&self, app: App) -> Result<String, Error> {
        let entry = self.entry(app);
        let (_turn, now) = (lock(&entry.turn), || Timestamp::now().as_second());
        let lasting = |seconds| {
            let known = lock(&entry.known);
            known.grant.as_ref().filter(|grant| now() + seconds < grant.ends).map(|grant| grant.token.clone())
        };
        if let Some(token) = lasting(MARGIN_SECONDS) {
            return Ok(token);
        }
        let pause = lock(&entry.known).pause.clone().filter(|(until, _)| now() < *until);
        let renewed = pause.map_or_else(|| entry.renew(), |(_, error)| Err(error));
        // While GitHub's API is down, git may well be up.
        renewed.or_else(|error| lasting(0).ok_or(error))
    }

    fn entry(&self, app: App) -> Arc<Entry> {
        let mut entries = lock(&self.0);
        let entry = match entries.iter().position(|entry| entry.app == app) {
            Some(at) => entries.remove(at),
            None => Arc::new(Entry { app, turn: Mutex::default(), known: Mutex::default() }),
        };
        entries.insert(0, Arc::clone(&entry));
        entries.truncate(MAX_APPS);
        entry
    }
}

impl Entry {
    fn renew(&self) -> Result<String, Error> {
        let grant = api::token(&self.app).inspect_err(|error| {
            let until =
                |wait: std::time::Duration| Timestamp::now().as_second().saturating_add_unsigned(wait.as_secs());
            lock(&self.known).pause = error.retry_after.map(|wait| (until(wait), error.clone()));
        })?;
        Ok(lock(&self.known).grant.insert(grant).token.clone())
    }
}
