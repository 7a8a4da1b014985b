{{- $previous := include "atta.previous" . | fromJson }}
{{- $prefix := include "atta.name" . }}
{{- $settings := and $previous (lookup "v1" "ConfigMap" .Release.Namespace $prefix) }}
{{- if $settings }}
{{- $name := printf "%s-rollback" $prefix }}
{{- $metadata := dict "name" $name "labels" (include "atta.labels" . | fromYaml) }}
{{- $workers := include "atta.workers" . | fromJson }}
{{- $times := merge (deepCopy (.Values.rollback | default dict)) (dict "seconds" 600 "steadySeconds" 60) }}
{{- $args := list (toString (int $times.seconds)) (toString (int $times.steadySeconds)) }}
# The job is no hook, because Helm runs no hook after an upgrade that has failed. The next upgrade removes it.
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" (include "atta.rollbackJob" .)) (deepCopy $metadata) | toJson }}
data:
  {{- $config := include (print .Template.BasePath "/config.yaml") . | fromYaml }}
  {{- $_ := set $config.data "atta.toml" (get $settings.data "atta.toml") }}
  {{- $_ := set $config "metadata" (include "atta.ownedMetadata" $settings | fromJson) }}
  {{ $prefix }}.settings: {{ toJson $config | toJson }}
  {{- range $deployment, $running := $previous }}
  {{- $worker := get $workers $deployment }}
  {{- $spec := omit $running.spec "replicas" }}
  {{- if not $worker.maxReplicas }}{{ $_ := set $spec "replicas" (int $worker.replicas) }}{{ end }}
  {{- if not $worker.pool }}{{ $args = append $args (printf "%s:%d" $deployment (int $running.metadata.generation)) }}{{ end }}
  {{ $deployment }}.deployment: {{ dict "apiVersion" "apps/v1" "kind" "Deployment" "metadata" (include "atta.ownedMetadata" $running | fromJson) "spec" $spec | toJson | toJson }}
  {{ $deployment }}.patch: {{ list (dict "op" "replace" "path" "/spec/template" "value" $spec.template) | toJson | toJson }}
  {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: {{ keys $previous | sortAlpha | toJson }}, verbs: [get, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $prefix }}], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{ merge (dict "name" (include "atta.rollbackJob" .)) (deepCopy $metadata) | toJson }}
spec:
  backoffLimit: 4
  podFailurePolicy:
    rules:
      - {action: FailJob, onExitCodes: {operator: In, values: [3]}}
  template:
    metadata:
      labels:
        {{- include "atta.selector" . | nindent 8 }}
        app.kubernetes.io/component: rollback
    spec:
      {{- $pod := merge (dict "serviceAccountName" $name "automountServiceAccountToken" true) (deepCopy (.Values.engine.pod | default dict)) }}
      {{- include "atta.pod" (dict "root" . "pod" $pod) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: atta
          {{- /* The new image may be what is broken. The image of a chart without this job has no curl. */}}
          {{- $engine := get $previous (printf "%s-engine" $prefix) }}
          {{- $hasCurl := hasKey $engine.metadata.annotations "atta/rolls-back" }}
          image: {{ ternary (first $engine.spec.template.spec.containers).image (include "atta.image" .) $hasCurl | quote }}
          command: [sh, -c, {{ print (.Files.Get "files/api.sh") (.Files.Get "files/rollback.sh") | toJson }}, rollback]
          args: {{ toJson $args }}
          {{- include "atta.confined" . | nindent 10 }}
          resources: {{ toJson .Values.engine.resources }}
          volumeMounts:
            - {name: previous, mountPath: /run/atta/previous, readOnly: true}
      volumes:
        - name: previous
          configMap: {name: {{ include "atta.rollbackJob" . }}}
{{- end }}
