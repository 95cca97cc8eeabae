//! The proof that an edit changed the intended images, and nothing but what follows from their tags.

use std::collections::{BTreeSet, HashMap};

use croft_manifests::{Object, Origin};
use croft_syntax::pointer;
use serde_json::Value;

use super::derived::{self, Difference};
use super::{Refusal, Update, same_object};

pub(super) fn only_images_changed(before: &[Object], after: &[Object], updates: &[&Update]) -> Result<(), Refusal> {
    let (pairs, added) = pair_up(before, after);
    // First, since the side effects of an edit in the wrong place are of no interest.
    for update in updates {
        let target = &update.target.object;
        let new = pairs.iter().find(|(old, _)| same_object(old, target)).and_then(|(_, new)| *new);
        if new.is_some_and(|new| new.value().pointer(&update.scan.slot.field) != Some(&update.new_value().into())) {
            return Err(Refusal::Failed(does_not_reach(target)));
        }
    }
    for (old, new) in pairs {
        check(old, new.ok_or_else(|| renames("remove", old))?, updates).map_err(Refusal::SideEffect)?;
    }
    added.first().map_or(Ok(()), |added| Err(renames("add", added)))
}

/// An object, and what has become of it.
type Pair<'a> = (&'a Object, Option<&'a Object>);

/// Each of `before`, and the objects that are new.
fn pair_up<'a>(before: &'a [Object], after: &'a [Object]) -> (Vec<Pair<'a>>, Vec<&'a Object>) {
    let identity = |object: &Object| (object.group().to_owned(), object.to_string());
    let mut unclaimed: HashMap<_, _> = after.iter().map(|object| (identity(object), object)).collect();
    let mut pairs: Vec<_> = before.iter().map(|old| (old, unclaimed.remove(&identity(old)))).collect();
    let mut added: Vec<_> = after.iter().filter(|object| unclaimed.contains_key(&identity(object))).collect();
    // A chart's Job is often named after the version that it is for.
    for (old, new) in pairs.iter_mut().filter(|(old, new)| new.is_none() && derived::runs_once(old)) {
        let is_it = |it: &&Object| it.kind() == old.kind() && it.source().path == old.source().path;
        *new = added.iter().position(is_it).map(|index| added.remove(index));
    }
    (pairs, added)
}

fn check(old: &Object, new: &Object, updates: &[&Update]) -> Result<(), String> {
    if old.json() == new.json() {
        return Ok(());
    }
    let (mut old_value, mut new_value) = (old.value(), new.value());
    let own = updates.iter().filter(|update| same_object(&update.target.object, old));
    for path in own.map(|update| &update.scan.slot.field).chain(old.volatile_paths()).chain(new.volatile_paths()) {
        for value in [&mut old_value, &mut new_value] {
            value.pointer_mut(path).map(Value::take);
        }
    }
    let mut found = Vec::new();
    differences(String::new(), &old_value, &new_value, &mut found);
    derived::check(old, &found, updates)
}

fn differences<'a>(at: String, old: &'a Value, new: &'a Value, found: &mut Vec<Difference<'a>>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                match ours.get(key).zip(theirs.get(key)) {
                    Some((old, new)) => differences(pointer::join(&at, key), old, new, found),
                    None => found.push(Difference { at: pointer::join(&at, key), old: &old[key], new: &new[key] }),
                }
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (old, new)) in ours.iter().zip(theirs).enumerate() {
                differences(format!("{at}/{index}"), old, new, found);
            }
        }
        _ => found.push(Difference { at, old, new }),
    }
}

fn does_not_reach(object: &Object) -> String {
    let remedy = match object.origin() {
        Origin::Chart { .. } => "write its current tag in a values file in git, and not in `render.helm.values`",
        _ => "set the tag where nothing overrides it",
    };
    format!("the edit does not reach {object}; {remedy}")
}

fn renames(verb: &str, object: &Object) -> Refusal {
    Refusal::SideEffect(format!(
        "the edit would also {verb} {object}; keep the tag out of that object's name and conditions, or update it by hand"
    ))
}
