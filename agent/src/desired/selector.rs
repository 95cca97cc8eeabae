//! Which of an app's objects a rule is for, as a Kustomize target says it.

use croft_manifests::Object;
use croft_manifests::app::Selector;
use regex::Regex;
use serde_json::Value;

/// A selector that has been read.
pub(super) struct Matcher {
    /// For the group, the version, the kind, the namespace and the name.
    patterns: Vec<Option<Regex>>,
    labels: Vec<Requirement>,
    annotations: Vec<Requirement>,
}

/// One part of a label selector.
struct Requirement {
    key: String,
    /// With none, any value will do.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Matcher {
    /// Fails with the part that cannot be read.
    pub fn new(selector: &Selector) -> Result<Self, String> {
        let Selector { group, version, kind, namespace, name, labels, annotations } = selector;
        let pattern = |text: &Option<String>| {
            let whole =
                |text| Regex::new(&format!("^(?:{text})$")).map_err(|_| format!("`{text}` is no regular expression"));
            text.as_deref().map(whole).transpose()
        };
        let patterns = [group, version, kind, namespace, name].into_iter().map(pattern).collect::<Result<_, _>>()?;
        let all = |text: &Option<String>| requirements(text.as_deref().unwrap_or_default());
        Ok(Self { patterns, labels: all(labels)?, annotations: all(annotations)? })
    }

    pub fn matches(&self, object: &Object) -> bool {
        let version = object.api_version().rsplit('/').next().unwrap_or_default();
        let parts = [object.group(), version, object.kind(), object.namespace().unwrap_or_default(), object.name()];
        let has_labels = || {
            let whole = if self.labels.is_empty() { Value::Null } else { object.value() };
            self.labels.iter().all(|label| label.is_met_by(whole["metadata"]["labels"][&label.key].as_str()))
        };
        self.patterns.iter().zip(parts).all(|(pattern, part)| pattern.as_ref().is_none_or(|it| it.is_match(part)))
            && self.annotations.iter().all(|annotation| annotation.is_met_by(object.annotation(&annotation.key)))
            && has_labels()
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        let (is_absent, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest.trim_start()));
        let (key, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        let (operator, operand) = ["==", "=", "!=", "in", "notin", ""]
            .into_iter()
            .find_map(|operator| Some((operator, rest.trim_start().strip_prefix(operator)?.trim())))?;
        let values: Option<Vec<_>> = match operator {
            "" if operand.is_empty() => None,
            _ if is_absent || operator.is_empty() => return None,
            "in" | "notin" => {
                Some(operand.strip_prefix('(')?.strip_suffix(')')?.split(',').map(|it| it.trim().to_owned()).collect())
            }
            _ => Some(vec![operand.to_owned()]),
        };
        let is_valid = !key.is_empty() && values.iter().flatten().all(|value| value.chars().all(is_word));
        is_valid.then(|| Self {
            key: key.to_owned(),
            values,
            is_negated: is_absent || matches!(operator, "!=" | "notin"),
        })
    }

    fn is_met_by(&self, value: Option<&str>) -> bool {
        value.is_some_and(|value| self.values.as_ref().is_none_or(|all| all.iter().any(|it| it == value)))
            != self.is_negated
    }
}

fn requirements(text: &str) -> Result<Vec<Requirement>, String> {
    let mut is_in_set = false;
    let parts = text.split(|c| {
        is_in_set = c == '(' || (is_in_set && c != ')');
        c == ',' && !is_in_set
    });
    let parsed = parts.filter(|_| !text.trim().is_empty()).map(|part| Requirement::parse(part.trim()));
    parsed.collect::<Option<_>>().ok_or_else(|| format!("`{text}` is no label selector"))
}

#[cfg(test)]
mod tests {
    use croft_manifests::Source;
    use serde_json::json;

    use super::*;

    fn matches(selector: Selector) -> Result<bool, String> {
        let metadata =
            json!({"name": "web", "namespace": "shop", "labels": {"tier": "front"}, "annotations": {"a/b": "c"}});
        let object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata});
        Ok(Matcher::new(&selector)?.matches(&Object::from_value(object, Source::file("a.yaml")).unwrap()))
    }

    #[test]
    fn a_pattern_must_match_the_whole_value() {
        for (name, expected) in [("web", true), ("we", false), ("we|x", false), ("w.*", true), ("db|web", true)] {
            let (group, version) = (Some("apps".into()), Some("v1".into()));
            assert_eq!(
                matches(Selector { name: Some(name.into()), group, version, ..Selector::default() }),
                Ok(expected)
            );
        }
        assert_eq!(matches(Selector { group: Some(String::new()), ..Selector::default() }), Ok(false));
        assert!(matches(Selector { kind: Some("(".into()), ..Selector::default() }).is_err());
    }

    #[test]
    fn labels_and_annotations_are_selected_as_kubernetes_does() {
        let labelled = |text: &str| matches(Selector { labels: Some(text.into()), ..Selector::default() });
        for text in ["", "tier", "tier=front", "tier == front", "tier in (back, front),!x", "x!=y", "x notin (y)"] {
            assert_eq!(labelled(text), Ok(true), "{text}");
        }
        for text in ["x", "!tier", "tier=back", "tier!=front", "tier,x in (a,b)", "tier notin (a,front)", "tier="] {
            assert_eq!(labelled(text), Ok(false), "{text}");
        }
        for text in ["=a", "tier in a", "!tier=front", "tier,", "tier>1", "a b", "tier in (a"] {
            assert!(labelled(text).is_err(), "{text}");
        }
        assert_eq!(matches(Selector { annotations: Some("a/b=c".into()), ..Selector::default() }), Ok(true));
    }
}
