{{- $name := include "atta.name" . }}
{{- $labels := merge (include "atta.labels" . | fromYaml) .Values.monitoring.labels }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  labels:
    {{- include "atta.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # A worker that drains, or has lost the broker, is not ready, but it still has metrics.
  publishNotReadyAddresses: true
  selector:
    {{- include "atta.selector" . | nindent 4 }}
  # The port is selected by name, so that pods other than workers are left out.
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if .Values.monitoring.prometheusOperator }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "atta.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    # The operator's own label `service` would replace the label `service` of atta_connector_requests_total.
    - {port: http, interval: 30s, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  {{- $volume := .Values.monitoring.brokerStorage | default .Values.broker.storage }}
  {{- $units := dict "" "1" "k" "1e3" "M" "1e6" "G" "1e9" "T" "1e12" "P" "1e15" "Ki" "2^10" "Mi" "2^20" "Gi" "2^30" "Ti" "2^40" "Pi" "2^50" }}
  {{- $unit := regexFind "[A-Za-z]*$" $volume }}
  {{- $bytes := printf "(%s * %s)" (trimSuffix $unit $volume) (required "the broker's storage must be a size such as 20Gi" (get $units $unit)) }}
  {{- $rules := .Files.Get "files/alerts.yaml" | replace "job=\"atta\"" (include "atta.series" .) | replace "(20 * 2^30)" $bytes | replace "26 * 3600" (printf "%d * 3600" (int ((.Values.backup).maxAgeHours | default 26))) | replace "docs/runbook.md#" (printf "%s#" (.Values.monitoring.runbookUrl | default "docs/runbook.md")) | fromYaml }}
  groups:
    {{- range $rules.groups }}
    {{- range .rules }}{{ $_ := set .labels "namespace" $.Release.Namespace }}{{ $_ := set .labels "colony" $name }}{{ end }}
    - {{ toYaml . | indent 6 | trim }}
    {{- end }}
{{- end }}
{{- if .Values.monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboards
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  # The sidecar puts the files of all ConfigMaps into one folder.
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  atta-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
