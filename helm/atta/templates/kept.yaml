{{- if and .Values.existingPasswords (not .Values.externalBroker.url) }}
{{- $name := include "atta.keptPrefix" . }}
{{- $wanted := dict }}
{{- range $pool, $_ := .Values.pools }}
{{- $user := include "atta.poolUser" $pool }}
{{- $_ := set $wanted (printf "%s-%s" $name $user) (dict $user (randAlpha 40 | b64enc)) }}
{{- end }}
{{- if and (include "atta.brokerTls" .) (not (.Values.broker.tls).existingSecret) }}
{{- $_ := set $wanted (include "atta.brokerTls" .) (include "atta.newCertificate" . | fromJson) }}
{{- end }}
{{- if $wanted }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" $name "labels" (include "atta.labels" . | fromYaml) "annotations" $hook }}
# This Secret has a candidate for each Secret that the job creates. It is used only if that one does not exist.
apiVersion: v1
kind: Secret
metadata: {{ toJson $metadata }}
data:
  {{- range $secret, $data := $wanted }}
  {{ $secret }}: {{ dict "apiVersion" "v1" "kind" "Secret" "metadata" (dict "name" $secret) "data" $data | toJson | b64enc }}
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
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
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
metadata: {{ merge (dict "annotations" (dict "helm.sh/hook-weight" "1")) (deepCopy $metadata) | toJson }}
spec:
  backoffLimit: 4
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- include "atta.selector" . | nindent 8 }}
        app.kubernetes.io/component: secrets
    spec:
      {{- $pod := merge (dict "serviceAccountName" $name "automountServiceAccountToken" true) (deepCopy (.Values.engine.pod | default dict)) }}
      {{- include "atta.pod" (dict "root" . "pod" $pod) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: atta
          image: {{ include "atta.image" . | quote }}
          command: [sh, -c, {{ print (.Files.Get "files/api.sh") (.Files.Get "files/keep.sh") | toJson }}]
          {{- include "atta.confined" . | nindent 10 }}
          resources: {{ toJson .Values.engine.resources }}
          volumeMounts:
            - {name: candidates, mountPath: /run/atta/candidates, readOnly: true}
      volumes:
        - name: candidates
          secret: {secretName: {{ $name }}}
{{- end }}
{{- end }}
