{{/*
What the values add to the pod, made to fit it, as JSON. Fails on what the API server would refuse: by then Helm would
have changed the other objects. Takes the plan.
*/}}
{{- define "croft.pod" -}}
  {{- $v := .v }}
  {{- $init := list }}
  {{- range $name, $container := $v.initContainers | default dict }}{{ $init = append $init (set $container "name" $name) }}{{ end }}
  {{- $others := concat $init ($v.extraContainers | default list) }}
  {{- range $others }}
    {{- if eq (toString .name) "croft" }}{{ fail "extraContainers or initContainers has a container named croft, as the agent's is; rename it" }}{{ end }}
    {{- /* The pod's runAsNonRoot would keep it from starting. */}}
    {{- $context := .securityContext | default dict }}
    {{- if and (eq (toJson $context.runAsUser) "0") (not (hasKey $context "runAsNonRoot")) }}{{ $_ := set $context "runAsNonRoot" false }}{{ end }}
  {{- end }}

  {{- /* A mount of the user's at the same path replaces the chart's. */}}
  {{- $scratch := dict "/tmp" "croft-tmp" }}
  {{- $_ := set $scratch .cacheDir "croft-cache" }}
  {{- $dockercfg := and (get $v "registry.dockercfg.enabled") (get $v "registry.dockercfg.secretName") }}
  {{- range $v.extraVolumeMounts | default list }}
    {{- $_ := unset $scratch .mountPath }}
    {{- if or (eq .mountPath "/etc/croft") (and $dockercfg (eq .mountPath "/dockercfg/")) }}
      {{- fail (printf "extraVolumeMounts: the chart has its own mount at %s; choose another path" .mountPath) }}
    {{- end }}
  {{- end }}

  {{- $known := concat (list "croft-config") (values $scratch) }}
  {{- if $dockercfg }}{{ $known = append $known "croft-dockercfg" }}{{ end }}
  {{- range $v.extraVolumes | default list }}
    {{- if has .name $known }}{{ fail (printf "extraVolumes: the pod already has a volume named %s; rename it" .name) }}{{ end }}
    {{- $known = append $known .name }}
  {{- end }}

  {{- $plan := . }}
  {{- $ofFlux := include "croft.pod.fluxVolumes" . | fromJson }}
  {{- $kept := dict }}
  {{- range $container := append $others (dict "name" "croft" "volumeMounts" $v.extraVolumeMounts) }}
    {{- range $container.volumeMounts | default list }}
      {{- if has .name $known }}
      {{- else if and $plan.compat (hasKey $ofFlux .name) }}
        {{- $_ := set $kept .name (get $ofFlux .name) }}
      {{- else }}
        {{- $hint := hasKey $ofFlux .name | ternary ", or set compat: flux-v1 to get Flux's" "" }}
        {{- fail (printf "the container %s mounts the volume %s, which the pod does not have; add it to extraVolumes%s" $container.name .name $hint) }}
      {{- end }}
    {{- end }}
  {{- end }}

  {{- $annotations := $v.annotations | default dict }}
  {{- $profile := "container.apparmor.security.beta.kubernetes.io/" }}
  {{- $hasFlux := false }}
  {{- range $others }}{{ $hasFlux = or $hasFlux (eq (toString .name) "flux") }}{{ end }}
  {{- if and (hasKey $annotations (print $profile "flux")) (not $hasFlux) }}
    {{- $annotations = merge (omit $annotations (print $profile "flux")) (dict (print $profile "croft") (get $annotations (print $profile "flux"))) }}
  {{- end }}

  {{- $env := $v.extraEnvs | default list }}
  {{- $hasPodName := false }}
  {{- range $env }}{{ $hasPodName = or $hasPodName (eq (toString .name) "POD_NAME") }}{{ end }}
  {{- if not $hasPodName }}
    {{- $env = prepend $env (dict "name" "POD_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name"))) }}
  {{- end }}

  {{- dict "initContainers" $init "extraContainers" $v.extraContainers "scratch" $scratch "dockercfg" $dockercfg
    "fluxVolumes" $kept "annotations" $annotations "env" $env | toJson }}
{{- end }}

{{/*
The volumes that Flux's pod had with these values, by name. croft needs none, but a sidecar may mount them.
*/}}
{{- define "croft.pod.fluxVolumes" -}}
  {{- $v := .v }}
  {{- $key := $v.secretNameWritten | default (printf "%s-git-deploy" .fluxName) }}
  {{- $volumes := dict "git-key" (dict "secret" (dict "secretName" $key "defaultMode" 0400)) "git-keygen" (dict "emptyDir" (dict "medium" "Memory")) }}
  {{- if get $v "ssh.known_hosts" }}
    {{- $_ := set $volumes "sshdir" (dict "configMap" (dict "name" (printf "%s-ssh-config" .fluxName) "defaultMode" 0600)) }}
  {{- end }}
  {{- with and (get $v "registry.dockercfg.enabled") (get $v "registry.dockercfg.secretName") }}
    {{- $_ := set $volumes "docker-credentials" (dict "secret" (dict "secretName" .)) }}
  {{- end }}
  {{- with get $v "gpgKeys.secretName" }}
    {{- $_ := set $volumes "gpg-keys" (dict "secret" (dict "secretName" . "defaultMode" 0400)) }}
  {{- end }}
  {{- with get $v "gpgKeys.configMapName" }}
    {{- $_ := set $volumes "gpg-public-keys" (dict "configMap" (dict "name" . "defaultMode" 0400)) }}
  {{- end }}
  {{- toJson $volumes }}
{{- end }}
