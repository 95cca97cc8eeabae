{{- $name := .Values.nameOverride | default "flux" }}
{{- $full := .Values.fullnameOverride | default (contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name)) }}
{{- $selector := dict "app" $name "release" .Release.Name | toJson }}
{{- range $suffix, $container := dict "" "flux" "-memcached" "memcached" }}
{{- $labels := dict "app" (print $name $suffix) "release" $.Release.Name | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $full }}{{ $suffix }}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: {{ $full }}
      terminationGracePeriodSeconds: 0
      containers: [{name: {{ $container }}, image: "localhost/busybox:1"}]
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $full }}}
spec:
  type: {{ (.Values.service).type | default "ClusterIP" }}
  selector: {{ $selector }}
  ports: [{name: http, port: 3030, targetPort: http, protocol: TCP}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $full }}}
---
# Flux bound a wildcard Role, which a namespace admin could not install here.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $full }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: {{ $full }}, namespace: {{ .Release.Namespace }}}]
{{- if not .Values.git.secretName }}
---
apiVersion: v1
kind: Secret
type: Opaque
metadata: {name: {{ $full }}-git-deploy}
{{- end }}
