//! A folder behind a small HTTP or HTTPS server, such as a chart repository is.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufReader, Read, Write},
    ops::Deref,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use rustls::{ServerConnection, StreamOwned};
use tempfile::{NamedTempFile, TempDir};

use crate::{
    Auth, Certificate, Port, folder,
    http::{Request, tls_config},
    port::relay,
};

const DATE: &str = "Thu, 01 Jan 2026 00:00:00 GMT";

/// What a path gets in place of the usual answer.
#[derive(Debug, Clone)]
pub enum Answer {
    Status(u16),
    /// A 302 to this URL.
    Redirect(String),
    /// The file's length, and half of its bytes.
    Cut,
    /// No length, and this text over and over.
    Endless(&'static str),
    /// No length, and a line break every 20 ms.
    Drip,
    /// The file `PATH.gz`, with `Content-Encoding: gzip`.
    Gzipped,
    /// The file with a fixed `Last-Modified`, in place of an `ETag`.
    Dated,
}

#[derive(Default)]
struct Rules {
    authorization: Option<String>,
    answers: BTreeMap<String, Answer>,
    requests: Vec<String>,
}

/// Serves files with an `ETag`, and answers a matching `If-None-Match` with 304.
pub struct FileServer {
    port: Port,
    root: TempDir,
    rules: Arc<Mutex<Rules>>,
    ca: Option<String>,
}

impl FileServer {
    pub fn plain() -> Self {
        Self::start(None)
    }

    /// With a certificate from a private CA: see [`Self::ca`].
    pub fn tls() -> Self {
        Self::start(Some(&Certificate::from_private_ca("IP:127.0.0.1")))
    }

    fn start(certificate: Option<&Certificate>) -> Self {
        let (root, rules, tls) = (folder(), Arc::<Mutex<Rules>>::default(), certificate.map(tls_config));
        let (path, shared) = (root.path().to_owned(), Arc::clone(&rules));
        let port = Port::open(move |wire| match &tls {
            Some(tls) => {
                let connection = ServerConnection::new(Arc::clone(tls)).map_err(io::Error::other)?;
                serve(StreamOwned::new(connection, wire), &path, &shared)
            }
            None => serve(wire, &path, &shared),
        });
        Self { port, root, rules, ca: certificate.map(|certificate| certificate.ca.clone()) }
    }

    /// Without a `/` at the end.
    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}", if self.ca.is_some() { "https" } else { "http" }, self.port())
    }

    /// The folder that is served.
    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// The PEM to trust.
    pub fn ca(&self) -> &str {
        self.ca.as_deref().expect("a TLS server")
    }

    /// Returns the file's URL.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) -> String {
        let (file, mut draft) = (self.path().join(path), NamedTempFile::new_in(self.path()).expect("a file"));
        fs::create_dir_all(file.parent().expect("a folder")).expect("a folder");
        draft.write_all(content.as_ref()).expect("a file");
        draft.persist(file).expect("a file");
        format!("{}/{path}", self.url())
    }

    /// From now on, anything else gets a 401.
    pub fn require(&self, auth: Auth) {
        self.rules().authorization = auth.header();
    }

    /// For `path`, which has no `/` at its start. `None` restores the usual answer.
    pub fn answer(&self, path: &str, answer: impl Into<Option<Answer>>) {
        match answer.into() {
            Some(answer) => self.rules().answers.insert(path.to_owned(), answer),
            None => self.rules().answers.remove(path),
        };
    }

    /// Each request since the last call, as `200 index.yaml`, with ` +login` if it had an `Authorization`.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.rules().requests)
    }

    fn rules(&self) -> MutexGuard<'_, Rules> {
        self.rules.lock().expect("no panic")
    }
}

impl Deref for FileServer {
    type Target = Port;

    fn deref(&self) -> &Port {
        &self.port
    }
}

/// One request on each connection, so that a fault of the port meets every later request.
fn serve(stream: impl Read + Write, root: &Path, rules: &Mutex<Rules>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let request = Request::read(&mut stream)?;
    let (target, stream) = (request.target.trim_start_matches('/'), stream.get_mut());
    let (path, login) = (target.split('?').next().unwrap_or_default(), request.headers.get("authorization"));

    let mut rules = rules.lock().expect("no panic");
    let answer = match rules.authorization.is_none() || rules.authorization.as_ref() == login {
        true => rules.answers.get(path).cloned(),
        false => Some(Answer::Status(401)),
    };
    let file =
        File::open(root.join(if let Some(Answer::Gzipped) = answer { format!("{path}.gz") } else { path.into() }));
    let found = file.as_ref().ok().and_then(|file| file.metadata().ok()).filter(fs::Metadata::is_file);
    let (status, headers) = match (&answer, &found) {
        (Some(Answer::Status(status)), _) => (*status, "Content-Length: 0\r\n".to_owned()),
        (Some(Answer::Redirect(url)), _) => (302, format!("Location: {url}\r\nContent-Length: 0\r\n")),
        (Some(Answer::Endless(_) | Answer::Drip), _) => (200, String::new()),
        (_, None) => (404, "Content-Length: 0\r\n".to_owned()),
        (_, Some(found)) => {
            let etag = format!("\"{}-{}-{}.{}\"", found.ino(), found.len(), found.mtime(), found.mtime_nsec());
            let (name, value, condition) = match answer {
                Some(Answer::Dated) => ("Last-Modified", DATE, "if-modified-since"),
                _ => ("ETag", etag.as_str(), "if-none-match"),
            };
            let encoding = if let Some(Answer::Gzipped) = answer { "Content-Encoding: gzip\r\n" } else { "" };
            match request.headers.get(condition).is_some_and(|given| given == value) {
                true => (304, String::new()),
                false => (200, format!("{name}: {value}\r\n{encoding}Content-Length: {}\r\n", found.len())),
            }
        }
    };
    rules.requests.push(format!("{status} {target}{}", if login.is_some() { " +login" } else { "" }));
    drop(rules);

    stream.write_all(format!("HTTP/1.1 {status} \r\nConnection: close\r\n{headers}\r\n").as_bytes())?;
    match (answer, found) {
        _ if status != 200 => {}
        (Some(Answer::Endless(text)), _) => {
            let chunk = text.repeat((64 << 10) / text.len());
            loop {
                stream.write_all(chunk.as_bytes())?;
            }
        }
        (Some(Answer::Drip), _) => loop {
            stream.write_all(b"\n").and_then(|()| stream.flush())?;
            thread::sleep(Duration::from_millis(20));
        },
        (Some(Answer::Cut), Some(found)) => relay(&mut file?.take(found.len() / 2), stream)?,
        _ => relay(&mut file?, stream)?,
    }
    stream.flush()
}
