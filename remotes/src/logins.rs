//! The logins that the settings give a route. The remote `*` has none.

use std::collections::{BTreeMap, HashMap};

use croft_git::Credentials;

use crate::allow::Route;
use crate::failure::{Result, unavailable};
use crate::policy::Secrets;

pub(crate) type Secret = BTreeMap<String, Vec<u8>>;

/// Reads each Secret once.
pub(crate) struct Logins {
    secrets: Secrets,
    read: HashMap<String, Result<Secret, String>>,
}

impl Logins {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, read: HashMap::new() }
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
        Ok(Credentials::from_secret(&self.secret(route)?, "identity"))
    }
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
