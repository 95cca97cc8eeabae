//! The logins that a round may use. Each Secret is read when a registry first asks, and at most once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use croft_registry::{DockerConfig, Helper, Login, LoginSource, Repository};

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
    errors: RefCell<Vec<String>>,
}

impl Search<'_> {
    /// What could not be read.
    pub fn errors(&self) -> Vec<String> {
        self.errors.borrow().clone()
    }

    fn note<T>(&self, result: Result<T, String>) -> Option<T> {
        result.map_err(|error| add(&mut self.errors.borrow_mut(), error)).ok()
    }
}

impl LoginSource for Search<'_> {
    fn logins(&self) -> Vec<Login> {
        let ask = |helper: &Helper| helper.login(&self.repository.host, self.keyring.started);
        let mut logins = Vec::from_iter(self.helper.as_ref().and_then(|it| self.note(ask(it).map_err(Into::into))));
        for file in self.keyring.files(self.users).into_iter().filter_map(|file| self.note(file)) {
            file.matching(self.repository).for_each(|login| add(&mut logins, login.clone()));
        }
        logins
    }

    fn renewed(&self) -> Vec<Login> {
        let ask = |helper: &Helper| helper.renew(&self.repository.host, self.keyring.started);
        Vec::from_iter(self.helper.as_ref().and_then(|it| self.note(ask(it).map_err(Into::into))))
    }
}

impl<'a> Keyring<'a> {
    pub fn new(cluster: &'a dyn Cluster, file: Option<&'a Path>) -> Self {
        Self { cluster, file, accounts: Mutex::default(), secrets: Mutex::default(), started: Instant::now() }
    }

    /// `users` are the namespaces and containers that share the repository, and so its one tag listing.
    pub fn search<'s>(&'s self, repository: &'s Repository, users: &'s [(&'s str, &'s Slot)]) -> Search<'s> {
        let helper = self.cluster.credential_helper(repository);
        Search { keyring: self, repository, users, helper, errors: RefCell::default() }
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
