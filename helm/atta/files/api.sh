#!/bin/sh
# The chart puts this before each script that calls the API server.
set -eu

# Usage: api GROUP PATH [CURL'S OPTIONS]. The path is within the pod's namespace.
api() {
    account=/var/run/secrets/kubernetes.io/serviceaccount
    url=https://kubernetes.default.svc/$1/namespaces/$(cat $account/namespace)/$2
    shift 2
    curl --silent --show-error --max-time 30 --noproxy '*' --cacert $account/ca.crt \
        --header "Authorization: Bearer $(cat $account/token)" "$@" "$url"
}
