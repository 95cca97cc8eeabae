//! Git's errors as problems, with the names that the settings give to the repository and its Secrets.

use croft_git::{GitError, VerifyError};

use super::{git_problem, identity};
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::model::text::short_id;

const HTTP_LOGIN: &str =
    "set the key `password` to a token or password that may read the repository, and `username` to its user";

/// `has_key` says whether a deploy key was used, which need not be from a Secret that the settings name.
pub(super) fn fetch_problem(error: &GitError, setup: &Setup, has_key: bool, is_app: bool) -> Problem {
    let git = &setup.settings.git;
    let Some(url) = &git.url else { return git_problem(error) };
    let secret = (has_key || git.secret_name.is_some()).then(|| secret(setup, &identity::secret_name(&setup.settings)));
    let is_ssh = croft_git::is_ssh(url.expose());
    let remedy = match (error, secret) {
        (GitError::Denied(_), _) if url.expose().starts_with("git://") => {
            "git:// has no login, so the server exports no repository there; check the path in git.url".into()
        }
        (GitError::Denied(_), secret) => {
            let access = match secret {
                Some(secret) if is_ssh => {
                    format!("add the deploy key in {secret} to the repository; `croft identity` prints it")
                }
                None if is_ssh => format!(
                    "put a key that may read it into a Secret as `{}`, and name that in git.secretName",
                    git.secret_data_key
                ),
                Some(secret) if is_app => {
                    format!("install the GitHub App in {secret} on the repository, with the permission Contents")
                }
                Some(secret) => format!("in {secret}, {HTTP_LOGIN}"),
                None => format!("name a Secret in git.secretName; in it, {HTTP_LOGIN}"),
            };
            format!("{access}. Some servers also say this when there is no repository, so check the path in git.url")
        }
        (GitError::HostKey(_), secret) => format!(
            "compare the fingerprint with the one that the server's owner publishes; if they are equal, \
             add the key (from ssh-keyscan) to known_hosts in {}",
            secret.as_deref().unwrap_or("~/.ssh")
        ),
        (GitError::Certificate(_), secret) => format!(
            "check the host name, or add the server's CA as ca.crt to {}",
            secret.as_deref().unwrap_or("a Secret, and name it in git.secretName")
        ),
        (GitError::Credentials(_), Some(secret)) => format!("correct {secret}"),
        (
            GitError::NotFound(_)
            | GitError::NoRepository(_)
            | GitError::Transfer(_)
            | GitError::Unsupported(_)
            | GitError::Timeout(_),
            _,
        ) => error.remedy().to_owned(),
        // It is not about the remote.
        _ => return git_problem(error),
    };
    Problem::new(Reason::FetchFailed, format!("cannot fetch {url}: {error}; {remedy}"))
}

pub(super) fn signature_problem(error: &VerifyError, commit: &str, setup: &Setup) -> Problem {
    let signers = secret(setup, setup.settings.git.verify_secret_name.as_deref().unwrap_or_default());
    let remedy = match error {
        VerifyError::Unsigned | VerifyError::UnknownFormat => {
            format!("push a commit signed (git commit -S) by a key in {signers}")
        }
        VerifyError::Untrusted(_) => format!("sign with a key in {signers}; or, if you trust the signer, add theirs"),
        _ => error.remedy().to_owned(),
    };
    Problem::new(Reason::BadSignature, format!("commit {} is refused: {error}; {remedy}", short_id(commit)))
}

fn secret(setup: &Setup, name: &str) -> String {
    format!("the Secret {}/{name}", setup.scope.release_namespace())
}
