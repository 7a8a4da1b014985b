{{/* Returns the settings that all pods share. The fields of `pod` override them. `spread` selects the pods to keep on different nodes. */}}
{{- define "atta.pod" -}}
{{- $security := dict "runAsNonRoot" true "runAsUser" 10001 "runAsGroup" 10001 "fsGroup" 10001 "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- $pod := dict "automountServiceAccountToken" false "enableServiceLinks" false "securityContext" $security -}}
{{- range .root.Values.imagePullSecrets -}}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) -}}
{{- end -}}
{{- with .spread -}}
  {{- $rule := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" (fromYaml .)) -}}
  {{- $_ := set $pod "topologySpreadConstraints" (list $rule) -}}
{{- end -}}
{{- range $key, $value := omit (.pod | default dict) "volumes" -}}{{- $_ := set $pod $key $value -}}{{- end -}}
{{- toYaml $pod -}}
{{- end -}}

{{- define "atta.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* The templates below are for pods that run atta as the broker user `user`. */}}
{{- define "atta.env" -}}
{{- $name := include "atta.name" .root -}}
{{- $external := .root.Values.externalBroker -}}
- {name: ATTA_HOME, value: /var/lib/atta/state}
- {name: HOME, value: /home/atta}
{{- if not $external.url }}
- {name: ATTA_NATS_URL, value: "{{ ternary "nats" "tls" (not (include "atta.brokerTls" .root)) }}://{{ $name }}-broker:4222"}
- {name: ATTA_NATS_REPLICAS, value: {{ quote .root.Values.broker.replicas }}}
{{- else }}
- {name: ATTA_NATS_URL, value: {{ quote $external.url }}}
- {name: ATTA_NATS_REPLICAS, value: {{ quote $external.streamReplicas }}}
{{- end }}
- {name: ATTA_NATS_USER, value: {{ .user }}}
{{- if not $external.url }}
- name: ATTA_NATS_PASSWORD
  valueFrom:
    secretKeyRef: {{ include "atta.passwordOf" . }}
{{- else if eq $external.auth "password" }}
- name: ATTA_NATS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ get $external.secrets .user }}, key: password}
{{- else if eq $external.auth "creds" }}
- {name: ATTA_NATS_CREDS, value: /run/atta/user/creds}
{{- else }}
- {name: ATTA_NATS_CERT, value: /run/atta/user/tls.crt}
- {name: ATTA_NATS_KEY, value: /run/atta/user/tls.key}
{{- end }}
{{- if include "atta.brokerCa" .root }}
- {name: ATTA_NATS_CA, value: /run/atta/ca/ca.crt}
{{- end }}
{{- end -}}

{{/* Credentials are mounted under /run, because sandboxed agents can read /etc. */}}
{{- define "atta.mounts" -}}
{{- $external := .root.Values.externalBroker -}}
- {name: state, mountPath: /var/lib/atta}
- {name: home, mountPath: /home/atta}
- {name: tmp, mountPath: /tmp}
{{- if and $external.url (ne $external.auth "password") }}
- {name: broker-user, mountPath: /run/atta/user, readOnly: true}
{{- end }}
{{- if include "atta.brokerCa" .root }}
- {name: broker-ca, mountPath: /run/atta/ca, readOnly: true}
{{- end }}
{{- end -}}

{{- define "atta.volumes" -}}
{{- $external := .root.Values.externalBroker -}}
- {name: state, emptyDir: {}}
- {name: home, emptyDir: {}}
- {name: tmp, emptyDir: {}}
- name: config
  configMap: {name: {{ include "atta.name" .root }}}
{{- if and $external.url (ne $external.auth "password") }}
- name: broker-user
  secret: {secretName: {{ get $external.secrets .user }}}
{{- end }}
{{- if include "atta.brokerCa" .root }}
- name: broker-ca
  secret:
    secretName: {{ include "atta.brokerCa" .root }}
    items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- end -}}

{{/* Returns the spec of a pod that runs the file `script`, or else atta, with `args`, as the operator. It is scheduled like the engine, and has any `claim` at /backups. */}}
{{- define "atta.operatorPod" -}}
{{- $as := dict "root" .root "user" "operator" -}}
{{ include "atta.pod" (dict "root" .root "pod" .root.Values.engine.pod) }}
restartPolicy: Never
containers:
  - name: atta
    image: {{ include "atta.image" .root | quote }}
    {{- with .script }}
    command: [sh, /etc/atta/{{ . }}]
    {{- end }}
    args: {{ toJson .args }}
    env:
      {{- include "atta.env" $as | nindent 6 }}
    {{- include "atta.confined" . | nindent 4 }}
    resources: {{ toJson .root.Values.engine.resources }}
    volumeMounts:
      {{- include "atta.mounts" $as | nindent 6 }}
      - {name: config, mountPath: /etc/atta}
      {{- if .claim }}
      - {name: backups, mountPath: /backups}
      {{- end }}
volumes:
  {{- include "atta.volumes" $as | nindent 2 }}
  {{- with .claim }}
  - {name: backups, persistentVolumeClaim: {claimName: {{ quote . }}}}
  {{- end }}
  {{- range (.root.Values.engine.pod | default dict).volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}
