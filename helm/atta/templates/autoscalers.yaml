{{- range $name, $worker := include "atta.workers" . | fromJson }}
{{- if $worker.maxReplicas }}
{{- if not (and $worker.replicas (le (int $worker.replicas) (int $worker.maxReplicas))) }}
{{- fail (printf "the pool %s needs 1 <= replicas <= maxReplicas" $worker.pool) }}
{{- end }}
{{- /* Kubernetes cannot tell an idle pod from a busy one, so the pool shrinks slowly. */}}
{{- $behavior := dict "scaleDown" (dict "stabilizationWindowSeconds" 600 "policies" (list (dict "type" "Percent" "value" 25 "periodSeconds" 120))) }}
---
{{- if eq $.Values.autoscaler.kind "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ int $worker.replicas }}
  maxReplicaCount: {{ int $worker.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{ toJson $behavior }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "set autoscaler.prometheusUrl for KEDA" $.Values.autoscaler.prometheusUrl | quote }}
        query: 'max(atta_pool_steps{ {{- include "atta.series" $ }},pool="{{ $worker.pool }}",track="stable"})'
        threshold: {{ int $worker.slots | quote }}
{{- else }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ int $worker.replicas }}
  maxReplicas: {{ int $worker.maxReplicas }}
  behavior: {{ toJson $behavior }}
  metrics:
    - type: External
      external:
        metric:
          name: atta_pool_steps
          selector:
            matchLabels: {job: {{ include "atta.name" $ }}-metrics, pool: {{ quote $worker.pool }}, track: stable}
        target: {type: AverageValue, averageValue: {{ int $worker.slots | quote }}}
{{- end }}
{{- end }}
{{- end }}
