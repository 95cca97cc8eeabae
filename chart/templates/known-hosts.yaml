{{- $plan := include "croft.plan" . | fromJson }}
{{- /* Only for a container that mounts Flux's `sshdir`: the agent reads the value itself. */}}
{{- with (include "croft.pod" $plan | fromJson).fluxVolumes.sshdir }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .configMap.name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "croft.labels" $ | nindent 4 }}
data:
  known_hosts: {{ get $plan.v "ssh.known_hosts" | trim | printf "%s\n" | toJson }}
{{- end }}
