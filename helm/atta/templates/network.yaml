{{- if .Values.networkPolicy.enabled }}
{{- $name := include "atta.name" . }}
{{- $own := include "atta.selector" . | fromYaml }}
{{- $broker := dict "matchLabels" (merge (dict "app.kubernetes.io/component" "broker") $own) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-workers
  labels:
    {{- include "atta.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{ toJson $own }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [broker]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      {{- with .Values.networkPolicy.from }}
      from: {{ toJson . }}
      {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-agents
  labels:
    {{- include "atta.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{ merge (dict "app.kubernetes.io/component" "agents") $own | toJson }}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range compact (splitList "," .Values.externalBroker.url) }}
    - ports: [{port: {{ regexFind ":[0-9]+$" (trimSuffix "/" (trim .)) | trimPrefix ":" | default 4222 }}}]
    {{- else }}
    - ports: [{port: 4222}]
      to: [{podSelector: {{ toJson $broker }}}]
    {{- end }}
    {{- range .Values.networkPolicy.agentsEgress }}
    - {{ toJson . }}
    {{- end }}
{{- if not .Values.externalBroker.url }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-broker
  labels:
    {{- include "atta.labels" . | nindent 4 }}
spec:
  podSelector: {{ toJson $broker }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from: [{podSelector: {matchLabels: {{ toJson $own }}}}]
    - ports: [{port: 6222}]
      from: [{podSelector: {{ toJson $broker }}}]
{{- end }}
{{- end }}
