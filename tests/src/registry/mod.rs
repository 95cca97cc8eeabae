//! A real docker-registry with really pushed images, behind a proxy that records requests and injects faults.

mod artifact;
mod chart;
mod front;
mod guard;
mod helper;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

pub use artifact::{CosignKey, SignatureFormat};
pub use chart::PushedChart;
use front::{Allowance, Front};
pub use front::{Answer, Pull};
pub use helper::CredentialHelper;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::wire::Head;
use crate::{Process, locked, wait_for};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// Open and without TLS, until it is told otherwise. It listens on loopback alone.
pub struct Registry {
    front: Arc<Front>,
    /// Where images are pushed: no login, and not recorded.
    back: String,
    servers: Mutex<Vec<Process>>,
    pushes: AtomicUsize,
    dir: TempDir,
}

impl Registry {
    pub fn start() -> Self {
        let dir = TempDir::with_prefix("croft-registry.").expect("a folder");
        let (servers, pushes) = Default::default();
        let mut registry = Self { front: Front::start(), back: String::new(), servers, pushes, dir };
        registry.back = registry.serve(&json!({}), &Value::Null);
        registry.front.forward_to(&registry.back);
        registry
    }

    /// `127.0.0.1:PORT`, for image names and for `images.insecureHosts`.
    pub fn host(&self) -> &str {
        &self.front.address
    }

    /// `HOST/name`, where the name may have a tag.
    pub fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.host())
    }

    /// Pushes `repository:tag`, built a second after the last one. Returns its digest.
    pub fn push(&self, image: &str) -> String {
        let count = self.pushes.fetch_add(1, SeqCst);
        self.push_config(image, json!({"created": format!("2026-01-01T00:{:02}:{:02}Z", count / 60, count % 60)}))
    }

    /// Pushes an image with these fields in its config, such as `created`.
    pub fn push_config(&self, image: &str, config: Value) -> String {
        let (repository, tag) = image.split_once(':').expect("a tag");
        self.put_manifest(repository, tag, MANIFEST, &self.manifest(repository, tag, config))
    }

    /// Pushes an index with an image for each architecture, built at the time beside it.
    pub fn push_index(&self, image: &str, builds: &[(&str, &str)]) -> String {
        let (repository, tag) = image.split_once(':').expect("a tag");
        let entry = |(architecture, created): &(&str, &str)| {
            let manifest = self.manifest(repository, tag, json!({"created": created, "architecture": architecture}));
            let digest = self.put_manifest(repository, &digest_of(&manifest), MANIFEST, &manifest);
            let platform = json!({"os": "linux", "architecture": architecture});
            json!({"mediaType": MANIFEST, "digest": digest, "size": manifest.len(), "platform": platform})
        };
        let index =
            json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": builds.iter().map(entry).collect::<Value>()});
        self.put_manifest(repository, tag, INDEX, index.to_string().as_bytes())
    }

    /// Gives a pushed image more tags, straight in the registry's storage: thousands of pushes would take a minute.
    pub fn add_tags(&self, image: &str, tags: impl IntoIterator<Item = String>) {
        let (repository, pushed) = image.split_once(':').expect("a tag");
        for tag in tags {
            fs::create_dir_all(self.link(repository, &tag).parent().expect("a folder")).expect("a folder");
            fs::copy(self.link(repository, pushed), self.link(repository, &tag)).expect("the image was pushed");
        }
    }

    /// Leaves a tag in the list without its manifest, as it is in the middle of a push or a replication.
    pub fn lose_manifest(&self, image: &str) {
        let (repository, tag) = image.split_once(':').expect("a tag");
        fs::remove_file(self.link(repository, tag)).expect("the image was pushed");
    }

    /// Answers each later request for which the rule has an answer. The registry gets the others.
    pub fn rule(&self, rule: impl FnMut(&Pull) -> Option<Answer> + Send + 'static) {
        *locked(&self.front.rule) = Box::new(rule);
    }

    /// Sends tag lists in pages with `Link` headers, and refuses a request for larger ones.
    pub fn page_tags(&self, size: usize) {
        self.front.page_size.store(size, SeqCst);
    }

    /// Serves `limit` more manifests with GET, and then answers those with 429. HEAD is free.
    pub fn allow_pulls(&self, limit: usize) {
        *locked(&self.front.allowance) = Some(Allowance { limit, ..Allowance::default() });
    }

    /// The same, and says what is left in Docker Hub's headers.
    pub fn announce_pulls(&self, limit: usize) {
        *locked(&self.front.allowance) = Some(Allowance { limit, used: 0, is_announced: true });
    }

    /// The requests since the last call.
    pub fn take_pulls(&self) -> Vec<Pull> {
        std::mem::take(&mut locked(&self.front.pulls))
    }

    /// The same, as `GET /v2/...`.
    pub fn take_lines(&self) -> Vec<String> {
        self.take_pulls().iter().map(|pull| format!("{} {}", pull.method, pull.target)).collect()
    }

    /// Starts one more docker-registry on the same storage, and returns its address.
    fn serve(&self, auth: &Value, tls: &Value) -> String {
        let mut servers = locked(&self.servers);
        let storage = json!({"filesystem": {"rootdirectory": self.dir.path()}});
        let http = json!({"addr": "127.0.0.1:0", "relativeurls": true, "tls": tls});
        let config = json!({"version": "0.1", "storage": storage, "http": http, "auth": auth,
                            "log": {"level": "info", "accesslog": {"disabled": true}}});
        let file = self.dir.path().join(format!("config-{}.yaml", servers.len()));
        fs::write(&file, config.to_string()).expect("a file");
        let mut command = Command::new(croft_test_tools::program("docker-registry"));
        command.arg("serve").arg(file);
        let server = Process::start(command);
        let address = wait_for("the registry listens", || {
            Some(server.logs().split_once("listening on ")?.1.split_once(['"', ','])?.0.to_owned())
        });
        servers.push(server);
        address
    }

    fn link(&self, repository: &str, tag: &str) -> PathBuf {
        self.dir.path().join(format!("docker/registry/v2/repositories/{repository}/_manifests/tags/{tag}/current/link"))
    }

    /// Uploads a config, and returns the manifest of an image without layers.
    fn manifest(&self, repository: &str, tag: &str, mut config: Value) -> Vec<u8> {
        config["rootfs"] = json!({"type": "layers", "diff_ids": []});
        config["author"] = tag.into();
        let config = config.to_string().into_bytes();
        let digest = digest_of(&config);
        let started = self.call("POST", &format!("/v2/{repository}/blobs/uploads/"), "text/plain", &[]);
        let upload = format!("{}&digest={digest}", started.header("location").expect("an upload's URL"));
        self.call("PUT", &upload, "application/octet-stream", &config);
        let config =
            json!({"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest, "size": config.len()});
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": []}).to_string().into_bytes()
    }

    fn put_manifest(&self, repository: &str, name: &str, media_type: &str, manifest: &[u8]) -> String {
        self.call("PUT", &format!("/v2/{repository}/manifests/{name}"), media_type, manifest);
        digest_of(manifest)
    }

    fn call(&self, method: &str, target: &str, media_type: &str, body: &[u8]) -> Head {
        let head = Head::new(format!("{method} {target} HTTP/1.1")).with("host", &self.back);
        let (reply, body) = front::exchange(&self.back, head.with("content-type", media_type), body).expect("a reply");
        assert!(reply.word(1).starts_with('2'), "{method} {target}: {} {}", reply.line, String::from_utf8_lossy(&body));
        reply
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.front.close();
    }
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}
