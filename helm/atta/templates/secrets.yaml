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
  {{- $keys := list "engine" "agents" "field" "edge" "operator" "route" "console" }}
  {{- range $pool, $_ := .Values.pools }}{{ $keys = append $keys (include "atta.poolUser" $pool) }}{{ end }}
  {{- range $keys }}
  {{ . }}: {{ get $known . | default (randAlpha 40 | b64enc) }}
  {{- end }}
{{- $tls := include "atta.brokerTls" . }}
{{- if and $tls (not (.Values.broker.tls).existingSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $tls }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- $certificate := (lookup "v1" "Secret" .Release.Namespace $tls).data }}
  {{- if not $certificate }}{{ $certificate = include "atta.newCertificate" . | fromJson }}{{ end }}
  {{- toYaml $certificate | nindent 2 }}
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
