//! What a chart reads of the cluster. Each thing is read once, so that all renders of a revision agree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Answer, Host, Query, fields};
use crate::object::Object;
use crate::options::Capabilities;
use crate::render::STAND_IN;

const MOST_LOOKUPS: usize = 1000;

/// What a revision has seen of the cluster, apart from its own objects.
#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Seen {
    capabilities: Option<[u8; 32]>,
    answers: Vec<(Query, [u8; 32])>,
}

impl Seen {
    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }
}

/// How a lookup is answered.
#[derive(Clone, Copy)]
pub(super) enum View<'a> {
    Live,
    /// As it was before these were installed.
    Without(&'a [Object]),
    /// With a harmless value for each of a Secret's.
    StandIns,
    NoSecrets,
}

pub(super) struct Lookups<'a> {
    host: &'a dyn Host,
    /// Where an object goes that names no namespace.
    namespace: &'a str,
    /// The objects of earlier revisions, the newest first.
    earlier: Vec<&'a Object>,
    answers: Mutex<BTreeMap<Query, Answer>>,
    /// What the chart itself has asked for.
    asked: Mutex<BTreeSet<Query>>,
}

impl<'a> Lookups<'a> {
    pub fn new(host: &'a dyn Host, namespace: &'a str, earlier: Vec<&'a Object>) -> Self {
        Self { host, namespace, earlier, answers: Mutex::default(), asked: Mutex::default() }
    }

