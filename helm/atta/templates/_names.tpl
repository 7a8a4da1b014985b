{{- define "atta.name" -}}
{{- $name := ternary .Release.Name (printf "%s-atta" .Release.Name) (contains "atta" .Release.Name) -}}
{{- ternary (printf "%s-%s" (trunc 24 $name | trimSuffix "-") (sha256sum $name | trunc 5)) $name (gt (len $name) 30) -}}
{{- end -}}

{{- define "atta.selector" -}}
app.kubernetes.io/name: atta
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "atta.labels" -}}
{{ include "atta.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "atta.image" -}}
{{- required "set `image`: docs/kubernetes.md says how to build one" .Values.image -}}
{{- end -}}

{{- define "atta.passwords" -}}
{{- .Values.existingPasswords | default (printf "%s-passwords" (include "atta.name" .)) -}}
{{- end -}}

{{/* A change of the image or the configuration gives the canary a new name. */}}
{{- define "atta.canaryName" -}}
{{- $canary := .Values.canary -}}
{{- printf "%s-%s" ($canary.name | default "helm") (list $canary.images $canary.config | toJson | sha256sum | trunc 10) -}}
{{- end -}}

{{/* Selects this colony's metrics in a Prometheus that also has other colonies. */}}
{{- define "atta.series" -}}
job="{{ include "atta.name" . }}-metrics",namespace="{{ .Release.Namespace }}"
{{- end -}}
