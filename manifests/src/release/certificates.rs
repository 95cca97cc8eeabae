//! When a generated certificate is kept, and when it is made anew.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::generated::{Part, Place, Slot, is_placed};
use crate::render::helm::Call;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Certificate {
    pub certificate: String,
    /// Absent for one that was found in the cluster without it.
    key: Option<String>,
    /// Stands for the names and the lifetime that it was made for. Absent if it was found with other names than are asked for.
    request: Option<[u8; 32]>,
}

/// A certificate and its key, as far as they are known.
type Pair<'a> = (Option<&'a String>, Option<&'a String>);

/// For each call, the certificate that it is to give again. One that was asked for with other names, or is old at `now`, is not.
pub(super) fn kept(
    calls: &[Call],
    places: &[Place],
    earlier: &BTreeMap<Slot, String>,
    known: &[Certificate],
    now: Option<u64>,
) -> Vec<Option<Call>> {
    let is_shown = |number, part| is_placed(places, |slot| slot == (number, part));
    let pair = |number: usize| {
        let key = earlier.get(&(number, Part::Key));
        let by_key =
            || known.iter().find(|entry| key.is_some() && entry.key.as_ref() == key).map(|entry| &entry.certificate);
        let certificate = earlier.get(&(number, Part::Cert)).or_else(by_key);
        let entry = known.iter().find(|entry| Some(&entry.certificate) == certificate);
        let is_outdated = certificate.zip(now).is_some_and(|(certificate, now)| {
            let fits = entry.map_or_else(
                || may_stand_for(certificate, &calls[number], known),
                |entry| entry.request == Some(request(&calls[number], calls)),
            );
            !fits || is_old(certificate, now)
        });
        let key = entry.and_then(|entry| entry.key.as_ref()).or(key);
        let lacks_a_half =
            (certificate.is_none() && is_shown(number, Part::Cert)) || (key.is_none() && is_shown(number, Part::Key));
        (!is_outdated && !lacks_a_half && certificate.or(key).is_some()).then_some((certificate, key))
    };
    let mut pairs: Vec<_> = (0..calls.len()).map(pair).collect();
    let signed: Vec<_> =
        calls.iter().enumerate().filter_map(|(leaf, call)| Some((leaf, issuer(call, calls)?))).collect();
    // A new certificate needs its issuer's key, and a new issuer that is shown must have signed the others.
    loop {
        let cannot_sign =
            |issuer: usize| pairs[issuer].is_some_and(|(certificate, key)| certificate.is_none() || key.is_none());
        let stale = signed.iter().find_map(|&(leaf, issuer)| match (pairs[leaf], pairs[issuer]) {
            (None, _) if cannot_sign(issuer) && is_shown(leaf, Part::Cert) => Some(issuer),
            (Some(_), None) if is_shown(issuer, Part::Cert) => Some(leaf),
            _ => None,
        });
        let Some(stale) = stale else { break };
        pairs[stale] = None;
    }
    let replay = |(pair, call): (Option<Pair<'_>>, &Call)| {
        let (certificate, key) = pair?;
        let half =
            |kept: Option<&String>, name| kept.map_or_else(|| call.value[name].clone(), |kept| kept.as_str().into());
        let value = json!({"Cert": half(certificate, "Cert"), "Key": half(key, "Key"), "isWhole": certificate.and(key).is_some()});
        Some(Call { value, ..call.clone() })
    };
    let mut kept: Vec<_> = pairs.iter().copied().zip(calls).map(replay).collect();
    // One that is shown nowhere must still not be signed with halves that do not match.
    for &(leaf, issuer) in &signed {
        if kept[leaf].is_none() && kept[issuer].as_ref().is_some_and(|issuer| issuer.value["isWhole"] == false) {
            kept[leaf] = Some(calls[leaf].clone());
        }
    }
    kept
}

/// What to remember of the certificates that a render shows.
pub(super) fn remembered(calls: &[Call], places: &[Place], known: &[Certificate]) -> Vec<Certificate> {
    let is_shown = |number| is_placed(places, |(placed, part)| placed == number && part != Part::Derived);
    let shown = calls.iter().enumerate().filter(|(number, _)| is_shown(*number));
    let remember = |(_, call): (_, &Call)| {
        let certificate = Part::Cert.of(call)?.to_owned();
        let key = Part::Key.of(call).filter(|_| call.value["isWhole"] != false).map(str::to_owned);
        let is_known = known.iter().any(|entry| entry.certificate == certificate && entry.request.is_some());
        let request = (is_known || may_stand_for(&certificate, call, known)).then(|| request(call, calls));
        Some(Certificate { certificate, key, request })
    };
    shown.filter_map(remember).collect()
}

/// For one that croft did not make. Where it has made others, a person has chosen this one, and it may have any names.
fn may_stand_for(certificate: &str, call: &Call, known: &[Certificate]) -> bool {
    let is_chosen = !known.is_empty() && known.iter().all(|entry| entry.certificate != certificate);
    let names =
        parse(certificate).and_then(|parsed| parsed.tbs_certificate().get_extension::<SubjectAltName>().ok()?);
    let has = |wanted: &Value| {
        let mut names = names.iter().flat_map(|(_, names)| &names.0);
        names.any(|name| matches!(name, GeneralName::DnsName(name) if wanted == name.as_str()))
    };
    // The names come just before the lifetime. An authority has its own name there, which is no list.
    let wanted = call.generator.days.and_then(|days| call.arguments.get(days - 1)?.as_array());
    is_chosen || wanted.into_iter().flatten().all(has)
}

/// Whether two thirds of its life are over.
fn is_old(certificate: &str, now: u64) -> bool {
    parse(certificate).is_some_and(|parsed| {
        let validity = parsed.tbs_certificate().validity();
        let [start, end] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
        now >= start + end.saturating_sub(start) / 3 * 2
    })
}

fn parse(pem: &str) -> Option<x509_cert::Certificate> {
    let encoded: String = pem.lines().filter(|line| !line.starts_with("-----")).collect();
    x509_cert::Certificate::from_der(&STANDARD.decode(encoded).ok()?).ok()
}

/// The number of the call that made the authority of `call`, if the chart made it.
fn issuer(call: &Call, calls: &[Call]) -> Option<usize> {
    let authority = call.arguments.get(call.generator.issuer?)?;
    calls.iter().position(|other| other.value["Cert"] == authority["Cert"])
}

/// Arguments that were generated themselves are left out, as they are new in the first render of each revision.
fn request(call: &Call, calls: &[Call]) -> [u8; 32] {
    let is_generated = |argument: &Value| {
        calls.iter().any(|other| match argument.get("Cert") {
            Some(certificate) => other.value["Cert"] == *certificate,
            None => other.value == *argument || (argument.is_string() && other.value["Key"] == *argument),
        })
    };
    let given: Vec<_> = call.arguments.iter().filter(|argument| !is_generated(argument)).collect();
    Sha256::digest(json!(given).to_string()).into()
}
