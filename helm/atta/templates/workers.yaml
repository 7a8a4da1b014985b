{{- $config := include "atta.config" . | sha256sum }}
{{- range $name, $worker := include "atta.workers" . | fromJson }}
{{- $as := dict "root" $ "user" $worker.group }}
{{- with $worker.pool }}
{{- $own := include "atta.poolUser" . }}
{{- /* A broker of the user's own may have one user for all pools. */}}
{{- if or (not $.Values.externalBroker.url) (hasKey $.Values.externalBroker.secrets $own) }}{{ $_ := set $as "user" $own }}{{ end }}
{{- end }}
{{- $selector := printf "%s\n%s" (include "atta.selector" $) (include "atta.workerLabels" $worker) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" $ | nindent 4 }}
    {{- include "atta.workerLabels" $worker | nindent 4 }}
  annotations:
    atta/rolls-back: "true"
spec:
  {{- if not $worker.maxReplicas }}
  replicas: {{ int $worker.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      annotations:
        checksum/config: {{ quote $config }}
        checksum/secrets: {{ toJson $worker.secrets | sha256sum | quote }}
    spec:
      {{- include "atta.pod" (dict "root" $ "pod" $worker.pod "spread" $selector) | nindent 6 }}
      # After the drain, a worker needs up to 20 seconds to hand its steps back.
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 30 }}
      containers:
        - name: atta
          image: {{ $worker.image | default (include "atta.image" $) | quote }}
          args:
            - serve
            - --groups={{ $worker.group }}
            - --track={{ $worker.track }}
            - --config=/etc/atta/atta.toml
            - --listen=0.0.0.0:8080
            {{- if $worker.pool }}
            - --pool={{ $worker.pool }}
            - --slots={{ int $worker.slots }}
            {{- end }}
          env:
            {{- include "atta.env" $as | nindent 12 }}
            {{- if eq $worker.group "edge" }}
            - name: ATTA_CONSOLE_SECRET
              valueFrom:
                secretKeyRef: {name: {{ include "atta.passwords" $ }}, key: console}
            {{- end }}
            {{- range $key, $value := mergeOverwrite (dict "ATTA_LOG_FORMAT" "json") $.Values.env ($worker.env | default dict) }}
            - {name: {{ quote $key }}, value: {{ quote $value }}}
            {{- end }}
          {{- with compact (list (ternary "" $worker.secretName (not $worker.secrets)) $worker.existingSecret) }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # A worker waits up to a minute for the broker, and for the engine to create the streams.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- include "atta.confined" . | nindent 10 }}
          resources: {{ toJson $worker.resources }}
          volumeMounts:
            {{- include "atta.mounts" $as | nindent 12 }}
            # Kubernetes never updates a subPath mount, so an old pod never reads the keys of a newer version.
            - {name: config, mountPath: /etc/atta/atta.toml, subPath: atta.toml}
            {{- range $worker.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- include "atta.volumes" $as | nindent 8 }}
        {{- range ($worker.pod | default dict).volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
