{{- $pools := list }}
{{- range include "atta.workers" . | fromJson }}
{{- if and .pool .replicas (eq .track "stable") }}{{ $pools = append $pools .pool }}{{ end }}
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
  {{- include "atta.operatorPod" (dict "root" . "script" "test.sh" "args" (prepend (keys .Values.repos | sortAlpha) (join " " $pools))) | nindent 2 }}
