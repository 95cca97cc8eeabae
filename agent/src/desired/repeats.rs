//! Lists that have one key twice. kubectl sends some of them as they are, but a server-side apply takes none.

use std::collections::HashMap;

use croft_manifests::Object;
use serde_json::Value;

use super::keyed_lists::{self, KeyedList, Twins};

/// These two bound the work that one manifest can cause.
const MOST_REPEATS: usize = 100;
const LONGEST_VARIABLE: usize = 128 << 10;

/// An item that is left out in favour of a later one.
#[derive(Debug)]
pub struct Repeat {
    /// The JSON pointer of its list.
    list: String,
    index: usize,
    pub warning: String,
}

/// What [`merge`] would leave out, or why the object cannot be applied.
pub(super) fn find(object: &Object) -> Result<Vec<Repeat>, String> {
    // Most objects have no list of two items, and need not be parsed.
    let may_have_one = ["},{", "\"finalizers\""].iter().any(|text| object.json().contains(text));
    if may_have_one { merge(&mut object.value(), object) } else { Ok(Vec::new()) }
}

/// Leaves one item for each key in `manifest`, which is that of `object`.
pub(super) fn merge(manifest: &mut Value, object: &Object) -> Result<Vec<Repeat>, String> {
    let mut repeats = Vec::new();
    for (pointer, list) in keyed_lists::of((object.group(), object.kind()), manifest) {
        let Some(Value::Array(items)) = manifest.pointer_mut(&pointer) else { continue };
        let (mut seen, mut dropped) = (HashMap::new(), Vec::new());
        for later in 0..items.len() {
            let Some(key) = list.key_of(&items[later]) else { continue };
            let Some(earlier) = seen.insert(key.clone(), later) else { continue };
            let key = if object.sensitive() { format!("the key of item {later}") } else { key };
            let fault = format!("{} has {key} twice", dotted(&pointer));
            let outcome = fold(list, &mut items[earlier..=later]).map_err(|remedy| format!("{fault}{remedy}"))?;
            if repeats.len() == MOST_REPEATS {
                return Err(format!("{fault}, and more than {MOST_REPEATS} items repeat a key. Remove the repeats"));
            }
            dropped.push(earlier);
            repeats.push(Repeat { list: pointer.clone(), index: earlier, warning: format!("{fault}; {outcome}") });
        }
        dropped.sort_unstable();
        dropped.into_iter().rev().for_each(|index| drop(items.remove(index)));
    }
    Ok(repeats)
}

/// Where a pointer into the manifest as written leads once `repeats` are left out. `None` if it is into one of them.
pub(super) fn relocate(repeats: &[Repeat], pointer: &str) -> Option<String> {
    let within = |repeat: &Repeat| {
        let below = pointer.strip_prefix(&repeat.list)?.strip_prefix('/')?;
        let (index, rest) = below.split_at(below.find('/').unwrap_or(below.len()));
        Some((repeat.list.clone(), index.parse::<usize>().ok()?, rest))
    };
    let Some((list, index, rest)) = repeats.iter().find_map(within) else { return Some(pointer.to_owned()) };
    let dropped = repeats.iter().filter(|repeat| repeat.list == list).map(|repeat| repeat.index);
    let before = dropped.clone().filter(|dropped| *dropped < index).count();
    (!dropped.into_iter().any(|dropped| dropped == index)).then(|| format!("{list}/{}{rest}", index - before))
}

