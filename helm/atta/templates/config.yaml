apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "atta.name" . }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
data:
  atta.toml: |
    {{- include "atta.config" . | nindent 4 }}
  {{- if and .Values.canary.enabled .Values.canary.config }}
  {{- range include "atta.canaryRepos" . | fromJsonArray }}
  canary-{{ . }}.toml: {{ include "atta.canaryConfig" (dict "name" . "values" $.Values) | toJson }}
  {{- end }}
  {{- end }}
  {{- (.Files.Glob "files/{backup,canary,test}.sh").AsConfig | nindent 2 }}
