{{- $plan := include "croft.plan" . | fromJson }}
{{- $own := .Release.Namespace }}
{{- $clusterRole := get $plan.v "clusterRole.name" }}
{{- /*
A binding's name includes its role, since roleRef cannot change.
Outside the release namespace it includes that too, since other tenants may use the same release name.
*/}}
{{- $bindings := list }}
{{- if has $plan.role (list "admin" "full") }}
  {{- range $namespace := $plan.namespaces }}
    {{- $name := list $plan.name $plan.role (ne $namespace $own | ternary $own "") | compact | join "-" }}
    {{- $role := eq $plan.role "admin" | ternary (dict "kind" "ClusterRole" "role" "admin") (dict "kind" "Role" "role" $name "create" true) }}
    {{- $bindings = append $bindings (merge (dict "name" $name "namespace" $namespace) $role) }}
  {{- end }}
{{- end }}
{{- with $rules := get $plan.v "rbac.extraRules" }}
  {{- if eq $plan.role "none" }}{{ fail "rbac.extraRules needs rbac.role: admin; with no role from the chart, bind those rules yourself" }}{{ end }}
  {{- range $namespace := eq $plan.role "admin" | ternary $plan.namespaces list }}
    {{- $name := list $plan.name "extra" (ne $namespace $own | ternary $own "") | compact | join "-" }}
    {{- $bindings = append $bindings (dict "name" $name "namespace" $namespace "kind" "Role" "role" $name "create" true "rules" $rules) }}
  {{- end }}
{{- end }}
{{- $existing := and $clusterRole (eq (toJson (get $plan.v "clusterRole.create")) "false") }}
{{- if or (eq $plan.role "cluster") (and $existing (ne $plan.role "none")) }}
  {{- $name := list $plan.name ($clusterRole | default "cluster") $own | join "-" }}
  {{- $bindings = append $bindings (dict "name" $name "kind" "ClusterRole" "role" ($clusterRole | default $name) "create" (not $existing)) }}
{{- end }}

{{- range $bindings }}
{{- /* Without the version: a namespace admin may upgrade only while rights beyond theirs stay untouched. */}}
{{- $labels := include (hasKey . "rules" | ternary "croft.selector" "croft.labels") $ }}
{{- if .create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ quote .role }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
rules:
  {{- if .rules }}
  {{- toYaml .rules | nindent 2 }}
  {{- else }}
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
  {{- end }}
  {{- if not .namespace }}
  # Without this, croft could not apply a ClusterRole that grants /metrics.
  - nonResourceURLs: ["*"]
    verbs: ["*"]
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ quote .role }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $plan.account }}
    namespace: {{ quote $own }}
{{- end }}
