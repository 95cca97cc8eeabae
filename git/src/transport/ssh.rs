//! ssh, with strict host keys.

use std::{env, ffi::OsStr, os::unix::ffi::OsStrExt, process::Command};

use gix::protocol::transport::{Protocol, Service};

use super::{
    Endpoint, classify,
    program::{Program, command},
};
use crate::{GitError, keys::unusable_key, memory_file::MemoryFile};

/// The keys that the big forges publish.
const FORGE_HOST_KEYS: &str = include_str!("known_hosts");
const SSH_PORT: u16 = 22;
/// The second option goes by its old name, which every version of OpenSSH knows.
const WITH_SSH_RSA: [&str; 2] = ["HostKeyAlgorithms=+ssh-rsa", "PubkeyAcceptedKeyTypes=+ssh-rsa"];
const ONLY_SSH_RSA_LOGIN: [&str; 2] = [WITH_SSH_RSA[0], "PubkeyAcceptedKeyTypes=ssh-rsa"];

pub(super) fn start(endpoint: &Endpoint, service: Service, version: Protocol) -> Result<Program, GitError> {
    let url = &endpoint.address.url;
    let (host, port) = (url.host_unbracketed().unwrap_or_default(), url.port.unwrap_or(SSH_PORT));
    // ssh looks the host up itself, so its address cannot be checked.
    if endpoint.fence.as_ref().is_some_and(|fence| !fence.names(host, port)) {
        let (cause, server) = (format!("{host} is a server for ssh"), format!("ssh://{host}:{port}"));
        return Err(GitError::NotAllowed { cause, server });
    }
    let start = |options| start_with(endpoint, service, version, options);
    if !(endpoint.credentials.allows_ssh_rsa && endpoint.credentials.has_identity()) {
        return start(&[]);
    }
    let mut ssh = start(&WITH_SSH_RSA)?;
    if ssh.is_answered() {
        return Ok(ssh);
    }
    let log = ssh.finish();
    // A server may list the newer signatures for an RSA key, and then refuse them. ssh tries only one.
    let offered_rsa = log.lines().any(|line| line.contains("Offering public key") && line.contains(" RSA "));
    if offered_rsa && log.contains("Permission denied (") {
        let mut ssh = start(&ONLY_SSH_RSA_LOGIN)?;
        if ssh.is_answered() {
            return Ok(ssh);
        }
        ssh.finish();
    }
    Err(explain(endpoint, &log).unwrap_or_else(|| GitError::Transfer("ssh ended without an answer".into())))
}

fn start_with(endpoint: &Endpoint, service: Service, version: Protocol, more: &[&str]) -> Result<Program, GitError> {
    let file = |text: &str| MemoryFile::new(text.as_bytes()).map_err(|error| GitError::program("ssh", error));
    let known_hosts = file(&format!("{}{FORGE_HOST_KEYS}", endpoint.credentials.known_hosts))?;
    let identity = endpoint.credentials.identity.as_deref().map(file).transpose()?;

    // Only the debug log has the fingerprint of an unknown host.
    let mut options = ["BatchMode=yes", "StrictHostKeyChecking=yes", "SendEnv=GIT_PROTOCOL", "LogLevel=DEBUG1"]
        .map(String::from)
        .to_vec();
    let mut ssh = match identity.is_some() || !endpoint.uses_own_logins() {
        // With a deploy key, nothing of the user's or the machine's takes part.
        true => {
            let path = identity.as_ref().map_or_else(|| "none".to_owned(), |key| key.path().display().to_string());
            options.push(format!("IdentityFile={path}"));
            options.push(format!("GlobalKnownHostsFile={}", known_hosts.path().display()));
            options
                .extend(["UserKnownHostsFile=/dev/null", "IdentitiesOnly=yes", "IdentityAgent=none"].map(String::from));
            let mut ssh = command("ssh");
            ssh.args(["-F", "/dev/null"]);
            ssh
        }
        false => {
            options.push(format!("GlobalKnownHostsFile={} /etc/ssh/ssh_known_hosts", known_hosts.path().display()));
            users_own_ssh()
        }
    };
    for option in options.iter().map(String::as_str).chain(more.iter().copied()) {
        ssh.arg("-o").arg(option);
    }
    let url = &endpoint.address.url;
    if let Some(port) = url.port {
        ssh.arg("-p").arg(port.to_string());
    }
    let host = url.host_unbracketed().unwrap_or_default();
    ssh.arg(url.user().map_or_else(|| host.to_owned(), |user| format!("{user}@{host}")));
    let path = gix::url::expand_path::for_shell(url.path.clone());
    ssh.arg(OsStr::from_bytes(&[service.as_str().as_bytes(), b" ", &gix::quote::single(path.as_ref())].concat()));
    Program::start(ssh, version, [Some(known_hosts), identity].into_iter().flatten().collect())
}

