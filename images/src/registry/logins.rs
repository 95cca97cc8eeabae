//! Logins from a Docker config file, matched to repositories as the kubelet does.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use reqwest::header::HeaderValue;
use serde::Deserialize;
use serde_json::Value;

use crate::policy::glob;
use crate::reference::{Repository, canonical_host, split_port};

/// A credential, in a form that `Debug` does not show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Login {
    /// The header for a user and password.
    Password(HeaderValue),
    /// What a token service takes in place of a password.
    IdentityToken(HeaderValue),
    /// The header for a token that the registry takes as it is.
    AccessToken(HeaderValue),
}

/// The logins of one file, each under the host and path that it is for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Logins(Vec<(String, Login)>);

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

/// Reads `config.json` or the older `.dockercfg`. There is no error text, as it could quote a password.
pub(crate) fn logins_in(file: &[u8]) -> Option<Logins> {
    let text = croft_manifests::edit::decode(file).ok()?;
    let mut file: Value = serde_json::from_str(&text).ok()?;
    let entries = file.get_mut("auths").map(Value::take).unwrap_or(file);
    let entries: BTreeMap<String, Entry> = serde_json::from_value(entries).ok()?;
    let mut logins: Vec<_> =
        entries.iter().flat_map(|(key, entry)| entry.logins().map(|login| (key.clone(), login))).collect();
    logins.sort_by_key(|(key, _)| Reverse(key.len()));
    Some(Logins(logins))
}

impl Entry {
    fn logins(&self) -> impl Iterator<Item = Login> + use<> {
        let identity = filled(&self.identitytoken).and_then(secret_header);
        let access = filled(&self.registrytoken).and_then(|token| secret_header(&format!("Bearer {token}")));
        // Beside an identity token, the user is a placeholder with no password.
        let pair = self.pair().filter(|pair| identity.is_none() || !pair.ends_with(b":"));
        let password = pair.and_then(|pair| secret_header(&format!("Basic {}", STANDARD.encode(pair))));
        [password.map(Login::Password), identity.map(Login::IdentityToken), access.map(Login::AccessToken)]
            .into_iter()
            .flatten()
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

impl Logins {
    /// The most specific first.
    pub fn matching<'a>(&'a self, repository: &'a Repository) -> impl Iterator<Item = &'a Login> {
        self.0.iter().filter(|(key, _)| covers(key, repository)).map(|(_, login)| login)
    }
}

fn covers(key: &str, repository: &Repository) -> bool {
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

pub(super) fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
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
            let logins = logins_in(file.as_bytes()).unwrap();
            let expected = Login::Password(HeaderValue::from_static("Basic YTpiYw=="));
            assert_eq!(logins.matching(&repository).collect::<Vec<_>>(), [&expected]);
            assert!(!format!("{logins:?}").contains("YTpi"));
        }
        assert!(logins_in(b"user:password").is_none());
    }
}
