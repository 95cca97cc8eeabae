//! The logins that a [`Client`](crate::Client) may offer.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use crate::error::{Error, ErrorKind};
use crate::user_config::{self, UserConfig};
use crate::{DockerConfig, Helper, Helpers, Login, LoginSource, Repository};

/// Tried in the order in which they were added, and only when the registry asks. The default is anonymous.
#[derive(Clone, Default)]
pub struct Credentials(Vec<Source>);

#[derive(Clone)]
enum Source {
    Fixed(Login),
    Config(DockerConfig),
    Helper(Helper),
    File(PathBuf, Helpers),
}

impl Credentials {
    /// From a Secret's data: `username` and `password`, `bearerToken`, `.dockerconfigjson` or `.dockercfg`.
    pub fn with_secret(mut self, data: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let bad = |message: String, remedy| Error::new(ErrorKind::Denied, message, remedy);
        // Spaces may be part of a password; a final line break comes from `echo` or an editor.
        let word = |key: &str| {
            let Some(value) = data.get(key) else { return Ok(None) };
            let text = croft_syntax::yaml::decode(value)
                .map_err(|_| bad(format!("`{key}` in the Secret is not text"), "save it as UTF-8"))?;
            Ok::<_, Error>(Some(text.trim_end_matches(['\r', '\n']).to_owned()).filter(|text| !text.is_empty()))
        };
        match (word("username")?, word("password")?) {
            (Some(user), Some(password)) => {
                self.0.extend(Login::password(format!("{user}:{password}").as_bytes()).map(Source::Fixed));
            }
            (None, None) => {}
            _ => return Err(bad("the Secret has only one of `username` and `password`".into(), "add the other")),
        }
        if let Some(token) = word("bearerToken")? {
            let unfit = || bad("`bearerToken` in the Secret holds a control character".into(), "store the token alone");
            self.0.push(Source::Fixed(Login::access_token(token.trim()).ok_or_else(unfit)?));
        }
        for (key, file) in [".dockerconfigjson", ".dockercfg"].iter().filter_map(|key| data.get_key_value(*key)) {
            let remedy = "make it with `kubectl create secret docker-registry`";
            let malformed = || bad(format!("`{key}` in the Secret is not a Docker config"), remedy);
            self.0.push(Source::Config(DockerConfig::parse(file).ok_or_else(malformed)?));
        }
        Ok(self)
    }

    /// From `docker-credential-NAME`. The name must come from croft's settings.
    #[must_use]
    pub fn with_helper(mut self, helpers: &Helpers, name: &str) -> Self {
        self.0.push(Source::Helper(helpers.named(name)));
        self
    }

    /// From what `helm registry login` and `docker login` have stored for the user who runs croft.
    #[must_use]
    pub fn with_users_own(self, helpers: &Helpers) -> Self {
        let files = user_config::files(|name| std::env::var_os(name));
        files.into_iter().fold(self, |credentials, file| credentials.with_config_file(helpers, file))
    }

    /// From a Docker config file, which may be missing. It must be the user's own, as the helpers in it are run.
    #[must_use]
    pub fn with_config_file(mut self, helpers: &Helpers, file: PathBuf) -> Self {
        self.0.push(Source::File(file, helpers.clone()));
        self
    }
}

/// The logins for one repository, and the first failure to get one.
pub(crate) struct Search<'a> {
    credentials: &'a Credentials,
    repository: &'a Repository,
    started: Instant,
    failure: RefCell<Option<Error>>,
}

type Ask = fn(&Helper, &str, Instant) -> Result<Login, Error>;

impl<'a> Search<'a> {
    pub fn new(credentials: &'a Credentials, repository: &'a Repository, started: Instant) -> Self {
        Self { credentials, repository, started, failure: RefCell::default() }
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.borrow().clone()
    }

    fn all(&self, ask: Ask) -> Vec<Login> {
        let (mut logins, repository) = (Vec::new(), self.repository);
        let helped = |helper: &Helper| ask(helper, &repository.host, self.started);
        for source in &self.credentials.0 {
            match source {
                Source::Fixed(login) => logins.push(login.clone()),
                Source::Config(config) => logins.extend(config.matching(repository).cloned()),
                Source::Helper(helper) => logins.extend(self.note(helped(helper))),
                Source::File(path, helpers) => {
                    let Some(config) = self.note(UserConfig::read(path)) else { continue };
                    // A desktop's store has logins for only some hosts.
                    let found = config.helper_for(repository).map(|name| helped(&helpers.named(name)));
                    let found = found.filter(|found| !found.as_ref().is_err_and(|it| it.kind == ErrorKind::Missing));
                    logins.extend(found.and_then(|found| self.note(found)));
                    logins.extend(config.logins.matching(repository).cloned());
                }
            }
        }
        logins
    }

    fn note<T>(&self, result: Result<T, Error>) -> Option<T> {
        let keep = |error| {
            self.failure.borrow_mut().get_or_insert(Error { kind: ErrorKind::Denied, ..error });
        };
        result.map_err(keep).ok()
    }
}

impl LoginSource for Search<'_> {
    fn logins(&self) -> Vec<Login> {
        self.all(Helper::login)
    }

    fn renewed(&self) -> Vec<Login> {
        self.all(Helper::renew)
    }
}
