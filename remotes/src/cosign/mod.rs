//! Checking that a manifest was signed by cosign with a given key. No transparency log is asked.

mod key;
mod signature;

use croft_manifests::RemoteErrorKind;
use serde_json::Value;

use self::key::Key;
use self::signature::{APPROVAL, Signature};
use crate::allow::Route;
use crate::cache::note_name;
use crate::failure::{Result, refused};
use crate::load::Load;
use crate::{limits, oci};

const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const STATEMENT_ANNOTATION: &str = "dev.sigstore.bundle.predicateType";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// Some lists of referrers give a bundle the type of its config.
const EMPTY: &str = "application/vnd.oci.empty.v1+json";
/// For one manifest: apps may trust different keys. Together they fit in a note.
const CACHED_SIGNATURES: usize = 4;

/// The signature that passes is cached, and checked again each time: the keys may have changed.
pub(crate) fn verify(load: &mut Load, route: &Route, digest: &str, keys: &[String]) -> Result<()> {
    let keys = keys.iter().map(|pem| Key::parse(pem)).collect::<Option<Vec<_>>>().ok_or_else(|| {
        refused(
            "one of its cosign keys is not a public key in PEM of the kind ECDSA P-256, ECDSA P-384 or RSA",
            "put the file cosign.pub in the Secret of `verify`, and remove what else ends in .pub",
        )
    })?;
    let mut cached: Vec<Signature> = load.shared.cache.note(&note_key(digest)).unwrap_or_default();
    if cached.iter().any(|signature| signature.vouches_for(digest, &keys)) {
        return Ok(());
    }
    let mut search = Search { load, route, digest, keys, has_seen_any: false };
    let found = match search.by_tag()? {
        None => search.by_referrers()?,
        found => found,
    };
    let Some(signature) = found else {
        let lack = if search.has_seen_any { "is not signed with any of its cosign keys" } else { "has no signature" };
        return Err(refused(format!("{digest} {lack}"), "sign it with cosign sign --key, or add the signer's key"));
    };
    cached.insert(0, signature);
    cached.truncate(CACHED_SIGNATURES);
    load.shared.cache.write_note(&note_key(digest), &cached);
    Ok(())
}

/// The file that holds the signatures of this manifest.
pub(crate) fn name_in_cache(digest: &str) -> String {
    note_name(&note_key(digest))
}

fn note_key(digest: &str) -> String {
    format!("signatures of {digest}")
}

struct Search<'a> {
    load: &'a mut Load,
    route: &'a Route,
    digest: &'a str,
    keys: Vec<Key>,
    has_seen_any: bool,
}

impl Search<'_> {
    /// The format of cosign 2: each layer of the tag `sha256-HEX.sig` is a payload. The newest is the last.
    fn by_tag(&mut self) -> Result<Option<Signature>> {
        let Some(manifest) = self.manifest(&format!("{}.sig", self.digest.replace(':', "-")))? else { return Ok(None) };
        let document: Value = serde_json::from_slice(&manifest.bytes).unwrap_or_default();
        for (at, layer) in manifest.layers.iter().enumerate().rev().take(limits::SIGNATURES) {
            let Some(value) = document["layers"][at]["annotations"][SIGNATURE_ANNOTATION].as_str() else { continue };
            if let Some(signature) = self.check(layer, |payload| Some(Signature::simple(payload, value)))? {
                return Ok(Some(signature));
            }
        }
        Ok(None)
    }

    /// The format of cosign 3: a bundle, in a manifest of its own that refers to the signed one.
    fn by_referrers(&mut self) -> Result<Option<Signature>> {
        let mut referrers = oci::referrers(self.load, self.route, self.digest)?;
        referrers.retain(|referrer| {
            referrer.artifact_type.as_ref().is_none_or(|kind| kind.starts_with(BUNDLE) || kind == EMPTY)
                && referrer.annotation(STATEMENT_ANNOTATION).is_none_or(|statement| statement == APPROVAL)
        });
        for referrer in referrers.iter().rev().take(limits::SIGNATURES) {
            let Some(manifest) = self.manifest(&referrer.digest)? else { continue };
            let Some(layer) = manifest.layers.iter().find(|layer| layer.media_type.starts_with(BUNDLE)) else {
                continue;
            };
            if let Some(signature) = self.check(layer, Signature::in_bundle)? {
                return Ok(Some(signature));
            }
        }
        Ok(None)
    }

    fn manifest(&mut self, name: &str) -> Result<Option<croft_registry::Manifest>> {
        unless_missing(oci::manifest(self.load, self.route, name))
    }

    /// The signature in `layer`, if it passes.
    fn check(
        &mut self,
        layer: &croft_registry::Layer,
        read: impl FnOnce(&[u8]) -> Option<Signature>,
    ) -> Result<Option<Signature>> {
        self.has_seen_any = true;
        if layer.size > limits::SIGNATURE {
            return Ok(None);
        }
        let bytes = unless_missing(oci::blob(self.load, self.route, layer, limits::SIGNATURE))?;
        Ok(bytes.and_then(|bytes| read(&bytes)).filter(|signature| signature.vouches_for(self.digest, &self.keys)))
    }
}

fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == RemoteErrorKind::Missing => Ok(None),
        result => result.map(Some),
    }
}
