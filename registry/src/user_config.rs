//! The Docker config files of the person who runs croft. Unlike a Secret's, they may name credential helpers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::docker_config::covers;
use crate::error::{Error, ErrorKind};
use crate::{DockerConfig, Repository};

#[derive(Default)]
pub(crate) struct UserConfig {
    pub logins: DockerConfig,
    store: Option<String>,
    helpers: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    auths: Option<Value>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

/// Helm's file and then Docker's, which is the order in which Helm reads them.
pub(crate) fn files(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let path = |name: &str| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let configs = || path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(usual)));
    let helm_home = || path("HELM_CONFIG_HOME").or_else(|| Some(configs()?.join("helm")));
    let helm = path("HELM_REGISTRY_CONFIG").or_else(|| Some(helm_home()?.join("registry/config.json")));
    let docker = path("DOCKER_CONFIG").or_else(|| Some(path("HOME")?.join(".docker")));
    helm.into_iter().chain(docker.map(|folder| folder.join("config.json"))).collect()
}

impl UserConfig {
    /// A missing or empty file has no logins.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let unfit = |why: &str| Error::new(ErrorKind::Denied, format!("{} {why}", path.display()), "fix or remove it");
        match std::fs::read(path) {
            Ok(bytes) => Self::parse(&bytes).ok_or_else(|| unfit("is not a Docker config file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(unfit(&format!("cannot be read: {error}"))),
        }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let text = croft_syntax::yaml::decode(bytes).ok()?;
        let file: File = serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }).ok()?;
        let logins = file.auths.map_or_else(|| Some(DockerConfig::default()), DockerConfig::of)?;
        Some(Self { logins, store: file.creds_store, helpers: file.cred_helpers.unwrap_or_default() })
    }

    /// An empty name in `credHelpers` keeps that host out of the store.
    pub fn helper_for(&self, repository: &Repository) -> Option<&str> {
        let own = self.helpers.iter().find(|(key, _)| covers(key, repository)).map(|(_, name)| name);
        own.or(self.store.as_ref()).map(String::as_str).filter(|name| !name.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_are_where_helm_and_docker_put_them() {
        for (variables, expected) in [
            ("", ""),
            ("HOME=/h DOCKER_CONFIG=", "/h/.config/helm/registry/config.json /h/.docker/config.json"),
            ("HOME=/h XDG_CONFIG_HOME=/x DOCKER_CONFIG=/d", "/x/helm/registry/config.json /d/config.json"),
            ("XDG_CONFIG_HOME=/x HELM_CONFIG_HOME=/c", "/c/registry/config.json"),
            ("HELM_CONFIG_HOME=/c HELM_REGISTRY_CONFIG=/r.json", "/r.json"),
        ] {
            let variable = |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
            let expected: Vec<_> = expected.split_whitespace().map(PathBuf::from).collect();
            assert_eq!(files(|name| variable(name).map(Into::into)), expected, "{variables}");
        }
    }

    #[test]
    fn a_hosts_own_helper_comes_before_the_store() {
        let file = br#"{"credsStore": "store", "credHelpers": {"a.example": "own", "b.example": ""}}"#;
        let config = UserConfig::parse(file).unwrap();
        let helper = |host: &str| config.helper_for(&Repository { host: host.into(), path: "db".into() });
        assert_eq!(["a.example", "b.example", "c.example"].map(helper), [Some("own"), None, Some("store")]);
    }
}
