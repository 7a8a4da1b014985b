apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "atta.name" . }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
data:
  atta.toml: |
    {{- include "atta.config" . | nindent 4 }}
  canary.toml: {{ include "atta.toml" .Values.canary.config | toJson }}
  {{- (.Files.Glob "files/*.sh").AsConfig | nindent 2 }}
