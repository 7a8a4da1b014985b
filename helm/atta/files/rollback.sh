#!/bin/sh
# Puts the previous version back, unless each Deployment becomes healthy and stays so.
# Usage: rollback.sh SECONDS STEADY_SECONDS DEPLOYMENT:GENERATION...
deadline=$(($(date +%s) + $1)) steady=$2
shift 2

# Usage: number KEY JSON. Kubernetes leaves out a count of zero.
number() {
    found=$(printf %s "$2" | sed -n 's/.*"'"$1"'":\([0-9][0-9]*\).*/\1/p')
    echo "${found:-0}"
}

# Usage: patch GROUP PATH KIND FILE
patch() {
    api "$1" "$2" --fail --retry 5 --output /dev/null --request PATCH \
        --header "Content-Type: application/$3" --data-binary "@$4"
}

roll_back() {
    # Helm must remain the owner of each field, or its next upgrade would meet a conflict.
    as_helm='?fieldManager=helm&force=true'
    cd /run/atta/previous || exit
    for file in *.settings; do
        patch api/v1 "configmaps/${file%.*}$as_helm" apply-patch+yaml "$file"
    done
    for file in *.deployment; do
        patch apis/apps/v1 "deployments/${file%.*}$as_helm" apply-patch+yaml "$file"
        # Helm 3 owns its fields in another way, so the call above leaves those that the new version has added.
        patch apis/apps/v1 "deployments/${file%.*}" json-patch+json "${file%.*}.patch"
    done
}

since=
while :; do
    unhealthy=
    for entry in "$@"; do
        # An API server that does not answer says nothing about the new version.
        until whole=$(api apis/apps/v1 "deployments/${entry%:*}?pretty=false" --fail); do sleep 2; done
        generation=$(number generation "$whole") status=${whole##*'"status":{'}
        if [ "$generation" -gt $((${entry#*:} + 1)) ]; then
            echo "${entry%:*} has been changed again, so this job leaves it alone"
            exit 0
        fi
        pods=$(number replicas "$status")
        [ "$(number observedGeneration "$status")" = "$generation" ] && [ "$(number updatedReplicas "$status")" = "$pods" ] &&
            [ "$(number availableReplicas "$status")" = "$pods" ] && [ "$(number unavailableReplicas "$status")" = 0 ] ||
            unhealthy="$unhealthy ${entry%:*}"
    done
    now=$(date +%s)
    if [ -z "$unhealthy" ]; then
        since=${since:-$now}
        [ $((now - since)) -lt "$steady" ] || { echo "the new version is healthy" && exit 0; }
    elif [ "$now" -lt "$deadline" ]; then
        since=
    else
        echo "not healthy:$unhealthy"
        roll_back
        echo "the previous version and its configuration are back"
        exit 3
    fi
    sleep 2
done
