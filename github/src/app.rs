//! A GitHub App, under the keys that Flux gives it in a Secret.

use reqwest::Url;

use crate::{Error, SecretData};

const ID: &str = "githubAppID";
const CLIENT_ID: &str = "githubAppClientID";
const INSTALLATION: &str = "githubAppInstallationID";
const OWNER: &str = "githubAppInstallationOwner";
const BASE_URL: &str = "githubAppBaseURL";
pub(crate) const PRIVATE_KEY: &str = "githubAppPrivateKey";

/// All that a token depends on.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct App {
    pub issuer: String,
    pub installation: Installation,
    pub key: String,
    pub api: Url,
    pub ca: Vec<u8>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Installation {
    Id(u64),
    /// An organization or a user.
    Owner(String),
}

/// Whether the Secret has any part of an App.
pub fn has_app(secret: &SecretData) -> bool {
    [ID, CLIENT_ID, INSTALLATION, OWNER, PRIVATE_KEY].iter().any(|key| is_set(secret, key))
}

pub(crate) fn is_set(secret: &SecretData, key: &str) -> bool {
    text(secret, key) != Ok(None)
}

/// Without a byte order mark and the space around it. No value is ever quoted: it may be the key, in the wrong place.
fn text(secret: &SecretData, key: &str) -> Result<Option<String>, Error> {
    let Some(value) = secret.get(key) else { return Ok(None) };
    let text =
        croft_syntax::yaml::decode(value).map_err(|_| Error::new(format!("{key} is not text"), "store it again"))?;
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

impl App {
    /// `usual_api` is asked if the Secret names none.
    pub fn read(secret: &SecretData, usual_api: impl FnOnce() -> Result<Url, Error>) -> Result<Self, Error> {
        let missing = |key: &str| Error::new(format!("the GitHub App has no {key}"), "add it to the Secret");
        let unfit = |key: &str, what: &str, remedy| Error::new(format!("{key} is not {what}"), remedy);
        let is_name =
            |text: &str| text.len() <= 100 && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let issuer = text(secret, ID)?.or(text(secret, CLIENT_ID)?).ok_or_else(|| missing(ID))?;
        if !is_name(&issuer) {
            return Err(unfit(ID, "an App ID or a client ID", "copy it from the App's settings"));
        }
        let installation = match (text(secret, INSTALLATION)?, text(secret, OWNER)?) {
            (Some(id), _) => Installation::Id(id.parse().map_err(|_| {
                unfit(INSTALLATION, "a number", "copy it from the end of the address of the installation's settings")
            })?),
            (None, Some(owner)) if is_name(&owner) && !owner.contains('.') => Installation::Owner(owner),
            (None, Some(_)) => return Err(unfit(OWNER, "an organization or a user", "give the name alone")),
            (None, None) => return Err(missing(INSTALLATION)),
        };
        let key = text(secret, PRIVATE_KEY)?.ok_or_else(|| missing(PRIVATE_KEY))?;
        let api = match text(secret, BASE_URL)? {
            Some(url) => base_url(&url).ok_or_else(|| {
                unfit(BASE_URL, "an http or https URL without a login", "write it as https://HOST/api/v3")
            })?,
            None => usual_api()?,
        };
        let ca = secret.get("ca.crt").or(secret.get("caFile")).cloned().unwrap_or_default();
        Ok(Self { issuer, installation, key, api, ca })
    }
}

fn base_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| is_web(url) && url.username().is_empty() && url.password().is_none())
}

pub(crate) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The API of the GitHub that serves `url`. No other host is taken for an Enterprise Server: it would be sent a proof
/// with which it could get tokens for all of the App's installations.
pub(crate) fn api_of(url: &Url) -> Result<Url, Error> {
    let host = url.host_str().unwrap_or_default();
    let labels: Vec<_> = host.split('.').collect();
    let api = match labels[..] {
        [.., "github" | "githubusercontent", "com"] => base_url("https://api.github.com"),
        [.., tenant, "ghe", "com"] => base_url(&format!("https://api.{tenant}.ghe.com")),
        _ => None,
    };
    api.ok_or_else(|| {
        let server = url.origin().ascii_serialization();
        let remedy = format!("add {BASE_URL} to the Secret: {server}/api/v3 if it is a GitHub Enterprise Server");
        Error::new(format!("the GitHub App's API is not known for {host}"), remedy)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_githubs_own_hosts_have_a_known_api() {
        for (url, expected) in [
            ("https://github.com/a/b.git", Some("https://api.github.com/")),
            ("https://raw.githubusercontent.com/a/b/main/index.yaml", Some("https://api.github.com/")),
            ("https://Shop.ghe.com/a/b", Some("https://api.shop.ghe.com/")),
            ("https://raw.shop.ghe.com/a/b", Some("https://api.shop.ghe.com/")),
            ("https://github.com.example/a/b", None),
            ("https://notgithub.com/a/b", None),
        ] {
            assert_eq!(api_of(&url.parse().unwrap()).ok().as_ref().map(Url::as_str), expected, "{url}");
        }
    }
}
