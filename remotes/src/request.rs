//! One question to another server, whether a load asks it or a refresh asks it again.

use croft_manifests::Login;

use crate::failure::Result;
use crate::location::Location;
use crate::pin::{Pin, PinKind, Terms};

pub(crate) struct Request {
    pub kind: PinKind,
    pub url: Location,
    pub requested: String,
    pub terms: Terms,
    pub access: Access,
}

/// What an app's source takes from Secrets. It is never written anywhere.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub login: Option<Login>,
    pub cosign_keys: Vec<String>,
}

/// The logins and keys with which one load's apps got their pins. It exists in memory alone, so after a restart only
/// a load can bring it back.
#[derive(Clone, Default)]
pub struct AppAccess(Vec<(Pin, Access)>);

impl Request {
    pub fn new(kind: PinKind, url: Location, requested: &str) -> Self {
        Self { kind, url, requested: requested.to_owned(), terms: Terms::default(), access: Access::default() }
    }

    /// The one that `pin` answers.
    pub fn of(pin: &Pin, access: &Access) -> Result<Self> {
        let request = Self::new(pin.kind, Location::parse(&pin.url)?, &pin.requested);
        Ok(Self { terms: pin.terms.clone(), access: access.clone(), ..request })
    }

    pub fn with_access(self, login: Option<&Login>, cosign_keys: &[String]) -> Self {
        let terms = Terms { has_login: login.is_some(), is_signed: !cosign_keys.is_empty(), ..self.terms };
        Self { terms, access: Access { login: login.cloned(), cosign_keys: cosign_keys.to_vec() }, ..self }
    }

    pub fn pin(&self, version: &str, digest: &str) -> Pin {
        let (url, requested, terms) = (self.url.to_string(), self.requested.clone(), self.terms.clone());
        Pin { kind: self.kind, url, requested, terms, version: version.to_owned(), digest: digest.to_owned() }
    }
}

impl AppAccess {
    pub(crate) fn add(&mut self, pin: &Pin, access: &Access) {
        if pin.needs_app_access() {
            self.0.push((pin.clone(), access.clone()));
        }
    }

    /// Several apps may have asked for the same, each with its own.
    pub(crate) fn for_pin<'a>(&'a self, pin: &'a Pin) -> impl Iterator<Item = &'a Access> {
        self.0.iter().filter(|(known, _)| known.has_request_of(pin)).map(|(_, access)| access)
    }
}
