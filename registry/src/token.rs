//! Getting a token from the service that a challenge names.

use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use url::form_urlencoded;

use crate::RegistryError;
use crate::challenge::TokenService;
use crate::exchange::Request;
use crate::host::{Authorizations, Host};
use crate::login::{Login, secret_header};
use crate::throttle::Cost;

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

/// `None` if the service refuses the login. Without a login, the token is an anonymous one.
pub(crate) fn get(
    host: &mut Host,
    TokenService { realm, service, scopes }: &TokenService,
    login: Option<&Login>,
) -> Result<Option<HeaderValue>, RegistryError> {
    let url = Url::parse(realm).map_err(|_| RegistryError::Malformed("names no valid token service"))?;
    let service = service.as_deref().map(|service| ("service", service));
    let mut request = Request::new(Method::GET, url, Cost::Listing);
    let mut authorizations = Authorizations::new();
    match login {
        Some(Login::AccessToken(header)) => return Ok(Some(header.clone())),
        Some(Login::IdentityToken(token)) => {
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.extend_pairs([("grant_type", "refresh_token"), ("client_id", "croft")]);
            form.append_pair("refresh_token", &String::from_utf8_lossy(token.as_bytes()));
            form.extend_pairs(service).append_pair("scope", &scopes.join(" "));
            (request.method, request.form) = (Method::POST, Some(form.finish()));
        }
        Some(Login::Password(header)) => authorizations.extend([(request.url.origin(), header.clone())]),
        None => {}
    }
    if request.form.is_none() {
        let scopes = scopes.iter().map(|scope| ("scope", scope));
        request.url.query_pairs_mut().extend_pairs(service).extend_pairs(scopes);
    }

    let reply = host.send(&request, &authorizations)?;
    match reply.status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Ok(None),
        // OAuth refuses with 400, and a service without it has no POST.
        status if status.is_client_error() && request.form.is_some() => return Ok(None),
        status if !status.is_success() => return Err(RegistryError::Status(status.as_u16())),
        _ => {}
    }
    let grant = serde_json::from_slice::<Grant>(&reply.body).ok();
    let token = grant.and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
    let header = token.and_then(|token| secret_header(&format!("Bearer {token}")));
    header.map(Some).ok_or(RegistryError::Malformed("has a token service that sent no token"))
}
