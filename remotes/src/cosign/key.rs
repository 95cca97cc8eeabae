//! A public key, as `cosign generate-key-pair` or `cosign import-key-pair` writes it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};

const SEQUENCE: u8 = 0x30;
const BIT_STRING: u8 = 0x03;

type Algorithms = &'static [&'static dyn VerificationAlgorithm];

/// By the content of the key's AlgorithmIdentifier (RFC 5480 and 3279). With an Ed25519 key, cosign
/// signs by Ed25519ph, which ring lacks.
static KINDS: [(&[u8], Algorithms); 3] = [
    (
        b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07",
        &[&signature::ECDSA_P256_SHA256_ASN1],
    ),
    // Older versions of cosign use SHA-256 with every curve.
    (
        b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x05\x2b\x81\x04\x00\x22",
        &[&signature::ECDSA_P384_SHA384_ASN1, &signature::ECDSA_P384_SHA256_ASN1],
    ),
    (b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00", &[&signature::RSA_PKCS1_2048_8192_SHA256]),
];

pub(super) struct Key {
    algorithms: Algorithms,
    bytes: Vec<u8>,
}

impl Key {
    /// `None` for what is not a SubjectPublicKeyInfo in PEM, of a kind that is supported.
    pub fn parse(pem: &str) -> Option<Self> {
        let (body, _) = pem.split_once("-----BEGIN PUBLIC KEY-----")?.1.split_once("-----END PUBLIC KEY-----")?;
        let der = STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
        let (identifier, rest) = element(element(&der, SEQUENCE)?.0, SEQUENCE)?;
        let bytes = element(rest, BIT_STRING)?.0.strip_prefix(&[0])?.to_vec();
        KINDS.iter().find(|(known, _)| *known == identifier).map(|&(_, algorithms)| Self { algorithms, bytes })
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.algorithms.iter().any(|kind| UnparsedPublicKey::new(*kind, &self.bytes).verify(message, signature).is_ok())
    }
}

/// The content of the DER element at the start, and what follows it.
fn element(der: &[u8], tag: u8) -> Option<(&[u8], &[u8])> {
    let (length, rest) = match der.strip_prefix(&[tag])? {
        [length @ 0..=0x7f, rest @ ..] | [0x81, length, rest @ ..] => (usize::from(*length), rest),
        [0x82, high, low, rest @ ..] => (usize::from(u16::from_be_bytes([*high, *low])), rest),
        _ => return None,
    };
    rest.split_at_checked(length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use ring::rand::SystemRandom;
    use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair, KeyPair};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_key_with_a_changed_or_a_missing_byte_accepts_nothing(at in 0..91usize, change in 1..=255u8) {
            let random = SystemRandom::new();
            let private = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
            let pair = EcdsaKeyPair::from_pkcs8(&P256, private.as_ref(), &random).unwrap();
            let signature = pair.sign(&random, b"text").unwrap();
            let accepts = |der: &[u8]| {
                let pem = format!("-----BEGIN PUBLIC KEY-----\r\n{}\r\n-----END PUBLIC KEY-----", STANDARD.encode(der));
                Key::parse(&pem).is_some_and(|key| key.has_signed(b"text", signature.as_ref()))
            };
            let mut der = [b"\x30\x59\x30\x13", KINDS[0].0, b"\x03\x42\x00", pair.public_key().as_ref()].concat();
            prop_assert!(accepts(&der) && !accepts(&der[..at]));
            der[at] ^= change;
            prop_assert!(!accepts(&der));
        }
    }
}
