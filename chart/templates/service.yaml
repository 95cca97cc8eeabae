{{- $plan := include "croft.plan" . | fromJson }}
{{- $v := $plan.v }}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $plan.service }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "croft.labels" . | nindent 4 }}
spec:
  {{- $type := get $v "service.type" | default "ClusterIP" }}
  type: {{ $type }}
  {{- if and (eq $type "ClusterIP") (eq (toJson (get $v "service.createClusterIP")) "false") }}
  clusterIP: None
  {{- end }}
  selector: {{- include "croft.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ get $v "service.port" | default 3030 | int }}
      targetPort: http
      protocol: TCP
{{- if get $v "prometheus.serviceMonitor.create" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $namespace := get $v "prometheus.serviceMonitor.namespace" | default .Release.Namespace }}
  name: {{ list $plan.service (ne $namespace .Release.Namespace | ternary .Release.Namespace "") | compact | join "-" | quote }}
  namespace: {{ quote $namespace }}
  labels:
    {{- $labels := list (include "croft.labels" . | fromYaml) (get $v "prometheus.serviceMonitor.additionalLabels") }}
    {{- include "croft.strings" $labels | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  selector:
    matchLabels: {{- include "croft.selector" . | nindent 6 }}
  endpoints:
    - port: http
      {{- range $field := list "interval" "scrapeTimeout" }}
      {{- with get $v (print "prometheus.serviceMonitor." $field) }}
      {{ $field }}: {{ quote . }}
      {{- end }}
      {{- end }}
{{- end }}
