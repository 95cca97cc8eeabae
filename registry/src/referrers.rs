//! The manifests that refer to another, as signatures do.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::RegistryError;
use crate::session::Session;
use crate::throttle::Cost;

/// An entry in a list of referrers. Nothing in it is checked.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Referrer {
    pub digest: String,
    pub artifact_type: Option<String>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Referrer {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

#[derive(Deserialize)]
struct Index {
    manifests: Option<Vec<Referrer>>,
}

/// The first page. For a registry without the referrers API, those who push keep the list under a tag.
pub(crate) fn list(session: &mut Session, digest: &str) -> Result<Vec<Referrer>, RegistryError> {
    let url = session.url(&format!("referrers/{digest}"))?;
    let listed = match session.fetch(Cost::Listing, &url) {
        Err(RegistryError::Status(400 | 405 | 406)) => None,
        reply => reply?.and_then(|reply| serde_json::from_slice::<Index>(&reply.body).ok()),
    };
    if let Some(referrers) = listed.and_then(|index| index.manifests).filter(|referrers| !referrers.is_empty()) {
        return Ok(referrers);
    }
    let url = session.url(&format!("manifests/{}", digest.replace(':', "-")))?;
    let Some(reply) = session.fetch(Cost::Pull, &url)? else { return Ok(Vec::new()) };
    let index: Index =
        serde_json::from_slice(&reply.body).map_err(|_| RegistryError::Malformed("sent no list of referrers"))?;
    Ok(index.manifests.unwrap_or_default())
}
