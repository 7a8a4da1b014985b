{{/* Returns JSON that maps each worker Deployment's name to its values, plus `group`, `track`, `pool` and `secretName`. */}}
{{- define "atta.workers" -}}
{{- $prefix := include "atta.name" . -}}
{{- $workers := dict -}}
{{- range $group := list "engine" "field" "edge" -}}
  {{- $name := printf "%s-%s" $prefix $group -}}
  {{- $_ := set $workers $name (merge (dict "group" $group "track" "stable" "secretName" $name) (get $.Values $group)) -}}
{{- end -}}
{{- $pools := merge (dict "default" dict) .Values.pools -}}
{{- range $pool, $_ := .Values.canary.images -}}
  {{- if not (hasKey $pools $pool) -}}{{- fail (printf "canary.images names %s, which is no pool" $pool) -}}{{- end -}}
{{- end -}}
{{- range $user, $_ := .Values.externalBroker.secrets -}}
  {{- if and (hasPrefix "agents-" $user) (not (hasKey $.Values.pools (trimPrefix "agents-" $user))) -}}
    {{- fail (printf "externalBroker.secrets.%s names nothing under `pools`" $user) -}}
  {{- end -}}
{{- end -}}
{{- range $pool, $own := $pools -}}
  {{- $suffix := ternary "" (printf "-%s" $pool) (eq $pool "default") -}}
  {{- $name := printf "%s-agents%s" $prefix $suffix -}}
  {{- $spec := merge (dict "group" "agents" "track" "stable" "pool" $pool "secretName" $name) (deepCopy $.Values.agents) -}}
  {{- if or (hasKey $own "secrets") (hasKey $own "existingSecret") -}}{{- $spec = omit $spec "secrets" "existingSecret" -}}{{- end -}}
  {{- range $key, $value := $own -}}{{- $_ := set $spec $key $value -}}{{- end -}}
  {{- $_ := set $workers $name $spec -}}
  {{- if $.Values.canary.enabled -}}
    {{- $canary := omit $spec "maxReplicas" -}}
    {{- $_ := set (set $canary "track" "canary") "replicas" $.Values.canary.replicas -}}
    {{- with get $.Values.canary.images $pool -}}{{- $_ := set $canary "image" . -}}{{- end -}}
    {{- /* Each canary has its own Deployment. A rolling update would keep the previous canary's pods if the new ones cannot start. */ -}}
    {{- $_ := set $canary "canary" (include "atta.canaryName" $ | sha256sum | trunc 6) -}}
    {{- $_ := set $workers (printf "%s-canary%s-%s" $prefix $suffix $canary.canary) $canary -}}
  {{- end -}}
{{- end -}}
{{- toJson $workers -}}
{{- end -}}

{{- define "atta.workerLabels" -}}
app.kubernetes.io/component: {{ .group }}
atta/track: {{ .track }}
{{- with .pool }}
atta/pool: {{ quote . }}
{{- end }}
{{- with .canary }}
atta/canary: {{ quote . }}
{{- end }}
{{- end -}}