/// The program that git would run, in git's order of precedence.
fn users_own_ssh() -> Command {
    let configured = || {
        let output = command("git").args(["config", "--get", "core.sshCommand"]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    match env::var("GIT_SSH_COMMAND").ok().filter(|line| !line.is_empty()).or_else(configured) {
        Some(line) => {
            let mut shell = command("sh");
            shell.arg("-c").arg(format!("{line} \"$@\"")).arg("ssh");
            shell
        }
        None => command(env::var_os("GIT_SSH").filter(|program| !program.is_empty()).unwrap_or_else(|| "ssh".into())),
    }
}

/// The cause of a failure, from ssh's log.
pub(super) fn explain(endpoint: &Endpoint, log: &str) -> Option<GitError> {
    const CHATTER: [&str; 5] = ["debug", "OpenSSH_", "Authenticated to", "Transferred:", "Bytes per second"];
    if log.contains("Host key verification failed") {
        let offered = log.lines().find_map(|line| line.strip_prefix("debug1: Server host key: "));
        let offered = offered.unwrap_or("a key").trim();
        return Some(GitError::HostKey(match log.contains("HAS CHANGED") {
            true => format!("it offered {offered}, but another key is known for this host"),
            false => format!("it offered {offered}, which is not in known_hosts"),
        }));
    }
    let said: Vec<_> = log.lines().filter(|line| !CHATTER.iter().any(|start| line.starts_with(start))).collect();
    let said = said.join("\n");
    let mismatch = |line: &str| Some(line.strip_prefix("Unable to negotiate with ")?.split_once(": ")?.1.to_owned());
    if let Some(mismatch) = said.lines().find_map(mismatch) {
        return Some(GitError::SshAlgorithms(mismatch));
    }
    let denied = said.contains("Permission denied (");
    if denied && log.contains("no mutual signature algorithm") {
        return Some(GitError::SshAlgorithms("it takes an RSA key only with SHA-1 (ssh-rsa)".into()));
    }
    // In batch mode, ssh passes over a key with a passphrase in silence.
    let key_was_used = !said.contains("Load key") && !log.contains("Server accepts key");
    if denied && endpoint.credentials.has_identity() && !key_was_used {
        return Some(unusable_key());
    }
    (!said.trim().is_empty()).then(|| classify(said))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Remote;

    /// Not against sshd, since some versions claim every algorithm whatever they accept.
    #[test]
    fn a_key_that_ssh_would_not_sign_with_is_not_called_unknown() {
        let (reference, timeout, credentials) = Default::default();
        let endpoint = Endpoint::new(&Remote { url: "git@git.example:a".into(), reference, timeout, credentials });
        let log = "debug1: send_pubkey_test: no mutual signature algorithm\ngit@a: Permission denied (publickey).";
        assert!(matches!(explain(&endpoint.unwrap(), log), Some(GitError::SshAlgorithms(_))));
    }
}
