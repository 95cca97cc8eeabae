//! The logins that the settings give a route. The remote `*` has none.

use std::collections::{BTreeMap, HashMap};

use croft_git::Credentials;
use croft_github::{Login, Tokens};

use crate::allow::Route;
use crate::failure::{Result, unavailable};
use crate::policy::Secrets;

pub(crate) type Secret = BTreeMap<String, Vec<u8>>;

/// Reads each Secret once.
pub(crate) struct Logins {
    secrets: Secrets,
    read: HashMap<String, Result<Secret, String>>,
    tokens: Tokens,
    /// By Secret and host, so that an API that is down is asked once.
    app_logins: HashMap<(String, String), Result<Option<Login>>>,
}

impl Logins {
    pub fn new(secrets: Secrets, tokens: Tokens) -> Self {
        Self { secrets, read: HashMap::new(), tokens, app_logins: HashMap::new() }
    }

    /// Empty if the route has none.
    pub fn secret(&mut self, route: &Route) -> Result<Secret> {
        let Some(name) = secret_name(route) else { return Ok(Secret::new()) };
        self.read.entry(name.to_owned()).or_insert_with(|| (self.secrets)(name)).clone().map_err(|cause| {
            unavailable(
                format!("the Secret {name} cannot be read: {cause}"),
                "create it, or correct secretName in remotes",
            )
        })
    }

    /// For git and for plain HTTP.
    pub fn credentials(&mut self, route: &Route) -> Result<Credentials> {
        let mut secret = self.secret(route)?;
        let ask = || {
            self.tokens.login(&secret, &route.target.shown()).map_err(|error| {
                let name = secret_name(route).unwrap_or_default();
                unavailable(
                    format!("the GitHub App in the Secret {name} got no token: {}", error.message),
                    error.remedy,
                )
            })
        };
        if let Some(Login { username, token }) = self.app_logins.entry(app_key(route)).or_insert_with(ask).clone()? {
            secret.extend([("username".into(), username.into()), ("password".into(), token.into())]);
        }
        Ok(Credentials::from_secret(&secret, "identity"))
    }

    pub fn ca(&mut self, route: &Route) -> Result<Option<Vec<u8>>> {
        Ok(Credentials::from_secret(&self.secret(route)?, "identity").ca().map(<[u8]>::to_vec))
    }

    /// The server has refused the route's login, or shows it nothing. The next load gets its App a new token.
    pub fn doubt(&self, route: &Route) {
        if let Some(Ok(Some(login))) = self.app_logins.get(&app_key(route)) {
            self.tokens.forget(&login.token);
        }
    }
}

fn app_key(route: &Route) -> (String, String) {
    let server = format!("{:?} {} {}", route.target.scheme, route.target.host, route.target.port);
    (secret_name(route).unwrap_or_default().to_owned(), server)
}

fn secret_name(route: &Route) -> Option<&str> {
    route.entry()?.secret_name.as_deref()
}

/// A remedy: `what` belongs in the route's Secret.
pub(crate) fn put_in_secret(route: &Route, what: &str) -> String {
    match (secret_name(route), route.entry()) {
        (Some(name), _) => format!("put {what} in the Secret {name}"),
        (None, Some(_)) => format!("put {what} in a Secret, and name that as secretName of its entry in remotes"),
        (None, None) => format!("give it an entry of its own in remotes, with a secretName that holds {what}"),
    }
}
