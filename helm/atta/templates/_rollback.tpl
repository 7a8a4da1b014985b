{{/*
Returns JSON that maps the name of each stable Deployment to that Deployment before this upgrade. It is empty if there
is no version to go back to: a group's last rollout has not finished, or the old workers could not reach the new broker.
*/}}
{{- define "atta.previous" -}}
{{- $previous := dict -}}
{{- $isGood := and .Release.IsUpgrade (dig "enabled" true (.Values.rollback | default dict)) (not (include "atta.replacedBroker" .)) -}}
{{- range $name, $worker := ternary (include "atta.workers" . | fromJson) dict (not (not $isGood)) -}}
  {{- $running := lookup "apps/v1" "Deployment" $.Release.Namespace $name -}}
  {{- if and $running (eq $worker.track "stable") -}}{{- $_ := set $previous $name $running -}}{{- end -}}
  {{- $hasFinished := false -}}
  {{- range dig "status" "conditions" list $running -}}
    {{- if eq .reason "NewReplicaSetAvailable" -}}
      {{- $hasFinished = eq (int $running.status.observedGeneration) (int $running.metadata.generation) -}}
    {{- end -}}
  {{- end -}}
  {{- $isGood = and $isGood (or $hasFinished $worker.pool) -}}
{{- end -}}
{{- ternary $previous dict (not (not $isGood)) | toJson -}}
{{- end -}}

{{- define "atta.rollbackJob" -}}
{{- include "atta.name" . }}-rollback-{{ .Release.Revision }}
{{- end -}}

{{/* Returns what Helm must own of a running object's metadata. */}}
{{- define "atta.ownedMetadata" -}}
{{- $annotations := omit (.metadata.annotations | default dict) "deployment.kubernetes.io/revision" -}}
{{- dict "name" .metadata.name "labels" .metadata.labels "annotations" $annotations | toJson -}}
{{- end -}}
