//! Where an Application's objects come from, and how its charts are rendered.

use super::*;

#[test]
fn a_chart_is_always_an_install_with_no_lookup_and_keeps_its_generated_values() {
    let t = tenant();
    let template = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: chart
data:
  key: '{{ .Values.key }} {{ .Release.IsInstall }} {{ .Release.Revision }} {{ lookup "v1" "ConfigMap" .Release.Namespace "chart" | len }}'
---
apiVersion: v1
kind: Secret
metadata:
  name: generated
data:
  password: {{ randAlphaNum 20 | b64enc }}
"#;
    let passwords = ["one", "two"].map(|value| {
        let app =
            application(&t, "chart").with("/spec/source/helm/parameters", json!([{"name": "key", "value": value}]));
        commit(&t, &[app], &[("chart/Chart.yaml", CHART_FILE.into()), ("chart/templates/a.yaml", template.into())]);
        t.croft.sync();
        t.croft.clear_cache();
        assert_eq!(settings(&t), [format!("chart={value} true 1 0")]);
        t.field("Secret/generated", "/data/password")
    });
    assert!(passwords[0].is_string() && passwords[0] == passwords[1]);
}
