{{- if (.Values.backup).enabled }}
{{- $name := include "atta.name" . }}
{{- $claim := .Values.backup.existingClaim | default (printf "%s-backups" $name) }}
{{- $labels := include "atta.labels" . | fromYaml }}
{{- $podLabels := merge (dict "app.kubernetes.io/component" "operator") (include "atta.selector" . | fromYaml) }}
{{- $jobs := dict }}
{{- range $job, $args := dict "backup" (list "take" "/backups" (toString (int .Values.backup.keep))) "restore" (list "restore" "/backups") }}
{{- $pod := include "atta.operatorPod" (dict "root" $ "script" "backup.sh" "args" $args "claim" $claim) | fromYaml }}
{{- $_ := set $jobs $job (dict "backoffLimit" 6 "template" (dict "metadata" (dict "labels" $podLabels) "spec" $pod)) }}
{{- end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}-backup
  labels: {{ toJson $labels }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec: {{ toJson $jobs.backup }}
---
# This never runs by itself. It is the template for `kubectl create job --from=cronjob/{{ $name }}-restore NAME`.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}-restore
  labels: {{ toJson $labels }}
spec:
  suspend: true
  # This date does not exist, so nothing happens if somebody ends the suspension.
  schedule: "0 0 31 2 *"
  jobTemplate:
    spec: {{ toJson (set $jobs.restore "backoffLimit" 0) }}
{{- if not .Values.backup.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $claim }}
  labels: {{ toJson $labels }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.backup.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.backup.storage }}}
{{- if not (lookup "v1" "PersistentVolumeClaim" .Release.Namespace $claim) }}
---
# Many storage classes bind a claim only for its first pod, and `helm --wait` would wait for the schedule until then.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-first-backup
  labels: {{ toJson $labels }}
spec: {{ toJson $jobs.backup }}
{{- end }}
{{- end }}
{{- end }}
