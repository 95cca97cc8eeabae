//! Requests for one repository: where it has moved to, and which login it takes.

use std::{
    io::{self, BufRead, ErrorKind, Write},
    slice,
    sync::{Arc, Mutex},
};

use croft_http::Trust;
use gix::protocol::transport::client::blocking_io::http::{self, GetResponse, Http, PostBodyDataKind, reqwest::Remote};

use super::{
    fenced::{Answer, FencedClient},
    logins::{Logins, Source, is_same_server},
};
use crate::transport::fence::Fence;

/// Each server that a redirect leads to may be offered several logins.
const MAX_ATTEMPTS: usize = 10;
const MAX_REDIRECTS: usize = 10;

pub(super) struct Request {
    /// What follows the repository's URL.
    pub tail: String,
    pub headers: Vec<String>,
    /// Present for a POST.
    pub body: Option<Vec<u8>>,
}

pub(super) struct Reply {
    /// In lower case, and without parameters such as a charset.
    pub media_type: String,
    pub body: Box<dyn BufRead>,
}

pub(super) struct Client {
    url: String,
    trust: Trust,
    remote: Option<Remote>,
    fenced: Option<FencedClient>,
    logins: Logins,
    /// What the server at `url` is sent, and where to look if it refuses that.
    login: Option<String>,
    untried: slice::Iter<'static, Source>,
}

impl Client {
    pub fn new(url: String, trust: Trust, logins: Logins, fence: Option<&Arc<Fence>>) -> Self {
        // A password goes with the first request, which saves a 401 on every poll.
        let login = logins.find(Source::Given, &url);
        let fenced = fence.map(|fence| FencedClient::new(&trust, fence));
        Self { url, trust, remote: None, fenced, logins, login, untried: Source::IN_ORDER.iter() }
    }

    /// After a 401, tries the next login. As with git, any request may be the first to need one.
    pub fn send(&mut self, request: &Request) -> io::Result<Reply> {
        for _ in 0..MAX_ATTEMPTS {
            match self.attempt(request) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                Err(error) => return Err(croft_http::known_fault(&error).map_or(error, io::Error::other)),
                reply => return reply,
            }
            let mut logins = self.untried.by_ref().filter_map(|source| self.logins.find(*source, &self.url));
            let Some(next) = logins.find(|login| Some(login) != self.login.as_ref()) else { break };
            self.login = Some(next);
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "HTTP 401 Unauthorized: the credentials are missing or wrong"))
    }

    fn attempt(&mut self, request: &Request) -> io::Result<Reply> {
        let mut redirects = 0..MAX_REDIRECTS;
        while let Some(fenced) = &self.fenced {
            match fenced.exchange(&self.url, self.login.as_deref(), request)? {
                Answer::Reply(reply) => return Ok(reply),
                Answer::Moved(url) if redirects.next().is_some() => self.move_to(url),
                Answer::Moved(_) => {
                    return Err(io::Error::other(format!("it redirects more than {MAX_REDIRECTS} times")));
                }
            }
        }
        // gix lets only a backend's first request be redirected. git lets each attempt to list the refs be.
        let mut remote = match self.remote.take().filter(|_| request.body.is_some()) {
            Some(remote) => remote,
            None => new_remote(self.trust.clone())?,
        };
        let reply = self.exchange(&mut remote, request);
        if let Some(moved) = remote.redirected_base_url() {
            self.move_to(moved);
        }
        self.remote = Some(remote);
        reply
    }

    fn move_to(&mut self, url: String) {
        // As reqwest does, this drops the login on the way, even to https.
        if !(is_same_server(&self.url, &url) && is_same_server(&url, &self.url)) {
            (self.login, self.untried) = (None, Source::IN_ORDER.iter());
        }
        self.url = url;
    }

    fn exchange(&self, remote: &mut Remote, request: &Request) -> io::Result<Reply> {
        let base = self.url.trim_end_matches('/');
        let url = format!("{base}/{}", request.tail.trim_start_matches('/'));
        let login = self.login.as_ref().map(|login| format!("Authorization: {login}"));
        let headers = request.headers.iter().chain(&login);
        let GetResponse { headers, body } = match &request.body {
            None => remote.get(&url, base, headers).map_err(io::Error::other)?,
            Some(body) => {
                // This sends a length in place of chunks, which some servers refuse.
                let posted = remote.post(&url, base, headers, PostBodyDataKind::BoundedAndFitsIntoMemory);
                let mut posted = posted.map_err(io::Error::other)?;
                posted.post_body.write_all(body)?;
                posted.into()
            }
        };
        Ok(Reply { media_type: media_type(headers)?, body: Box::new(body) })
    }
}

fn new_remote(trust: Trust) -> io::Result<Remote> {
    // The parent keeps the deadline; reqwest's own would cut a slow server short.
    let client = move |_| Ok(croft_http::blocking_client(&trust).http1_title_case_headers().timeout(None));
    let backend = http::reqwest::Options { configure_client: Some(Box::new(client)), configure_request: None };
    let options = http::Options { backend: Some(Arc::new(Mutex::new(backend))), ..Default::default() };
    let mut remote = Remote::default();
    remote.configure(&options).map_err(io::Error::other)?;
    Ok(remote)
}

/// gix reports a failed request as a failure to read its headers.
fn media_type(headers: impl BufRead) -> io::Result<String> {
    let mut found = String::new();
    for line in headers.split(b'\n') {
        if let Some(value) = String::from_utf8_lossy(&line?).to_ascii_lowercase().strip_prefix("content-type:") {
            value.split(';').next().unwrap_or_default().trim().clone_into(&mut found);
        }
    }
    Ok(found)
}
