//! A label selector, over parameters or over a cluster's labels.

use serde_json::{Map, Value};

use crate::argocd::text::entries;
use crate::reader::Fields;

pub(super) struct Selector(Vec<Requirement>);

struct Requirement {
    key: String,
    /// Absent if any value will do.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    pub fn read(selector: &Fields) -> Self {
        let mut requirements = Vec::new();
        for (key, value) in entries(selector, "matchLabels") {
            requirements.push(Requirement { key, values: Some(vec![value.real().clone()]), is_negated: false });
        }
        for expression in selector.maps("matchExpressions") {
            let listed = Vec::from_iter(expression.texts("values").into_iter().map(str::to_owned));
            let key = expression.required("key").unwrap_or_default().to_owned();
            let (values, is_negated) = match expression.text("operator").unwrap_or_default() {
                "In" => (Some(listed), false),
                "NotIn" => (Some(listed), true),
                "Exists" => (None, false),
                "DoesNotExist" => (None, true),
                _ => {
                    expression.refuse("operator", "is not an operator", "write In, NotIn, Exists or DoesNotExist");
                    continue;
                }
            };
            requirements.push(Requirement { key, values, is_negated });
        }
        Self(requirements)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Map<String, Value>) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let is_listed = |value: &Value| values.as_ref().is_none_or(|all| all.iter().any(|one| value == one));
            labels.get(key).is_some_and(is_listed) != *is_negated
        })
    }
}
