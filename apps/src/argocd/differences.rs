//! An Application's `ignoreDifferences`.

use std::rc::Rc;

use croft_manifests::Object;
use croft_manifests::app::{AppPolicy, IgnoredFields, Selector};
use croft_syntax::pointer;

use super::glob::{self, Dialect, Glob};
use super::jq;
use super::text::items;
use crate::reader::{Fields, Ignores};

/// The jq expressions of one item, which become pointers in each object that it is for.
struct Rule {
    group: Glob,
    kind: Glob,
    namespace: Option<String>,
    name: Option<String>,
    paths: Vec<jq::Path>,
}

/// It needs the rest of the policy.
pub(super) fn read(spec: &Fields, policy: &mut AppPolicy) -> Option<Ignores> {
    let also_on_change = spec.at("syncPolicy").texts("syncOptions").contains(&"RespectIgnoreDifferences=true");
    // Without repairs, no difference is undone until git changes the object.
    let has_effect = also_on_change || !policy.tolerates_drift;
    let mut rules = Vec::new();
    for item in spec.maps("ignoreDifferences") {
        let unsupported = |at: &Fields, name, message| match has_effect {
            true => drop(at.refuse(
                "",
                message,
                "list the fields in `jsonPointers`; one that git does not set needs no rule",
            )),
            false => at.accept_as(name),
        };
        if !item.texts("managedFieldsManagers").is_empty() {
            unsupported(&item.at("managedFieldsManagers"), "managedFieldsManagers", "is not supported");
        }
        let mut paths = Vec::new();
        for (at, text) in items(&item, "jqPathExpressions") {
            match jq::Path::parse(text.real()) {
                Some(path) => paths.push(path),
                None => {
                    unsupported(&at, "jqPathExpressions", "is more than a path with `select`, which is not supported")
                }
            }
        }
        let pointers = Vec::from_iter(item.texts("jsonPointers").into_iter().map(str::to_owned));
        if !pointers.iter().all(|path| pointer::is_to_a_part(path)) {
            item.refuse("jsonPointers", "is not a list of JSON pointers", "write them as in [/spec/replicas]");
        }
        let [namespace, name] = ["namespace", "name"].map(|key| item.text(key));
        let pattern = |key, text: &str| {
            let pattern = Glob::parse(text, Dialect::Loose).zip(glob::expression(text, Dialect::Loose));
            pattern.ok_or_else(|| item.refuse(key, "is not a valid pattern", "correct it"))
        };
        let group = pattern("group", item.text("group").unwrap_or_default());
        let (Ok(group), Ok(kind)) = (group, item.required("kind").and_then(|kind| pattern("kind", kind))) else {
            continue;
        };
        if !pointers.is_empty() {
            let selector = selector(group.1, kind.1, namespace, name);
            policy.ignored.push(IgnoredFields { selector, pointers, also_on_change });
        }
        if !paths.is_empty() {
            let [namespace, name] = [namespace, name].map(|text| text.map(str::to_owned));
            rules.push(Rule { group: group.0, kind: kind.0, namespace, name, paths });
        }
    }
    (!rules.is_empty()).then(|| Rc::new(move |object: &Object| in_object(&rules, object, also_on_change)) as Ignores)
}

fn in_object(rules: &[Rule], object: &Object, also_on_change: bool) -> Option<IgnoredFields> {
    let is_for_it = |rule: &&Rule| {
        rule.group.matches(object.group())
            && rule.kind.matches(object.kind())
            && rule.namespace.as_deref().is_none_or(|namespace| object.namespace() == Some(namespace))
            && rule.name.as_deref().is_none_or(|name| object.name() == name)
    };
    let paths = Vec::from_iter(rules.iter().filter(is_for_it).flat_map(|rule| &rule.paths));
    let value = (!paths.is_empty()).then(|| object.value())?;
    let pointers = Vec::from_iter(paths.iter().flat_map(|path| path.pointers(&value)));
    let [group, kind] = [object.group(), object.kind()].map(regex::escape);
    let selector = selector(group, kind, object.namespace(), Some(object.name()));
    (!pointers.is_empty()).then_some(IgnoredFields { selector, pointers, also_on_change })
}

/// The group and the kind are regular expressions.
fn selector(group: String, kind: String, namespace: Option<&str>, name: Option<&str>) -> Selector {
    let [namespace, name] = [namespace, name].map(|text| text.map(regex::escape));
    Selector { group: Some(group), kind: Some(kind), namespace, name, ..Selector::default() }
}
