//! Requests for one repository, logging in when a host asks.

use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Method, StatusCode, Url};

use crate::challenge::Challenge;
use crate::exchange::{Reply, Request};
use crate::host::{Authorizations, Host, MAX_REDIRECTS};
use crate::login::{Login, LoginSource};
use crate::throttle::Cost;
use crate::{RegistryError, token};

pub(crate) struct Session<'a> {
    pub host: &'a mut Host,
    pub path: &'a str,
    pub logins: &'a dyn LoginSource,
    /// What each host last accepted.
    pub authorizations: &'a mut Authorizations,
}

impl Session<'_> {
    /// The URL of something in the repository.
    pub fn url(&mut self, rest: &str) -> Result<Url, RegistryError> {
        self.host.url(&format!("{}/{rest}", self.path))
    }

    /// A successful reply, or `None` for a 404.
    pub fn fetch(&mut self, cost: Cost, url: &Url) -> Result<Option<Reply>, RegistryError> {
        let method = if cost == Cost::Digest { Method::HEAD } else { Method::GET };
        self.send(&Request::new(method, url.clone(), cost))
    }

    /// The same for any request.
    pub fn send(&mut self, request: &Request) -> Result<Option<Reply>, RegistryError> {
        let mut reply = self.host.send(request, self.authorizations)?;
        // Each host along the redirects may ask in its turn.
        for _ in 0..=MAX_REDIRECTS {
            if reply.status != StatusCode::UNAUTHORIZED {
                break;
            }
            reply = self.answer(request, &reply)?;
        }
        match reply.status {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::FORBIDDEN => Err(RegistryError::Forbidden),
            status if status.is_success() => Ok(Some(reply)),
            status => Err(RegistryError::Status(status.as_u16())),
        }
    }

    /// Only the registry itself is offered a login, or may say where one goes: not a host that it points to.
    fn answer(&mut self, request: &Request, refusal: &Reply) -> Result<Reply, RegistryError> {
        if refusal.url.origin() != self.url("")?.origin() {
            let challenges = challenges(refusal, repository_in(&refusal.url), false);
            let reply = self.try_each(request, refusal, &challenges, &[None])?;
            let port = refusal.url.port().map(|port| format!(":{port}")).unwrap_or_default();
            let host = format!("{}{port}", refusal.url.host_str().unwrap_or_default());
            return reply.ok_or(RegistryError::LoginElsewhere(host));
        }
        let challenges = challenges(refusal, Some(self.path), true);
        if challenges.is_empty() {
            return Err(RegistryError::Malformed("wants a login that is neither Basic nor Bearer"));
        }
        let logins = self.logins.logins();
        if let Some(reply) = self.try_each(request, refusal, &challenges, &Vec::from_iter(logins.iter().map(Some)))? {
            return Ok(reply);
        }
        // An anonymous token comes last: with it, a registry may call a private repository missing.
        let renewed = self.logins.renewed();
        let rest: Vec<_> = renewed.iter().filter(|login| !logins.contains(login)).map(Some).chain([None]).collect();
        let reply = self.try_each(request, refusal, &challenges, &rest)?;
        reply.ok_or(if logins.is_empty() { RegistryError::NoLogin } else { RegistryError::Refused })
    }

    /// Repeats the request with each login in turn, until it gets past the refuser. `None` is an anonymous token.
    fn try_each(
        &mut self,
        request: &Request,
        refusal: &Reply,
        challenges: &[Challenge],
        logins: &[Option<&Login>],
    ) -> Result<Option<Reply>, RegistryError> {
        let refuser = refusal.url.origin();
        for &login in logins {
            for challenge in challenges {
                let authorization = match (challenge, login) {
                    (Challenge::Basic, Some(Login::Password(header))) => Some(header.clone()),
                    (Challenge::Basic, _) => None,
                    (Challenge::Bearer(service), _) => token::get(self.host, service, login)?,
                };
                let Some(authorization) = authorization else { continue };
                self.authorizations.insert(refuser.clone(), authorization);
                let reply = self.host.send(request, self.authorizations)?;
                let is_refusal = matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
                if !is_refusal || reply.url.origin() != refuser {
                    return Ok(Some(reply));
                }
            }
        }
        Ok(None)
    }
}

/// A challenge without a scope gets the one to pull from `repository`. With `always`, each does, so that one token
/// serves the whole round. The challenge's own come first, as some services read only the first.
fn challenges(refusal: &Reply, repository: Option<&str>, always: bool) -> Vec<Challenge> {
    let headers = refusal.headers.get_all(WWW_AUTHENTICATE).into_iter();
    let mut all: Vec<_> = headers.flat_map(|it| Challenge::parse(&String::from_utf8_lossy(it.as_bytes()))).collect();
    for challenge in &mut all {
        if let (Challenge::Bearer(service), Some(repository)) = (challenge, repository) {
            let pull = format!("repository:{repository}:pull");
            if service.scopes.is_empty() || (always && !service.scopes.contains(&pull)) {
                service.scopes.push(pull);
            }
        }
    }
    all
}

/// The `a/b` of `/v2/a/b/tags/list`, as another host may have the repository under another name.
fn repository_in(url: &Url) -> Option<&str> {
    url.path().strip_prefix("/v2/")?.rsplitn(3, '/').nth(2)
}
