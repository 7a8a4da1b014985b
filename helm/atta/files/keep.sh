#!/bin/sh
# Creates each Secret in /run/atta/candidates, unless the namespace has one of that name.
set -eu
account=/var/run/secrets/kubernetes.io/serviceaccount
token=$(cat $account/token)
namespace=$(cat $account/namespace)
for file in /run/atta/candidates/*; do
    status=$(curl --silent --show-error --max-time 30 --noproxy '*' --output /dev/null --write-out '%{http_code}' \
        --cacert $account/ca.crt --header "Authorization: Bearer $token" --header 'Content-Type: application/json' \
        --data-binary "@$file" "https://kubernetes.default.svc/api/v1/namespaces/$namespace/secrets")
    case $status in
    201) echo "created ${file##*/}" ;;
    409) echo "kept ${file##*/}" ;;
    *) echo "cannot create ${file##*/}: the API server answered $status" >&2 && exit 1 ;;
    esac
done
