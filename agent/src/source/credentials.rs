//! What reading a commit needs from Secrets: git's credentials, the allowed signers and the SOPS keys.

use std::sync::Arc;

use croft_config::GitRef;
use croft_git::{Credentials, GitError, Reference, Remote};
use croft_manifests::Options;

use super::{Keys, Source, identity};
use crate::api::{self, SecretData, github_app};
use crate::model::problem::{Problem, Reason};
use crate::model::setup::{Setup, is_in_pod};

/// The logins that are got from elsewhere and kept while they last. Clones share them.
#[derive(Clone, Default)]
pub struct Logins {
    apps: croft_github::Tokens,
    pub helpers: croft_registry::Helpers,
}

impl Logins {
    /// Whether the remote's login is a GitHub App's.
    pub(super) fn has_made(&self, remote: &Remote) -> bool {
        self.apps.any(|token| remote.credentials.has_password(token))
    }

    /// After a refusal, a GitHub App gets a new token. GitHub calls a repository missing if the token may not see it.
    pub(super) fn note(&self, error: &GitError) {
        if matches!(error, GitError::Denied(_) | GitError::NoRepository(_)) {
            self.apps.forget_all();
        }
    }
}

impl Source {
    pub async fn remote(&self, setup: &Setup) -> Result<Remote, Problem> {
        let (remote, no_token) = self.remote_as_it_is(setup).await?;
        no_token.map_or(Ok(remote), Err)
    }

    /// If a GitHub App gets no token, this is the remote without a login, and the reason.
    pub(super) async fn remote_as_it_is(&self, setup: &Setup) -> Result<(Remote, Option<Problem>), Problem> {
        let git = &setup.settings.git;
        let url = git.url.as_ref().ok_or_else(|| Problem::new(Reason::BadSettings, "git.url is not set"))?.expose();
        let is_ssh = croft_git::is_ssh(url);
        let name = identity::secret_name(&setup.settings);
        let is_required = git.secret_name.is_some() && !git.secret_optional;
        let data = match self.secrets.get(&name) {
            read if is_required || (is_ssh && is_in_pod()) => {
                read.await.map_err(|error| unreadable("git.secretName", &name, &error))?
            }
            read if is_ssh || git.secret_name.is_some() => read.await.unwrap_or_default(),
            _ => None,
        };
        let credentials = |data: &SecretData| Credentials::from_secret(data, &git.secret_data_key);
        let has_key = data.as_ref().is_some_and(|data| credentials(data).has_identity());
        // Outside a pod, with no Secret in sight, the user's own keys serve.
        let mut data = match data {
            _ if is_ssh && !has_key && (is_in_pod() || is_required || data.is_some()) => {
                Some(identity::ensure(&self.cluster, &setup.settings).await?)
            }
            None if is_required => return Err(self.missing("git.secretName", &name)),
            data => data,
        };
        let no_token = match &mut data {
            Some(data) => github_app::add_login(&self.logins.apps, data, url).await.err(),
            None => None,
        };
        let no_token = no_token.map(|cause| {
            let namespace = &self.cluster.instance.namespace;
            Problem::new(Reason::FetchFailed, format!("cannot use the Secret {namespace}/{name}: {cause}"))
        });
        let mut credentials = data.as_ref().map(credentials).unwrap_or_default();
        if let Some(known_hosts) = &git.known_hosts {
            credentials = credentials.with_known_hosts(known_hosts);
        }
        if setup.is_flux_v1() {
            credentials = credentials.with_ssh_rsa();
        }
        let reference = match git.reference.clone() {
            GitRef::DefaultBranch => Reference::DefaultBranch,
            GitRef::Branch(name) => Reference::Branch(name),
            GitRef::Tag(name) => Reference::Tag(name),
            GitRef::Commit(id) => Reference::Commit(id),
        };
        Ok((Remote { url: url.to_owned(), reference, timeout: git.timeout, credentials }, no_token))
    }

    pub async fn signers(&self, setup: &Setup) -> Result<Option<SecretData>, Problem> {
        self.secret("git.verifySecretName", setup.settings.git.verify_secret_name.as_deref()).await
    }

    /// All that the loader needs, with the SOPS keys and a way to ask the cluster what it serves.
    pub async fn load_options(&self, setup: &Setup) -> Result<Options, Problem> {
        let name = setup.settings.sops.secret_name.as_deref().filter(|_| self.keys != Keys::Never);
        let secret = match self.secret("sops.secretName", name).await {
            Err(_) if self.keys == Keys::IfAny => None,
            read => read?,
        };
        let of_secret =
            secret.map(|data| data.values().map(|keys| String::from_utf8_lossy(keys)).collect::<Vec<_>>().join("\n"));
        let (api, runtime) = (self.cluster.api.clone(), tokio::runtime::Handle::current());
        let options = Options {
            age_keys: of_secret.or_else(own_age_keys).filter(|_| self.keys != Keys::Never),
            cluster: Some(Arc::new(move || runtime.block_on(api::capabilities(&api)))),
            ..setup.load_options()
        };
        Ok(if options.age_keys.is_none() && self.keys != Keys::Needed { options.with_stand_ins() } else { options })
    }

    async fn secret(&self, setting: &str, name: Option<&str>) -> Result<Option<SecretData>, Problem> {
        let Some(name) = name else { return Ok(None) };
        self.required_secret(setting, name).await.map(Some)
    }

    pub(super) async fn required_secret(&self, setting: &str, name: &str) -> Result<SecretData, Problem> {
        let found = self.secrets.get(name).await.map_err(|error| unreadable(setting, name, &error))?;
        found.ok_or_else(|| self.missing(setting, name))
    }

    fn missing(&self, setting: &str, name: &str) -> Problem {
        let namespace = &self.cluster.instance.namespace;
        let message =
            format!("the Secret {name}, which {setting} names, does not exist. Create it in the namespace {namespace}");
        Problem::new(Reason::FetchFailed, message)
    }
}

/// The keys in `SOPS_AGE_KEY_FILE`, outside a pod.
pub fn own_age_keys() -> Option<String> {
    std::fs::read_to_string(std::env::var_os("SOPS_AGE_KEY_FILE").filter(|_| !is_in_pod())?).ok()
}

pub(super) fn unreadable(setting: &str, name: &str, error: &api::AccessError) -> Problem {
    Problem::new(
        Reason::FetchFailed,
        format!("cannot use the Secret {name} ({setting}): {}", error.problem(true).message),
    )
}
