//! Strategic merge patches for built-in kinds, and JSON merge patches for the others.
//!
//! Only kubectl can do this besides, and nothing else here needs it.

use serde_json::{Map, Value};

use crate::kinds;
use crate::object::Object;

pub(super) const ELEMENT_ORDER: &str = "$setElementOrder/";
const DELETE_FROM_LIST: &str = "$deleteFromPrimitiveList/";

#[derive(Debug, thiserror::Error)]
pub(super) enum MergeError {
    #[error("an item of `{list}` has no `{key}` to merge it by")]
    NoKey { list: String, key: &'static str },
    #[error("`$patch` is neither `delete` nor `replace`")]
    UnknownDirective,
}

/// How the lists of one kind are patched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    /// Each is replaced whole.
    JsonMerge,
    Strategic,
    Service,
}

impl Strategy {
    pub fn of(object: &Object) -> Strategy {
        match object.group() {
            "" if object.kind() == "Service" => Strategy::Service,
            group if kinds::merges_strategically(group) => Strategy::Strategic,
            _ => Strategy::JsonMerge,
        }
    }

    /// The field by which the items of a list are merged: the `patchMergeKey` of the Kubernetes types.
    pub fn merge_key(self, list: &str) -> Option<&'static str> {
        Some(match list {
            _ if self == Strategy::JsonMerge => return None,
            "containers"
            | "initContainers"
            | "ephemeralContainers"
            | "env"
            | "volumes"
            | "imagePullSecrets"
            | "schedulingGates"
            | "resourceClaims"
            | "secrets"
            | "webhooks"
            | "matchConditions"
            | "variables" => "name",
            "ports" if self == Strategy::Service => "port",
            "ports" => "containerPort",
            "volumeMounts" => "mountPath",
            "volumeDevices" => "devicePath",
            "hostAliases" => "ip",
            "topologySpreadConstraints" => "topologyKey",
            "ownerReferences" => "uid",
            _ => return None,
        })
    }

    pub fn merge(self, target: &mut Value, patch: &Value) -> Result<(), MergeError> {
        let Value::Object(patch) = patch else {
            *target = patch.clone();
            return Ok(());
        };
        let mut map = if let Value::Object(map) = target.take() { map } else { Map::new() };
        let directive = |name: &str| patch.get(name).filter(|_| self != Strategy::JsonMerge);
        match directive("$patch").map(Value::as_str) {
            None => {}
            Some(Some("replace")) => map.clear(),
            Some(Some("delete")) => {
                *target = Value::Object(Map::new());
                return Ok(());
            }
            Some(_) => return Err(MergeError::UnknownDirective),
        }
        if let Some(Value::Array(kept)) = directive("$retainKeys") {
            map.retain(|key, _| kept.iter().any(|kept| kept == key));
        }
        for (key, change) in patch {
            if directive(key).is_some() && key.starts_with('$') {
                self.list_directive(&mut map, key, change, patch)?;
            } else if change.is_null() {
                map.remove(key);
            } else if let (Value::Array(changes), Some(Value::Array(items))) = (change, map.get_mut(key)) {
                self.merge_list(key, items, changes, directive(&format!("{ELEMENT_ORDER}{key}")))?;
            } else {
                self.merge(map.entry(key).or_insert(Value::Null), change)?;
            }
        }
        *target = Value::Object(map);
        Ok(())
    }

    fn list_directive(
        self,
        map: &mut Map<String, Value>,
        key: &str,
        argument: &Value,
        patch: &Map<String, Value>,
    ) -> Result<(), MergeError> {
        if let Some(Value::Array(items)) = key.strip_prefix(DELETE_FROM_LIST).and_then(|list| map.get_mut(list)) {
            items.retain(|item| !argument.as_array().is_some_and(|gone| gone.contains(item)));
        }
        // An order that comes with changes to the list is applied with them.
        if let Some(list) = key.strip_prefix(ELEMENT_ORDER).filter(|list| !patch.contains_key(*list))
            && let Some(Value::Array(items)) = map.get_mut(list)
        {
            self.merge_list(list, items, &[], Some(argument))?;
        }
        Ok(())
    }

    fn merge_list(
        self,
        list: &str,
        items: &mut Vec<Value>,
        changes: &[Value],
        order: Option<&Value>,
    ) -> Result<(), MergeError> {
        let key = self.merge_key(list);
        let directed = |change: &&Value, directive: &str| change["$patch"] == directive;
        let merges_strings = list == "finalizers" && self != Strategy::JsonMerge;
        // The ports of a NetworkPolicy or of Endpoints share only their name with those that are merged.
        let merges = merges_strings || key.is_some_and(|key| items.iter().all(|item| item.get(key).is_some()));
        if !merges || changes.iter().any(|change| directed(&change, "replace")) {
            let directive_free = changes.iter().filter(|change| key.is_none() || change.get("$patch").is_none());
            if order.is_none() || !changes.is_empty() {
                *items = directive_free.cloned().collect();
            }
            return Ok(());
        }
        let id = |item: &Value| key.map_or(item, |key| &item[key]).clone();
        if let Some(key) = key.filter(|key| changes.iter().any(|change| change.get(key).is_none())) {
            return Err(MergeError::NoKey { list: list.to_owned(), key });
        }
        let (deletions, changes): (Vec<_>, Vec<_>) = changes.iter().partition(|change| directed(change, "delete"));
        items.retain(|item| !deletions.iter().any(|gone| id(gone) == id(item)));
        let before: Vec<Value> = items.iter().map(id).collect();
        for change in &changes {
            match items.iter_mut().find(|item| id(item) == id(change)) {
                Some(item) => self.merge(item, change)?,
                None => items.push((*change).clone()),
            }
        }
        let wanted: Vec<Value> = match order.and_then(Value::as_array) {
            Some(order) => order.iter().map(id).collect(),
            None => changes.into_iter().map(id).collect(),
        };
        *items = arrange(std::mem::take(items), &before, &wanted, &id);
        Ok(())
    }
}

/// The patch's items go in the `wanted` order. Any other goes before the next of them only if it was `before` it.
fn arrange(items: Vec<Value>, before: &[Value], wanted: &[Value], id: &dyn Fn(&Value) -> Value) -> Vec<Value> {
    let position = |order: &[Value], item: &Value| order.iter().position(|other| *other == id(item));
    let (mut named, others): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| position(wanted, item).is_some());
    named.sort_by_key(|item| position(wanted, item));
    let (mut others, mut arranged) = (others.into_iter().peekable(), Vec::new());
    for item in named {
        let was_at = position(before, &item);
        arranged.extend(std::iter::from_fn(|| others.next_if(|other| position(before, other) < was_at)));
        arranged.push(item);
    }
    arranged.extend(others);
    arranged
}
