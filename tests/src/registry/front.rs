//! The proxy before the registry.

use std::io::{self, BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use crate::wire::{self, Head};
use crate::{items, locked, text};

/// The first byte of a TLS handshake.
const TLS_HELLO: u8 = 0x16;

/// A request to the registry.
#[derive(Clone, Debug)]
pub struct Pull {
    pub method: String,
    /// The path with its query.
    pub target: String,
    pub authorization: Option<String>,
    pub body: String,
    pub at: Instant,
}

/// What the proxy answers in the registry's place.
pub struct Answer(Head, Vec<u8>);

impl Answer {
    pub fn status(code: u16) -> Self {
        Self(Head::response(code), Vec::new())
    }

    pub fn json(body: &Value) -> Self {
        Self(Head::response(200), body.to_string().into_bytes())
    }

    pub fn bytes(body: &[u8]) -> Self {
        Self(Head::response(200), body.to_vec())
    }

    /// `name` is in lower case.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.with(name, value), self.1)
    }
}

type Rule = Box<dyn FnMut(&Pull) -> Option<Answer> + Send>;

/// How many manifests may be fetched with GET, and how many have been.
#[derive(Clone, Copy, Default)]
pub(super) struct Allowance {
    pub limit: usize,
    pub used: usize,
    pub is_announced: bool,
}

pub(super) struct Front {
    pub address: String,
    pub rule: Mutex<Rule>,
    pub pulls: Mutex<Vec<Pull>>,
    /// 0 for no paging, which is all that this docker-registry does.
    pub page_size: AtomicUsize,
    pub allowance: Mutex<Option<Allowance>>,
    server: Mutex<String>,
    closed: AtomicBool,
}

impl Front {
    pub fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let front = Arc::new(Self {
            address: listener.local_addr().expect("an address").to_string(),
            rule: Mutex::new(Box::new(|_| None)),
            pulls: Mutex::default(),
            page_size: AtomicUsize::new(0),
            allowance: Mutex::default(),
            server: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let shared = front.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.closed.load(SeqCst)) {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&client).ok());
            }
        });
        front
    }

    pub fn forward_to(&self, server: &str) {
        server.clone_into(&mut locked(&self.server));
    }

    pub fn close(&self) {
        self.closed.store(true, SeqCst);
        // Wakes the thread that accepts.
        TcpStream::connect(&self.address).ok();
    }

    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut requests = BufReader::new(client);
        while requests.fill_buf()?.first().is_some_and(|byte| *byte != TLS_HELLO) {
            let head = Head::read(&mut requests)?;
            let pull = Pull {
                method: head.word(0).to_owned(),
                target: head.word(1).to_owned(),
                authorization: head.header("authorization").map(str::to_owned),
                body: String::from_utf8_lossy(&head.read_body(&mut requests)?).into_owned(),
                at: Instant::now(),
            };
            locked(&self.pulls).push(pull.clone());
            let answer = locked(&self.rule)(&pull);
            let Answer(reply, body) = answer.map_or_else(|| self.meter(head, &pull), Ok)?;
            wire::send(&mut client, &reply.without("connection").message(&body))?;
        }
        Ok(())
    }

    fn meter(&self, head: Head, pull: &Pull) -> io::Result<Answer> {
        let mut allowance = locked(&self.allowance);
        let Some(allowance) = allowance.as_mut().filter(|_| pull.target.contains("/manifests/")) else {
            drop(allowance);
            return self.forward(head, pull);
        };
        let is_counted = pull.method == "GET";
        let is_refused = is_counted && allowance.used == allowance.limit;
        allowance.used += usize::from(is_counted && !is_refused);
        let answer = if is_refused { Answer::status(429) } else { self.forward(head, pull)? };
        Ok(match allowance.is_announced {
            true => answer
                .header("ratelimit-limit", &format!("{};w=21600", allowance.limit))
                .header("ratelimit-remaining", &format!("{};w=21600", allowance.limit - allowance.used)),
            false => answer,
        })
    }

    fn forward(&self, head: Head, pull: &Pull) -> io::Result<Answer> {
        let server = locked(&self.server).clone();
        let (reply, body) = exchange(&server, head, &[])?;
        let (path, query) = pull.target.split_once('?').unwrap_or((&pull.target, ""));
        let size = self.page_size.load(SeqCst);
        if size == 0 || !path.ends_with("/tags/list") || reply.word(1) != "200" {
            return Ok(Answer(reply, body));
        }
        let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name));
        if parameter("n=").is_some_and(|asked| asked.parse::<usize>().is_ok_and(|asked| asked > size)) {
            return Ok(Answer::status(400));
        }
        let list: Value = serde_json::from_slice(&body)?;
        let mut tags: Vec<_> =
            items(&list["tags"]).iter().map(text).filter(|tag| Some(*tag) > parameter("last=")).collect();
        tags.sort_unstable();
        let page = Answer::json(&json!({"name": list["name"], "tags": tags[..size.min(tags.len())]}));
        Ok(match tags.len() > size {
            true => page.header("link", &format!("<{path}?last={}&n={size}>; rel=\"next\"", tags[size - 1])),
            false => page,
        })
    }
}

/// One request on a connection of its own.
pub(super) fn exchange(server: &str, head: Head, body: &[u8]) -> io::Result<(Head, Vec<u8>)> {
    let has_body = head.word(0) != "HEAD";
    let mut socket = TcpStream::connect(server)?;
    wire::send(&mut socket, &head.with("connection", "close").message(body))?;
    let mut stream = BufReader::new(socket);
    let reply = Head::read(&mut stream)?;
    let body = if has_body { reply.read_body(&mut stream)? } else { Vec::new() };
    Ok((reply, body))
}
