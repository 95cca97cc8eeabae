//! Renewing the expired token of a kubeconfig's `oidc` provider, as kubectl does.

use std::collections::HashMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use croft_http::Trust;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tower::BoxError;

use super::{escape, kubeconfig_edit};
use crate::model::text::one_line;

/// A token with fewer seconds left could expire on its way.
const MARGIN: f64 = 10.0;
const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";

/// The provider's `config`.
type Provider = HashMap<String, String>;

/// Gives `provider` a token that is valid, and stores it in whichever of `files` had the old one.
pub(super) async fn renew_if_expired(provider: &mut Provider, files: &[PathBuf]) -> Result<(), BoxError> {
    if setting(provider, ID_TOKEN).is_some_and(|token| !has_expired(token)) {
        return Ok(());
    }
    let answer = refresh(provider).await.map_err(|error| {
        let cause = croft_http::cause(&*error);
        let issuer = setting(provider, "idp-issuer-url").map(|url| format!(" at {url}")).unwrap_or_default();
        format!("the kubeconfig's OIDC token has expired, and cannot be renewed{issuer}: {cause}")
    })?;
    let mut changes = Vec::new();
    for (key, field) in [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")] {
        if let Some(new) = answer[field].as_str().filter(|token| !token.is_empty())
            && let Some(old) = provider.insert(key.to_owned(), new.to_owned())
        {
            changes.push((key, old, new));
        }
    }
    // Many providers take a refresh token only once, so to lose the new one would log kubectl out too.
    for file in files {
        if let Err(error) = kubeconfig_edit::replace_values(file, &changes) {
            tracing::warn!(
                "cannot store the renewed OIDC token in {}: {error}. You may have to log in again",
                file.display()
            );
        }
    }
    Ok(())
}

fn setting<'a>(provider: &'a Provider, key: &str) -> Option<&'a str> {
    provider.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

/// A token that croft cannot read is left for the API server to judge.
fn has_expired(token: &str) -> bool {
    let expiry = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
    };
    expiry().is_some_and(|expiry| expiry < jiff::Timestamp::now().as_second() as f64 + MARGIN)
}

async fn refresh(provider: &Provider) -> Result<Value, BoxError> {
    let required = |key| setting(provider, key).ok_or_else(|| format!("the provider has no {key}"));
    let (issuer, id, token) = (required("idp-issuer-url")?, required("client-id")?, required(REFRESH_TOKEN)?);
    let (client, secret) = (client(provider)?, setting(provider, "client-secret"));
    let metadata =
        answer(client.get(format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')))).await?;
    let endpoint = metadata["token_endpoint"].as_str().ok_or("the issuer names no token_endpoint")?;
    let post =
        |form: String| client.post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
    let form = format!("grant_type=refresh_token&refresh_token={}", escape(token));
    // Some providers want the client's login in a header, and others in the form.
    let tokens = match answer(post(form.clone()).basic_auth(escape(id), secret.map(escape))).await {
        Ok(tokens) => tokens,
        Err(_) => {
            let secret = secret.map(|secret| format!("&client_secret={}", escape(secret))).unwrap_or_default();
            answer(post(format!("{form}&client_id={}{secret}", escape(id)))).await?
        }
    };
    match tokens["id_token"].as_str() {
        None | Some("") => Err("the issuer sent no id_token; the login needs the scope openid".into()),
        Some(_) => Ok(tokens),
    }
}

fn client(provider: &Provider) -> Result<Client, BoxError> {
    let authority = match ["idp-certificate-authority-data", "idp-certificate-authority"]
        .map(|key| setting(provider, key))
    {
        [Some(data), _] => BASE64_STANDARD.decode(data).map_err(|_| "idp-certificate-authority-data is not base64")?,
        [None, Some(file)] => std::fs::read(file).map_err(|error| format!("cannot read {file}: {error}"))?,
        [None, None] => return Ok(croft_http::client(&Trust::system()).build()?),
    };
    let trust = Trust::only(&authority).map_err(|error| format!("idp-certificate-authority {error}"))?;
    Ok(croft_http::client(&trust).build()?)
}

/// Of a refusal it keeps only the code, as a description may quote the token.
async fn answer(request: RequestBuilder) -> Result<Value, BoxError> {
    let response = request.header(ACCEPT, "application/json").send().await?;
    let status = response.status();
    let body: Value = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
    if status.is_success() {
        return Ok(body);
    }
    let code = body["error"].as_str().map(|code| format!(" ({})", one_line(code, 40))).unwrap_or_default();
    Err(format!("it answered HTTP {}{code}", status.as_u16()).into())
}
