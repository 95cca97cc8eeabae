//! A source's login, and the keys that it must be signed with.

use std::collections::BTreeMap;
use std::sync::Arc;

use croft_manifests::Login;

use crate::flux::kinds::choice;
use crate::flux::references::{BRING_IN_REACH, OUT_OF_REACH};
use crate::reader::{Context, DataKind, Fields, Found, Refused};

/// The fields that [`login`] reads.
pub(super) const FIELDS: [&str; 5] = ["secretRef", "certSecretRef", "proxySecretRef", "provider", "serviceAccountName"];

const CLIENT_CERTIFICATE: [&str; 4] = ["tls.crt", "tls.key", "certFile", "keyFile"];

/// Absent where the login of `remotes` is to be used.
pub(super) fn login(spec: &Fields, namespace: &str, context: &dyn Context<'_>) -> Result<Option<Login>, Refused> {
    const REMOTES: &str = "give this URL a `secretName` or a `credentialHelper` in `remotes`";
    if matches!(choice(spec, "provider", &["generic", "github", "aws", "azure", "gcp"]), Some("aws" | "azure" | "gcp"))
    {
        spec.warn("provider", "is not used to log in", REMOTES);
    }
    if spec.has("serviceAccountName") {
        spec.warn("serviceAccountName", "is not used to log in", REMOTES);
    }
    if spec.has("proxySecretRef") {
        spec.warn("proxySecretRef", "is not used", "set HTTPS_PROXY in croft's environment");
    }
    let mut data = BTreeMap::new();
    for reference in
        ["secretRef", "certSecretRef"].map(|key| spec.map(key)).iter().filter(|reference| reference.exists())
    {
        match context.login(reference, namespace, reference.required("name")?)? {
            Found::Present(Login(secret)) => {
                let mut secret = BTreeMap::clone(&secret);
                if CLIENT_CERTIFICATE.iter().filter_map(|key| secret.remove(*key)).count() > 0 {
                    let remedy = "if the server asks for one, use a password or a token, or a `mirror` in `remotes`";
                    reference.warn("", "names a Secret with a client certificate, which is not used", remedy);
                }
                data.extend(secret);
            }
            Found::Absent => return Err(missing(reference, namespace)),
            Found::OutOfReach => {
                let message = format!("names {namespace}/Secret/{}, {OUT_OF_REACH}", reference.shown("name"));
                reference.warn("", &format!("{message}, so the login in `remotes` is used"), BRING_IN_REACH);
            }
        }
    }
    Ok((!data.is_empty()).then(|| Login(Arc::new(data))))
}

/// Empty only if the source asks for no verification.
pub(super) fn cosign_keys(spec: &Fields, namespace: &str, context: &dyn Context<'_>) -> Result<Vec<String>, Refused> {
    const USE_A_KEY: &str =
        "sign with a cosign key and name it in `verify.secretRef`, or fix the digest and remove `verify`";
    if !spec.has("verify") {
        return Ok(Vec::new());
    }
    let verify = spec.map("verify");
    let reference = verify.map("secretRef");
    if verify.text("provider").is_some_and(|provider| provider != "cosign") {
        return Err(verify.refuse("provider", "is not cosign, and no other is supported", USE_A_KEY));
    } else if !reference.exists() {
        return Err(spec.refuse("verify", "asks for keyless verification, which is not supported", USE_A_KEY));
    }
    // With a key, Flux does not look at these either.
    verify.pass(&["matchOIDCIdentity", "trustedRootSecretRef"]);
    let data = match context.data(&reference, DataKind::Secret, namespace, reference.required("name")?)? {
        Found::Present(data) => data,
        Found::Absent => return Err(missing(&reference, namespace)),
        Found::OutOfReach => {
            let message = format!("names {namespace}/Secret/{}, {OUT_OF_REACH}", reference.shown("name"));
            return Err(reference.refuse("", &message, BRING_IN_REACH));
        }
    };
    let keys: Vec<_> =
        data.iter().filter(|(key, _)| key.ends_with(".pub")).map(|(_, text)| text.real().clone()).collect();
    if keys.is_empty() {
        return Err(reference.refuse(
            "",
            "names a Secret with no public key",
            "add one, under a key that ends in `.pub`",
        ));
    }
    Ok(keys)
}

fn missing(reference: &Fields, namespace: &str) -> Refused {
    let message =
        format!("names {namespace}/Secret/{}, which is neither in git nor in the cluster", reference.shown("name"));
    reference.refuse("", &message, "create it")
}
