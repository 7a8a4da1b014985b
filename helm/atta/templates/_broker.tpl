{{- define "atta.poolUser" -}}
{{- ternary "agents" (printf "agents-%s" .) (eq . "default") -}}
{{- end -}}

{{/* The broker's variable with the password of a pool other than `default`. */}}
{{- define "atta.poolVariable" -}}
PASSWORD_OF_{{ upper . | replace "-" "_" }}
{{- end -}}

{{/*
With `existingPasswords`, the chart may be unable to read the cluster, and so to keep a Secret that it renders.
A job then creates each further Secret once. Those have other names, because Helm does not own them.
*/}}
{{- define "atta.keptPrefix" -}}
{{- include "atta.name" . }}-kept
{{- end -}}

{{/* Returns the `secretKeyRef` of the password of `user` on the chart's broker. */}}
{{- define "atta.passwordOf" -}}
{{- $isKept := and .root.Values.existingPasswords (hasPrefix "agents-" .user) -}}
{{- $kept := printf "%s-%s" (include "atta.keptPrefix" .root) .user -}}
{name: {{ ternary $kept (include "atta.passwords" .root) (not (not $isKept)) }}, key: {{ .user }}}
{{- end -}}

{{/* Names the Secret with the certificate of the chart's broker. It is empty if there is none.
`--reuse-values` can leave out `broker.tls`. */}}
{{- define "atta.brokerTls" -}}
{{- if and (dig "tls" "enabled" true .Values.broker) (not .Values.externalBroker.url) -}}
  {{- $prefix := ternary (include "atta.name" .) (include "atta.keptPrefix" .) (not .Values.existingPasswords) -}}
  {{- (.Values.broker.tls).existingSecret | default (printf "%s-broker-tls" $prefix) -}}
{{- end -}}
{{- end -}}

{{/*
Returns JSON of the running broker's StatefulSet, if this upgrade cuts the old workers off from that broker. A broker
without the annotation also has other accounts.
*/}}
{{- define "atta.replacedBroker" -}}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-broker" (include "atta.name" .)) -}}
{{- if and $running (not .Values.externalBroker.url) -}}
  {{- if ne (include "atta.brokerTls" .) (dig "metadata" "annotations" "atta/tls" "-" $running) }}{{ toJson $running }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Names the Secret whose ca.crt the clients trust, if there is one. */}}
{{- define "atta.brokerCa" -}}
{{- ternary (include "atta.brokerTls" .) .Values.externalBroker.caSecret (not .Values.externalBroker.url) -}}
{{- end -}}

{{/* Returns a new certificate as a Secret's data. Nothing renews it, so it lasts. The authority's key is not kept. */}}
{{- define "atta.newCertificate" -}}
{{- $name := printf "%s-broker" (include "atta.name" .) -}}
{{- $service := printf "%s.%s" $name .Release.Namespace -}}
{{- $hosts := list $name $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) "localhost" -}}
{{- range until 3 -}}{{- $hosts = append $hosts (printf "%s-%d.%s-peers" $name . $name) -}}{{- end -}}
{{- $authority := genCA (printf "%s-ca" $name) 36500 -}}
{{- $own := genSignedCert $name (list "127.0.0.1" "::1") $hosts 36500 $authority -}}
{{- dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) | toJson -}}
{{- end -}}

{{/* Returns users.conf with a copy of the account atta-agents for each other pool. */}}
{{- define "atta.users" -}}
{{- $users := .Files.Get "files/users.conf" -}}
{{- $default := regexFind "(?s)\n  atta-agents \\{.*?\n  \\}" $users -}}
{{- $blocks := $default -}}
{{- $accounts := list "atta-agents" -}}
{{- range $pool, $_ := .Values.pools -}}
  {{- $user := include "atta.poolUser" $pool -}}
  {{- $copy := $default | replace "agents" $user | replace ".pools.default." (printf ".pools.%s." $pool) -}}
  {{- $blocks = print $blocks ($copy | replace "AGENTS_PASSWORD" (include "atta.poolVariable" $pool)) -}}
  {{- $accounts = append $accounts (printf "atta-%s" $user) -}}
{{- end -}}
{{- $users | replace $default $blocks | replace "accounts: [atta-agents]" (printf "accounts: [%s]" (join ", " $accounts)) -}}
{{- end -}}
