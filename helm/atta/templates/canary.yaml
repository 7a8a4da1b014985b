{{- if .Values.canary.enabled }}
{{- $args := list (include "atta.canaryName" .) (toString .Values.canary.percent) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "atta.name" . }}-start-canary
  labels:
    {{- include "atta.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "atta.selector" . | nindent 8 }}
        app.kubernetes.io/component: operator
    spec:
      {{- $repos := include "atta.canaryRepos" . | fromJsonArray }}
      {{- include "atta.operatorPod" (dict "root" . "script" "canary.sh" "args" (concat $args $repos)) | nindent 6 }}
{{- end }}
