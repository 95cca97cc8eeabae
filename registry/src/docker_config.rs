//! Logins from a Docker config file, matched to repositories as the kubelet does.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::Deserialize;
use serde_json::Value;

use crate::login::Login;
use crate::reference::{Repository, canonical_host, glob, split_port};

/// The logins of one file, each under the host and path that it is for.
#[derive(Debug, Clone, Default)]
pub struct DockerConfig(Vec<(String, Login)>);

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

impl Entry {
    fn logins(&self) -> impl Iterator<Item = Login> + use<> {
        let identity = filled(&self.identitytoken).and_then(Login::identity_token);
        let access = filled(&self.registrytoken).and_then(Login::access_token);
        // Beside an identity token, the user is a placeholder with no password.
        let pair = self.pair().filter(|pair| identity.is_none() || !pair.ends_with(b":"));
        let password = pair.and_then(|pair| Login::password(&pair));
        [password, identity, access].into_iter().flatten()
    }

    fn pair(&self) -> Option<Vec<u8>> {
        match filled(&self.auth) {
            Some(auth) => STANDARD_NO_PAD.decode(auth.replace(['=', '\r', '\n'], "")).ok(),
            None => Some(format!("{}:{}", self.username.as_ref()?, self.password.as_ref()?).into_bytes()),
        }
    }
}

fn filled(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

impl DockerConfig {
    /// Reads `config.json` or the older `.dockercfg`. There is no error text, as it could quote a password.
    ///
    /// `credsStore` and `credHelpers` are passed over: whoever can write a Secret must not choose a program.
    pub fn parse(file: &[u8]) -> Option<Self> {
        let mut file: Value = serde_json::from_str(&croft_syntax::yaml::decode(file).ok()?).ok()?;
        Self::of(file.get_mut("auths").map(Value::take).unwrap_or(file))
    }

    pub(crate) fn of(auths: Value) -> Option<Self> {
        let entries: BTreeMap<String, Entry> = serde_json::from_value(auths).ok()?;
        let mut logins: Vec<_> =
            entries.iter().flat_map(|(key, entry)| entry.logins().map(|login| (key.clone(), login))).collect();
        logins.sort_by_key(|(key, _)| Reverse(key.len()));
        Some(Self(logins))
    }

    /// The most specific first.
    pub fn matching<'a>(&'a self, repository: &'a Repository) -> impl Iterator<Item = &'a Login> {
        self.0.iter().filter(|(key, _)| covers(key, repository)).map(|(_, login)| login)
    }
}

pub(crate) fn covers(key: &str, repository: &Repository) -> bool {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let host = canonical_host(host);
    let ((name, port), (wanted_name, wanted_port)) = (split_port(&host), split_port(&repository.host));
    let same_host = name.split('.').count() == wanted_name.split('.').count()
        && name.split('.').zip(wanted_name.split('.')).all(|(pattern, label)| glob(pattern, label));

    let mut folders = path.split('/').filter(|folder| !folder.is_empty()).peekable();
    folders.next_if(|folder| matches!(*folder, "v1" | "v2"));
    let mut wanted = repository.path.split('/');
    same_host && port == wanted_port && folders.all(|folder| wanted.next() == Some(folder))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Image;

    #[test]
    fn a_login_is_only_for_its_own_host_port_and_path() {
        for (key, image, expected) in [
            ("https://index.docker.io/v1/", "nginx", true),
            ("docker.io", "shop/web", true),
            ("docker.io", "reg.example/web", false),
            ("reg.example", "reg.example/web", true),
            ("reg.example", "reg.example:5000/web", false),
            ("reg.example", "reg.example.other.example/web", false),
            ("http://reg.example:5000/v2/", "reg.example:5000/web", true),
            ("*.example", "reg.example/web", true),
            ("*.example", "a.reg.example/web", false),
            ("reg.example/shop", "reg.example/shop/web", true),
            ("reg.example/shop", "reg.example/shopping/web", false),
        ] {
            assert_eq!(covers(key, &image.parse::<Image>().unwrap().repository), expected, "{key} for {image}");
        }
    }

    #[test]
    fn every_form_of_the_file_gives_the_same_login_and_hides_it() {
        let repository = "reg.example/web".parse::<Image>().unwrap().repository;
        for file in [
            r#"{"auths": {"reg.example": {"auth": "YTpiYw=="}, "other.example": {}}, "credsStore": "x"}"#,
            r#"{"auths": {"reg.example": {"username": "a", "password": "bc"}}}"#,
            "\u{feff}{\"reg.example\": {\"auth\": \"YTpiYw\"}}\r\n",
        ] {
            let logins = DockerConfig::parse(file.as_bytes()).unwrap();
            let expected = Login::Password("Basic YTpiYw==".parse().unwrap());
            assert_eq!(logins.matching(&repository).collect::<Vec<_>>(), [&expected]);
            assert!(!format!("{logins:?}").contains("YTpi"));
        }
        assert!(DockerConfig::parse(b"user:password").is_none());
    }
}