    fn read(&self, query: &Query) -> Result<Answer, String> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = answers.get(query) {
            return Ok(answer.clone());
        }
        if answers.len() >= MOST_LOOKUPS {
            return Err(format!("the chart looks up more than {MOST_LOOKUPS} things"));
        }
        let answer = self.host.look_up(query).map_err(|cause| format!("cannot look up {}: {cause}", shown(query)))?;
        Ok(answers.entry(query.clone()).or_insert(answer).clone())
    }

    /// The object as the cluster has it.
    pub fn live(&self, object: &Object) -> Result<Option<Value>, String> {
        Ok(found(self.read(&self.query_for(object))?))
    }

    pub fn live_of_its_kind(&self, object: &Object) -> Result<Vec<Value>, String> {
        let list = found(self.read(&Query { name: None, ..self.query_for(object) })?);
        Ok(list.and_then(|mut list| list["items"].as_array_mut().map(std::mem::take)).unwrap_or_default())
    }

    /// The object as each kept revision has made it, the newest first.
    pub fn versions(&self, object: &Object) -> Result<Vec<Value>, String> {
        let (query, mut versions) = (self.query_for(object), Vec::new());
        for earlier in self.earlier.iter().filter(|earlier| self.is_meant(&query, earlier)) {
            // What a standalone render made at random, the cluster may have otherwise.
            let live = if earlier.volatile_paths().is_empty() { None } else { self.live(object)? };
            versions.extend(live.or_else(|| (!earlier.has_lost_values()).then(|| fields::folded(earlier))));
        }
        Ok(versions)
    }

    /// The answer to a chart's `lookup`.
    pub fn answer(&self, query: &Query, view: View<'_>) -> Result<Option<Value>, String> {
        if !self.host.allows_lookup() {
            return Ok(None);
        }
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).insert(query.clone());
        let is_for_secrets = is_for_secrets(query);
        // A chart that finds its Secret gone would make other passwords, or refuse to upgrade.
        let remembered = || {
            let earlier = self.earlier.iter().find(|earlier| is_for_secrets && self.is_meant(query, earlier));
            earlier.filter(|earlier| !earlier.has_lost_values()).map(|earlier| fields::folded(earlier))
        };
        let mut answer = match self.read(query)? {
            Answer::Nothing => remembered(),
            other => found(other),
        };
        match view {
            View::Without(own) if own.iter().any(|object| self.is_meant(query, object)) => answer = None,
            View::Without(own) => answer.iter_mut().for_each(|list| self.leave_out(query, list, own)),
            View::StandIns if is_for_secrets => answer.iter_mut().for_each(make_harmless),
            View::NoSecrets if is_for_secrets => answer = None,
            View::Live | View::StandIns | View::NoSecrets => {}
        }
        Ok(answer)
    }

    fn asked(&self) -> Vec<Query> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub fn has_read_a_secret(&self) -> bool {
        self.asked().iter().any(|query| is_for_secrets(query) && matches!(self.answer(query, View::Live), Ok(Some(_))))
    }

    pub fn was_asked_for(&self, object: &Object) -> bool {
        self.asked().iter().any(|query| self.is_meant(query, object))
    }

    /// Each lookup that was not made, and why.
    pub fn out_of_scope(&self) -> Vec<(String, String)> {
        let refusal = |query: &Query| match self.read(query) {
            Ok(Answer::OutOfScope(why)) => Some((shown(query), why)),
            _ => None,
        };
        self.asked().iter().filter_map(refusal).collect()
    }

    pub fn seen(&self, capabilities: Option<&Capabilities>, own: &[Object]) -> Result<Seen, String> {
        let foreign = self.asked().into_iter().filter(|query| !own.iter().any(|object| self.is_meant(query, object)));
        let answers = foreign.map(|query| self.digest(&query, own).map(|digest| (query, digest)));
        Ok(Seen { capabilities: Some(digest_of(capabilities)), answers: answers.collect::<Result<_, _>>()? })
    }

    /// Whether the chart would see the same again.
    pub fn is_as_seen(&self, seen: &Seen, capabilities: Option<&Capabilities>, own: &[Object]) -> Result<bool, String> {
        for (query, digest) in seen.answers.iter().filter(|_| self.host.allows_lookup()) {
            if self.digest(query, own)? != *digest {
                return Ok(false);
            }
        }
        Ok(seen.capabilities.is_none_or(|seen| seen == digest_of(capabilities)))
    }

    fn digest(&self, query: &Query, own: &[Object]) -> Result<[u8; 32], String> {
        let mut answer = found(self.read(query)?).unwrap_or_default();
        self.leave_out(query, &mut answer, own);
        each_object(&mut answer, |object| {
            object.pointer_mut("/metadata/resourceVersion").map(Value::take);
        });
        Ok(Sha256::digest(answer.to_string()).into())
    }

    fn leave_out(&self, query: &Query, list: &mut Value, own: &[Object]) {
        let is_own = |item: &Value| {
            let text = |name| item["metadata"][name].as_str().map(str::to_owned);
            let one = Query { namespace: text("namespace"), name: text("name"), ..query.clone() };
            own.iter().any(|object| self.is_meant(&one, object))
        };
        if let Some(items) = list.get_mut("items").and_then(Value::as_array_mut).filter(|_| query.name.is_none()) {
            items.retain(|item| !is_own(item));
        }
    }

    fn query_for(&self, object: &Object) -> Query {
        Query::for_object(object, object.namespace().unwrap_or(self.namespace))
    }

    fn is_meant(&self, query: &Query, object: &Object) -> bool {
        let group = query.api_version.split_once('/').map_or("", |(group, _)| group);
        (group, &*query.kind, query.name.as_deref()) == (object.group(), object.kind(), Some(object.name()))
            && query
                .namespace
                .as_ref()
                .is_none_or(|namespace| namespace == object.namespace().unwrap_or(self.namespace))
    }
}

fn found(answer: Answer) -> Option<Value> {
    if let Answer::Found(value) = answer { Some(value) } else { None }
}

fn is_for_secrets(query: &Query) -> bool {
    (&*query.api_version, &*query.kind) == ("v1", "Secret")
}

fn shown(Query { kind, namespace, name, .. }: &Query) -> String {
    let what = name.as_ref().map_or_else(|| format!("every {kind}"), |name| format!("the {kind} {name}"));
    namespace.as_ref().map_or_else(|| what.clone(), |namespace| format!("{what} in {namespace}"))
}

fn digest_of(capabilities: Option<&Capabilities>) -> [u8; 32] {
    Sha256::digest(json!(capabilities.map(|cluster| (&cluster.kube_version, &cluster.api_versions))).to_string()).into()
}

fn each_object(answer: &mut Value, edit: impl Fn(&mut Value)) {
    edit(answer);
    answer.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten().for_each(edit);
}

fn make_harmless(answer: &mut Value) {
    each_object(answer, |secret| {
        let values =
            secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut());
        values.for_each(|value| *value = STANDARD.encode(STAND_IN).into());
        // kubectl keeps a copy of the whole Secret there.
        if let Some(copy) =
            secret.pointer_mut("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration")
        {
            *copy = "{}".into();
        }
    });
}
