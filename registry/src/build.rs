//! What a tag stands for: its digest, and when it was built.

use jiff::Timestamp;
use serde_json::Value;

use crate::RegistryError;
use crate::digest::sha256;
use crate::exchange::Reply;
use crate::reference::is_digest;
use crate::session::Session;
use crate::throttle::Cost;

/// Reproducible builds claim 1970 or 1980. No image was really built before this, the start of 2000.
const EARLIEST_REAL_SECOND: i64 = 946_684_800;
const TIME_LABELS: [&str; 2] = ["org.opencontainers.image.created", "org.label-schema.build-date"];

/// An image's digest, and when it was built, if it says.
#[derive(Debug, Clone)]
pub struct Build {
    pub digest: String,
    pub time: Option<Timestamp>,
}

/// Asks with HEAD, which Docker Hub does not count as a pull. For an index, this is the index's own digest.
pub(crate) fn digest(session: &mut Session, tag: &str) -> Result<Option<String>, RegistryError> {
    let named = match fetch_manifest(session, Cost::Digest, tag) {
        Ok(None) => return Ok(None),
        Ok(Some(reply)) => reply.header("docker-content-digest").filter(|it| is_digest(it)).map(str::to_owned),
        // It has no HEAD.
        Err(RegistryError::Status(405 | 501)) => None,
        Err(error) => return Err(error),
    };
    match named {
        Some(digest) => Ok(Some(digest)),
        None => Ok(fetch_manifest(session, Cost::Pull, tag)?.map(|reply| sha256(&reply.body))),
    }
}

/// `None` while any part is missing. What is not an image, such as a chart, has no time.
pub(crate) fn build(session: &mut Session, tag: &str, by_label: bool) -> Result<Option<Build>, RegistryError> {
    let Some((digest, mut manifest)) = document(fetch_manifest(session, Cost::Pull, tag)?, tag)? else {
        return Ok(None);
    };
    if let Some(platform) = dating_platform(&manifest) {
        let Some((_, image)) = document(fetch_manifest(session, Cost::Pull, platform)?, platform)? else {
            return Ok(None);
        };
        manifest = image;
    }
    let Some(config) = digest_in(&manifest["config"]) else { return Ok(Some(Build { digest, time: None })) };
    let url = session.url(&format!("blobs/{config}"))?;
    let Some((_, config)) = document(session.fetch(Cost::Pull, &url)?, config)? else { return Ok(None) };
    let labels = TIME_LABELS.iter().filter(|_| by_label).map(|label| &config["config"]["Labels"][label]);
    let mut times = labels.chain([&config["created"]]).filter_map(|time| time.as_str()?.parse::<Timestamp>().ok());
    Ok(Some(Build { digest, time: times.find(|time| time.as_second() >= EARLIEST_REAL_SECOND) }))
}

fn fetch_manifest(session: &mut Session, cost: Cost, name: &str) -> Result<Option<Reply>, RegistryError> {
    let url = session.url(&format!("manifests/{name}"))?;
    Ok(session.fetch(cost, &url)?.inspect(|reply| session.host.throttle.note_allowance(&reply.headers)))
}

/// A manifest's or blob's digest, and its JSON if it is JSON.
fn document(reply: Option<Reply>, name: &str) -> Result<Option<(String, Value)>, RegistryError> {
    let Some(reply) = reply else { return Ok(None) };
    let (digest, json) = (sha256(&reply.body), serde_json::from_slice::<Value>(&reply.body).ok());
    // The answer is kept for good, so a proxy's error page must not pass for it.
    let genuine = if name.starts_with("sha256:") { name == digest } else { json.is_some() };
    if !genuine {
        return Err(RegistryError::Malformed("sent something else than the manifest or blob that was asked for"));
    }
    Ok(Some((digest, json.unwrap_or_default())))
}

/// An index is dated by linux/amd64, or else by its first real platform.
fn dating_platform(index: &Value) -> Option<&str> {
    let entries = index["manifests"].as_array()?;
    let usual = entries.iter().find(|it| it["platform"]["os"] == "linux" && it["platform"]["architecture"] == "amd64");
    let real = || entries.iter().find(|it| it["platform"]["os"].as_str().is_some_and(|os| os != "unknown"));
    digest_in(usual.or_else(real)?)
}

fn digest_in(descriptor: &Value) -> Option<&str> {
    descriptor["digest"].as_str().filter(|digest| is_digest(digest))
}
