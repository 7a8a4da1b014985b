{{- $pools := list }}
{{- range include "atta.workers" . | fromJson }}
{{- if and .pool .replicas (eq .track "stable") }}{{ $pools = append $pools .pool }}{{ end }}
{{- end }}
{{- $repos := list }}
{{- range $name, $repo := .Values.repos }}
{{- $repos = append $repos (printf "%s:%s" $name (dig "tracker" "flow" (dig "tracker" "flow" "resolve" $.Values.config) $repo)) }}
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "atta.name" . }}-test
  labels:
    {{- include "atta.labels" . | nindent 4 }}
    app.kubernetes.io/component: operator
  annotations:
    helm.sh/hook: test
spec:
  {{- include "atta.operatorPod" (dict "root" . "script" "test.sh" "args" (prepend $repos (join " " $pools))) | nindent 2 }}
