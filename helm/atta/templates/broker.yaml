{{- if not .Values.externalBroker.url }}
{{- $name := printf "%s-broker" (include "atta.name" .) }}
{{- $replicas := int .Values.broker.replicas }}
{{- $selector := printf "%s\napp.kubernetes.io/component: broker" (include "atta.selector" .) }}
{{- $tls := include "atta.brokerTls" . }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $made := dig "metadata" "annotations" "atta/replicas" (toString $replicas) $running }}
{{- $isSplit := and $running (gt $replicas 1) (ne $tls (dig "metadata" "annotations" "atta/tls" "" $running)) }}
{{- $files := print (.Files.Get "files/broker.conf") (include "atta.users" .) }}
{{- if ne $made (toString $replicas) }}
{{- fail "broker.replicas cannot change, since the streams would be lost: use `atta backup`, a new release and `atta restore`" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
data:
  broker.conf: |
    {{- .Files.Get "files/broker.conf" | trim | nindent 4 }}
  users.conf: |
    {{- include "atta.users" . | trim | nindent 4 }}
  nats.conf: |
    include ./broker.conf
    {{- if $tls }}
    tls {cert_file: /run/tls/tls.crt, key_file: /run/tls/tls.key, timeout: 5}
    {{- end }}
    {{- if gt $replicas 1 }}
    server_name: $SERVER_NAME
    cluster {
      name: atta
      port: 6222
      no_advertise: true
      authorization {user: route, password: $ROUTE_PASSWORD}
      routes: [$ROUTE_0, $ROUTE_1, $ROUTE_2]
      {{- if $tls }}
      tls {cert_file: /run/tls/tls.crt, key_file: /run/tls/tls.key, ca_file: /run/tls/ca.crt, timeout: 5}
      {{- end }}
    }
    {{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
  annotations:
    atta/replicas: {{ quote $replicas }}
    atta/tls: {{ quote $tls }}
spec:
  replicas: {{ $replicas }}
  serviceName: {{ $name }}-peers
  # A server becomes healthy only after it has found another server.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $files | quote }}
    spec:
      {{- include "atta.pod" (dict "root" . "pod" .Values.broker.pod "spread" $selector) | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.broker.image }}
          args: [--config, /etc/nats/nats.conf]
          # nats-server parses a variable's value as configuration, so each value is quoted.
          env:
            {{- range list "engine" "agents" "field" "edge" "operator" "route" }}
            - name: {{ upper . }}
              valueFrom:
                secretKeyRef: {name: {{ include "atta.passwords" $ }}, key: {{ . }}}
            - {name: {{ upper . }}_PASSWORD, value: '"$({{ upper . }})"'}
            {{- end }}
            {{- range $pool, $_ := .Values.pools }}
            {{- $variable := include "atta.poolVariable" $pool }}
            - name: RAW_{{ $variable }}
              valueFrom:
                secretKeyRef: {{ include "atta.passwordOf" (dict "root" $ "user" (include "atta.poolUser" $pool)) }}
            - {name: {{ $variable }}, value: '"$(RAW_{{ $variable }})"'}
            {{- end }}
            {{- if gt $replicas 1 }}
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: SERVER_NAME, value: '"$(POD)"'}
            {{- range until $replicas }}
            - {name: ROUTE_{{ . }}, value: '"nats://route:$(ROUTE)@{{ $name }}-{{ . }}.{{ $name }}-peers:6222"'}
            {{- end }}
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # This probe passes once the streams have caught up. An upgrade waits for that before it replaces the next server.
          # A server with another certificate cannot join the old ones, so an upgrade that changes it does not wait.
          startupProbe:
            httpGet: {path: "/healthz{{ if $isSplit }}?js-server-only=true{{ end }}", port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- include "atta.confined" . | nindent 10 }}
          resources: {{ toJson .Values.broker.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats}
            - {name: data, mountPath: /data}
            {{- if $tls }}
            - {name: tls, mountPath: /run/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if $tls }}
        - name: tls
          secret: {secretName: {{ $tls }}}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.broker.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.broker.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: client, port: 4222}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  labels:
    {{- include "atta.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: cluster, port: 6222}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels:
    {{- include "atta.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
