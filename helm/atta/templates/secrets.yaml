{{- if not .Values.existingPasswords }}
{{- $name := include "atta.passwords" . }}
{{- $known := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
data:
  {{- range list "engine" "agents" "field" "edge" "operator" "route" "console" }}
  {{ . }}: {{ get $known . | default (randAlpha 40 | b64enc) }}
  {{- end }}
{{- end }}
{{- range $name, $worker := include "atta.workers" . | fromJson }}
{{- if and $worker.secrets (eq $name $worker.secretName) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" $ | nindent 4 }}
data:
  {{- range $key, $value := $worker.secrets }}
  {{ quote $key }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
{{- end }}
