{{- $broker := include "atta.replacedBroker" . | fromJson }}
{{- if dig "status" "readyReplicas" 0 $broker }}
{{- /* The job signs in to the broker as that is before the upgrade. */}}
{{- $tls := dig "metadata" "annotations" "atta/tls" "" $broker }}
{{- $values := deepCopy .Values }}
{{- $_ := set $values.broker "tls" (dict "enabled" (ne $tls "") "existingSecret" $tls) }}
{{- $before := dict "Values" $values "Release" .Release "Chart" .Chart }}
{{- /* With the time for handing back, this stays within Helm's default timeout of five minutes. */}}
{{- $seconds := min .Values.drainSeconds 180 }}
{{- $args := list "pause" "--reason=helm upgrade" (printf "--for-upgrade=%d" $seconds) }}
# Workers that are cut off from the broker could not hand their steps back, so this job ends the steps first.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "atta.name" . }}-hand-back
  labels:
    {{- include "atta.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "2"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "atta.selector" . | nindent 8 }}
        app.kubernetes.io/component: operator
    spec:
      {{- include "atta.operatorPod" (dict "root" $before "args" $args) | nindent 6 }}
{{- end }}
