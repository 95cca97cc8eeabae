//! The logins that a round may use. Each Secret is read when a registry first asks, and at most once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use croft_registry::{DockerConfig, Error, Helper, Login, LoginSource, RegistryError, Repository};

use crate::settings::Cluster;
use crate::targets::Slot;

type Answers<T> = Mutex<BTreeMap<(String, String), Result<T, String>>>;

pub(crate) struct Keyring<'a> {
    cluster: &'a dyn Cluster,
    file: Option<&'a Path>,
    accounts: Answers<Vec<String>>,
    secrets: Answers<DockerConfig>,
    started: Instant,
}

/// The logins for one repository. Nothing is read or run until its registry asks.
pub(crate) struct Search<'a> {
    keyring: &'a Keyring<'a>,
    repository: &'a Repository,
    users: &'a [(&'a str, &'a Slot)],
    helper: Option<Helper>,
    helper_failure: RefCell<Option<String>>,
    errors: RefCell<Vec<String>>,
}

impl Search<'_> {
    /// What could not be read.
    pub fn errors(&self) -> Vec<String> {
        self.errors.borrow().clone()
    }

    /// A helper that gave no login says more than the refusal that followed.
    pub fn explain(&self, error: RegistryError) -> RegistryError {
        let is_refusal = matches!(error, RegistryError::NoLogin | RegistryError::Refused | RegistryError::Forbidden);
        self.helper_failure.borrow().clone().filter(|_| is_refusal).map_or(error, RegistryError::Helper)
    }

    fn helped(&self, ask: fn(&Helper, &str, Instant) -> Result<Login, Error>) -> Vec<Login> {
        let answer = self.helper.as_ref().map(|helper| ask(helper, &self.repository.host, self.keyring.started));
        self.helper_failure.replace(answer.as_ref().and_then(|it| it.as_ref().err()).map(Error::to_string));
        answer.into_iter().flatten().collect()
    }
}

impl LoginSource for Search<'_> {
    fn logins(&self) -> Vec<Login> {
        let mut logins = self.helped(Helper::login);
        for file in self.keyring.files(self.users) {
            match file {
                Ok(file) => file.matching(self.repository).for_each(|login| add(&mut logins, login.clone())),
                Err(error) => add(&mut self.errors.borrow_mut(), error),
            }
        }
        logins
    }

    fn renewed(&self) -> Vec<Login> {
        self.helped(Helper::renew)
    }
}

impl<'a> Keyring<'a> {
    pub fn new(cluster: &'a dyn Cluster, file: Option<&'a Path>) -> Self {
        Self { cluster, file, accounts: Mutex::default(), secrets: Mutex::default(), started: Instant::now() }
    }

    /// `users` are the namespaces and containers that share the repository, and so its one tag listing.
    pub fn search<'s>(&'s self, repository: &'s Repository, users: &'s [(&'s str, &'s Slot)]) -> Search<'s> {
        let helper = self.cluster.credential_helper(repository);
        Search {
            keyring: self,
            repository,
            users,
            helper,
            helper_failure: RefCell::default(),
            errors: RefCell::default(),
        }
    }

    fn files(&self, users: &[(&str, &Slot)]) -> Vec<Result<DockerConfig, String>> {
        let mut files = Vec::new();
        for (namespace, slot) in users {
            let account = &slot.account;
            let inherited =
                once(&self.accounts, namespace, account, || self.cluster.pull_secrets_of(namespace, account));
            let names = slot.pull_secrets.iter().chain(inherited.iter().flatten());
            files.extend(names.map(|name| self.secret(namespace, name)));
            files.extend(inherited.err().map(Err));
        }
        files.extend(self.file.map(|path| {
            let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            DockerConfig::parse(&bytes).ok_or_else(|| format!("{} is not a Docker config file", path.display()))
        }));
        files
    }

    fn secret(&self, namespace: &str, name: &str) -> Result<DockerConfig, String> {
        once(&self.secrets, namespace, name, || {
            DockerConfig::parse(&self.cluster.docker_config(namespace, name)?).ok_or_else(|| {
                format!(
                    "the Secret {namespace}/{name} is malformed; make it with `kubectl create secret docker-registry`"
                )
            })
        })
    }
}

fn once<T: Clone>(
    answers: &Answers<T>,
    namespace: &str,
    name: &str,
    read: impl FnOnce() -> Result<T, String>,
) -> Result<T, String> {
    let mut answers = answers.lock().unwrap_or_else(PoisonError::into_inner);
    answers.entry((namespace.to_owned(), name.to_owned())).or_insert_with(read).clone()
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
