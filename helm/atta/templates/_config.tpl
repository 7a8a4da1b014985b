{{/* Helm's toToml writes every number as a float, which atta refuses for a count. */}}
{{- define "atta.tomlValue" -}}
{{- $items := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- if not (kindIs "invalid" $value) -}}
      {{- $items = append $items (printf "%s = %s" (toJson $key) (include "atta.tomlValue" $value)) -}}
    {{- end -}}
  {{- end -}}
  {{- printf "{ %s }" (join ", " $items) -}}
{{- else if kindIs "slice" . -}}
  {{- range . -}}{{- $items = append $items (include "atta.tomlValue" .) -}}{{- end -}}
  {{- printf "[%s]" (join ", " $items) -}}
{{- else -}}
  {{- toRawJson . -}}
{{- end -}}
{{- end -}}

{{- define "atta.toml" -}}
{{- range $key, $value := . -}}
{{- if not (kindIs "invalid" $value) -}}
{{ toJson $key }} = {{ include "atta.tomlValue" $value }}
{{ end -}}
{{- end -}}
{{- end -}}

{{/* Returns one [[repos]] entry as JSON, with the pools that claim the repository or its roles. */}}
{{- define "atta.repo" -}}
{{- $name := .name -}}
{{- $repo := set (deepCopy (get .values.repos $name)) "name" $name -}}
{{- $roles := deepCopy (ternary $repo.roles .values.config.roles (hasKey $repo "roles") | default dict) -}}
{{- $claims := dict -}}
{{- range $pool, $spec := .values.pools -}}
  {{- if or (not $spec.repos) (has $name $spec.repos) -}}
    {{- range $role := $spec.roles | default (list "") -}}
      {{- $claim := printf "%s/%s" $role (ternary "all" "named" (not $spec.repos)) -}}
      {{- with get $claims $claim -}}
        {{- fail (printf "the pools %s and %s both claim %s" . $pool (trim (printf "%s %s" $name $role))) -}}
      {{- end -}}
      {{- $_ := set $claims $claim $pool -}}
      {{- if $role -}}
        {{- $chosen := get $claims (printf "%s/named" $role) | default $pool -}}
        {{- $_ := set $repo "roles" (set $roles $role (set (get $roles $role | default dict) "pool" $chosen)) -}}
      {{- else -}}
        {{- $_ := set $repo "pool" $pool -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $repo -}}
{{- end -}}

{{/* A canary's table replaces the whole stable table, so this first merges it with the repository's table. */}}
{{- define "atta.canaryConfig" -}}
{{- $canary := .values.canary.config -}}
{{- $all := mergeOverwrite (deepCopy .values.config) (include "atta.repo" . | fromJson) (deepCopy $canary) -}}
{{- range $key, $_ := $all -}}{{- if not (hasKey $canary $key) -}}{{- $_ := unset $all $key -}}{{- end -}}{{- end -}}
{{- include "atta.toml" $all -}}
{{- end -}}

{{- define "atta.canaryRepos" -}}
{{- .Values.canary.repos | default (keys .Values.repos | sortAlpha) | toJson -}}
{{- end -}}

{{- define "atta.config" -}}
{{- if not .Values.repos -}}{{- fail "set `repos`: a colony needs a repository" -}}{{- end -}}
{{- $named := .Values.canary.repos -}}
{{- range .Values.pools -}}{{- $named = concat $named (.repos | default list) -}}{{- end -}}
{{- range $named -}}
  {{- if not (hasKey $.Values.repos .) -}}{{- fail (printf "the repository %s is not in `repos`" .) -}}{{- end -}}
{{- end -}}
{{- $config := deepCopy .Values.config -}}
{{- $_ := set $config "colony" (set ($config.colony | default dict) "drain" (printf "%ds" (int .Values.drainSeconds))) -}}
{{- with .Values.ingress.host -}}
  {{- $_ := set $config "console" (merge ($config.console | default dict) (dict "url" (printf "https://%s" .))) -}}
{{- end -}}
{{- include "atta.toml" $config -}}
{{- range $name, $_ := .Values.repos }}
[[repos]]
{{ include "atta.toml" (include "atta.repo" (dict "name" $name "values" $.Values) | fromJson) }}
{{- end -}}
{{- end -}}