/// Makes the first of `items` needless, given the last. Gives the end of the warning, or of the refusal.
fn fold(list: &KeyedList, items: &mut [Value]) -> Result<&'static str, &'static str> {
    const LATER: &str = "the later one is used. Remove the other";
    let [earlier, after @ ..] = items else { return Ok(LATER) };
    match (list.twins, after) {
        (Twins::Invalid, _) => Err(", which the API server refuses. Remove or rename one"),
        (Twins::Variables, after) => expand(earlier, after).map(|()| LATER).ok_or(
            ", and a `$(...)` refers to the first, which a server-side apply cannot keep. Give the first another name",
        ),
        // A Service or a probe may find the port by the name that would be lost.
        (Twins::Ports, [.., later])
            if ["name", "hostPort", "hostIP"].iter().any(|at| !earlier[at].is_null() && earlier[at] != later[at]) =>
        {
            Err(", with different names or host ports, and a server-side apply can keep only one. \
                 Remove one, and use the other in the Services and probes that name it")
        }
        (Twins::Hosts, [.., later]) => {
            let names = [&*earlier, &*later].map(|item| item["hostnames"].as_array().cloned().unwrap_or_default());
            if let Value::Object(fields) = later {
                fields.insert("hostnames".to_owned(), names.concat().into());
            }
            Ok("their host names are joined. Make them one item")
        }
        _ => Ok(LATER),
    }
}

/// Puts the value of `variable` where `after` refer to it, as the kubelet would. `None` if only the kubelet can.
fn expand(variable: &Value, after: &mut [Value]) -> Option<()> {
    let reference = format!("$({})", variable["name"].as_str()?);
    let literal = Some(variable["value"].as_str().unwrap_or_default());
    let literal = literal.filter(|text| variable["valueFrom"].is_null() && !text.contains('$'));
    for item in after {
        let Some(Value::String(text)) = item.get_mut("value") else { continue };
        // `$$` is an escaped `$`.
        let uses: usize = text.split("$$").map(|part| part.matches(&reference).count()).sum();
        if uses > 0 {
            let literal = literal.filter(|literal| uses.saturating_mul(literal.len()) <= LONGEST_VARIABLE)?;
            *text = Vec::from_iter(text.split("$$").map(|part| part.replace(&reference, literal))).join("$$");
        }
    }
    Some(())
}

/// As `spec.containers[0].env`.
fn dotted(pointer: &str) -> String {
    let step = |step: &str| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
    pointer.split('/').skip(1).map(step).collect::<String>().trim_start_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use croft_manifests::Source;
    use serde_json::json;

    use super::*;

    fn merged(variables: &[(&str, &str)]) -> Result<(Vec<String>, Vec<Repeat>), String> {
        let env: Value = variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let spec = json!({"containers": [{"name": "a", "env": env}]});
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
        let object = Object::from_value(pod.clone(), Source::file("")).unwrap();
        let repeats = merge(&mut pod, &object)?;
        let line = |item: &Value| format!("{}={}", item["name"].as_str().unwrap(), item["value"].as_str().unwrap());
        Ok((pod["spec"]["containers"][0]["env"].as_array().unwrap().iter().map(line).collect(), repeats))
    }

    #[test]
    fn a_reference_keeps_the_value_that_it_had() {
        let env = [("A", "1"), ("B", "$(A) $$(A)"), ("A", "$(A):2"), ("A", "$(A):3"), ("C", "$(A)")];
        assert_eq!(merged(&env).unwrap().0, ["B=1 $$(A)", "A=1:2:3", "C=$(A)"]);
        assert!(merged(&[("A", "$(X)"), ("A", "$(A):2")]).unwrap_err().contains("another name"));
    }

    #[test]
    fn a_value_cannot_double_without_end() {
        let env = [&[("A", "x")][..], &[("A", "$(A)$(A)"); 60]].concat();
        assert!(merged(&env).is_err());
    }

    #[test]
    fn a_pointer_follows_its_item() {
        let (_, repeats) = merged(&[("X", ""), ("A", "1"), ("B", ""), ("A", "2")]).unwrap();
        let at = |index| format!("/spec/containers/0/env/{index}/value");
        assert_eq!([0, 1, 2, 3].map(|n| relocate(&repeats, &at(n))), [Some(at(0)), None, Some(at(1)), Some(at(2))]);
    }
}
