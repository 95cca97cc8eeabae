//! What the API server's audit log says that one account asked for.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use serde_json::Value;

use crate::{Plane, text, wait_until};

/// A position in the audit log.
pub struct Audit {
    log: BufReader<File>,
    user: String,
    /// A line that the server has not finished writing.
    partial: Vec<u8>,
}

/// One request.
#[derive(Clone)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    pub uri: String,
    /// The plural, such as `configmaps`; empty for discovery.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
    /// The user that it impersonated, or nothing.
    pub acting_as: String,
}

/// Requests in the order of their arrival. `Debug` shows one on a line.
#[derive(Clone, Default)]
pub struct Requests(pub Vec<Request>);

impl Audit {
    /// Starts at the end of the log. `user` is `system:serviceaccount:NAMESPACE:NAME`.
    pub fn start(plane: &Plane, user: &str) -> Self {
        let mut log = BufReader::new(File::open(plane.dir().join("audit.log")).expect("the audit log"));
        log.seek(SeekFrom::End(0)).expect("a file");
        Self { log, user: format!(r#""username":"{user}""#), partial: Vec::new() }
    }

    /// The requests since the last call. The server logs each before it serves it, so none that was answered is missed.
    pub fn take(&mut self) -> Requests {
        let mut requests = Vec::new();
        let mut unanswered = BTreeMap::new();
        wait_until("the audit log has the outcome of each request", || {
            while let Some(event) = self.next_event() {
                let id = text(&event["auditID"]).to_owned();
                if event["stage"] == "RequestReceived" {
                    unanswered.insert(id, requests.len());
                    requests.push(Request::from_event(&event));
                } else if let Some(index) = unanswered.remove(&id) {
                    requests[index] = Request::from_event(&event);
                }
            }
            unanswered.is_empty()
        });
        Requests(requests)
    }

    fn next_event(&mut self) -> Option<Value> {
        loop {
            self.log.read_until(b'\n', &mut self.partial).expect("the audit log");
            if !self.partial.ends_with(b"\n") {
                return None;
            }
            let line = String::from_utf8(std::mem::take(&mut self.partial)).unwrap_or_default();
            // The first line may be the tail of one that was being written at the start.
            if let Some(event) = line.contains(&self.user).then(|| serde_json::from_str(&line).ok()).flatten() {
                return Some(event);
            }
        }
    }
}

impl Request {
    fn from_event(event: &Value) -> Self {
        let field = |pointer| event.pointer(pointer).map_or("", text).to_owned();
        Self {
            verb: field("/verb"),
            uri: field("/requestURI"),
            resource: field("/objectRef/resource"),
            namespace: field("/objectRef/namespace"),
            name: field("/objectRef/name"),
            acting_as: field("/impersonatedUser/username"),
            code: event["responseStatus"]["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(0),
        }
    }

    /// Reviews and dry runs are not writes.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !self.resource.ends_with("reviews")
            && !self.uri.contains("dryRun=")
    }

    /// Whether this concerns croft's own records: a state ConfigMap, a Lease or an Event.
    pub fn is_bookkeeping(&self) -> bool {
        matches!(self.resource.as_str(), "events" | "leases")
            || (self.resource == "configmaps" && self.name.ends_with("-state"))
    }
}

impl Requests {
    pub fn filter(&self, keep: impl Fn(&Request) -> bool) -> Self {
        Self(self.0.iter().filter(|request| keep(request)).cloned().collect())
    }

    /// All writes, also failed ones.
    pub fn writes(&self) -> Self {
        self.filter(Request::is_write)
    }

    /// Writes other than those of the state, the Lease and Events.
    pub fn object_writes(&self) -> Self {
        self.filter(|request| request.is_write() && !request.is_bookkeeping())
    }

    /// The writes that created an object of a resource, such as `jobs`.
    pub fn creations(&self, resource: &str) -> Self {
        self.object_writes().filter(|request| request.resource == resource && request.code == 201)
    }

    pub fn lists(&self) -> Self {
        self.filter(|request| request.verb == "list")
    }

    pub fn forbidden(&self) -> Self {
        self.filter(|request| request.code == 403)
    }

    /// Lists and watches across namespaces, or of a cluster-scoped kind.
    pub fn cluster_wide(&self) -> Self {
        self.filter(|request| matches!(request.verb.as_str(), "list" | "watch") && request.namespace.is_empty())
    }

    /// Each as `patch configmaps/name`.
    pub fn lines(&self) -> Vec<String> {
        self.0.iter().map(|request| format!("{} {}/{}", request.verb, request.resource, request.name)).collect()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[track_caller]
    pub fn assert_none(&self) {
        assert!(self.is_empty(), "expected no such request, found {self:?}");
    }
}

impl fmt::Debug for Requests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} requests:", self.len())?;
        self.0.iter().take(60).try_for_each(|r| write!(f, "\n  {} {} {}", r.code, r.verb, r.uri))
    }
}
