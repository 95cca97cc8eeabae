//! Changes to the copy of a kustomization or of a plugin's settings, so that Kustomize needs no network and no Helm.

use std::collections::BTreeMap;

use serde_json::Value;

use super::references::fold;
use crate::diagnostic::{Diagnostic, Source};
use crate::yaml;

pub(super) const INFLATION_GENERATOR: &str = "HelmChartInflationGenerator";
const HELM_KEYS: [&str; 3] = ["helmcharts", "helmglobals", "helmchartinflationgenerator"];
/// The keys whose values name files and folders.
const REFERENCE_KEYS: &str = "resources bases components crds configurations patchesstrategicmerge generators \
                              transformers validators path paths targetfilepath files envs env";

#[derive(Default)]
pub(super) struct Rewrite {
    /// What takes the place of each reference.
    pub references: BTreeMap<String, String>,
    /// The files that will hold the objects of its charts.
    pub resources: Vec<String>,
    /// Whether it holds the settings of a chart.
    pub has_charts: bool,
}

impl Rewrite {
    pub fn is_empty(&self) -> bool {
        self.references.is_empty() && self.resources.is_empty() && !self.has_charts
    }

    pub fn apply(&self, content: &[u8], source: &Source) -> Result<Vec<u8>, Diagnostic> {
        let mut documents = Vec::new();
        for (_, mut document) in yaml::documents(content, source)? {
            if document["kind"] == INFLATION_GENERATOR {
                continue;
            }
            self.replace(&mut document, false);
            if let Some(fields) = document.as_object_mut() {
                fields.retain(|key, _| !HELM_KEYS.contains(&fold(key).as_str()));
                let key = fields.keys().find(|key| fold(key) == "resources").map_or("resources", String::as_str);
                if !self.resources.is_empty() {
                    let resources = fields.entry(key.to_owned()).or_insert(Value::Null);
                    if resources.is_null() {
                        *resources = Value::Array(Vec::new());
                    }
                    let added = self.resources.iter().cloned().map(Value::from);
                    resources.as_array_mut().into_iter().for_each(|list| list.extend(added.clone()));
                }
            }
            documents.push(yaml::emit(&document));
        }
        Ok(documents.join("---\n").into_bytes())
    }

    fn replace(&self, value: &mut Value, is_reference: bool) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| {
                self.replace(value, REFERENCE_KEYS.split_whitespace().any(|known| known == fold(key)));
            }),
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.replace(item, is_reference));
                // Nothing is left of inline settings that were all for charts.
                items.retain(|item| !is_reference || item != "");
            }
            Value::String(_) | Value::Number(_) if is_reference => {
                let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                self.references.get(&written).into_iter().for_each(|new| *value = new.as_str().into());
            }
            _ => {}
        }
    }
}
