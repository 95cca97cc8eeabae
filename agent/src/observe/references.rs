//! Which ConfigMaps, Secrets and accounts an object names, by the API's naming conventions and wherever they stand.

use serde_json::Value;

use crate::model::key::{ACCOUNT, CONFIG_MAP, Kind, SECRET};

/// Calls `found` for each name in `value`, which is an object's `spec` or a part of it.
pub(super) fn in_spec(value: &Value, found: &mut dyn FnMut(Kind, &str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| in_spec(item, found)),
        Value::Object(fields) => {
            let by_kind = [CONFIG_MAP, SECRET].into_iter().find(|(_, kind)| value["kind"] == *kind);
            if let (Some(kind), Some(name)) = (by_kind, value["name"].as_str()) {
                found(kind, name);
            }
            for (field, child) in fields {
                if let Some(kind) = kind_named_by(field) {
                    let entries = child.as_array().map_or(std::slice::from_ref(child), Vec::as_slice);
                    let names = entries.iter().filter_map(|entry| entry.as_str().or(entry["name"].as_str()));
                    names.for_each(|name| found(kind, name));
                }
                in_spec(child, found);
            }
        }
        _ => {}
    }
}

/// Ingress controllers take further Secrets from annotations such as `auth-secret`, as `name` or `namespace/name`.
pub(super) fn in_annotation<'v>(name: &str, value: &'v str) -> Option<&'v str> {
    value.rsplit('/').next().filter(|_| name.ends_with("-secret"))
}

fn kind_named_by(field: &str) -> Option<Kind> {
    match field.to_ascii_lowercase().as_str() {
        "serviceaccountname" => Some(ACCOUNT),
        // The Gateway API's, and Istio's.
        "certificaterefs" | "credentialname" => Some(SECRET),
        // With these, operators name where a Secret comes from, or what they make.
        "secretstoreref" | "secretproviderclass" | "secretkey" | "secrettemplates" => None,
        lower if lower.contains("configmap") => Some(CONFIG_MAP),
        lower => lower.contains("secret").then_some(SECRET),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_way_to_use_a_config_map_or_a_secret_is_found() {
        let spec = json!({
            "containers": [{
                "env": [{"name": "secret", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}}],
                "envFrom": [{"configMapRef": {"name": "b"}}],
            }],
            "imagePullSecrets": [{"name": "c"}],
            "volumes": [
                {"secret": {"secretName": "d"}},
                {"projected": {"sources": [{"configMap": {"name": "e"}}]}},
                {"csi": {"nodePublishSecretRef": {"name": "f"}}},
            ],
        });
        let mut found = Vec::new();
        super::in_spec(&spec, &mut |(_, kind), name| found.push(format!("{kind}/{name}")));
        assert_eq!(found, ["Secret/a", "ConfigMap/b", "Secret/c", "Secret/d", "ConfigMap/e", "Secret/f"]);
    }
}
