//! The JSON Web Token with which an App proves that it has its key.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::json;

use crate::Error;
use crate::app::{App, PRIVATE_KEY};

/// GitHub refuses a token that begins in its future or ends more than ten minutes into it. With this much on either
/// side of now, the two clocks may be almost five minutes apart.
const REACH_SECONDS: i64 = 290;

pub(crate) fn sign(app: &App, now: i64) -> Result<String, Error> {
    let key = key_in(&app.key)?;
    let issuer = app.issuer.parse::<u64>().map_or_else(|_| json!(app.issuer), |id| json!(id));
    let claims = json!({"iat": now - REACH_SECONDS, "exp": now + REACH_SECONDS, "iss": issuer});
    let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .map_err(|_| unfit("cannot sign"))?;
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

/// PKCS#1, which GitHub hands out, or PKCS#8. A PEM parser would need the line breaks, which YAML may have folded.
fn key_in(pem: &str) -> Result<RsaKeyPair, Error> {
    if pem.contains("ENCRYPTED PRIVATE KEY") || pem.contains("4,ENCRYPTED") {
        return Err(unfit("has a passphrase"));
    }
    let block = pem.split_once("PRIVATE KEY-----").and_then(|(_, rest)| rest.split_once("-----END"));
    let (block, _) = block.ok_or_else(|| unfit("holds no whole PEM key"))?;
    // Single quotes in YAML or a shell leave `\n` as two characters.
    let block = block.replace("\\n", "").replace("\\r", "").replace(|c: char| c.is_whitespace() || c == '=', "");
    let der = STANDARD_NO_PAD.decode(block).map_err(|_| unfit("holds no whole PEM key"))?;
    let key = RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der));
    key.map_err(|_| unfit("is not an RSA key of 2048 to 4096 bits"))
}

fn unfit(what: &str) -> Error {
    Error::new(format!("{PRIVATE_KEY} {what}"), "store the .pem file that GitHub made for the App")
}
