#!/bin/sh
# Fails unless each group and pool has a worker, and each repository could take a ticket. Usage: test.sh POOLS REPO:FLOW...
set -eu
pools=$1
shift
status=$(atta --repo "${1%:*}" status --json)
# This gives one line for each worker. No other object has `groups`, and a worker's `actors` come first or last.
workers=$(printf %s "$status" | tr -d ' \n' | tr '{}' '\n' | grep -F '"groups"' | grep -F '"track":"stable"' || true)

missing() {
    echo "$1" >&2
    exit 1
}

for group in engine field edge; do
    echo "$workers" | grep -qF "\"groups\":[\"$group\"]" || missing "no worker runs the group $group"
done
for pool in $pools; do
    echo "$workers" | grep -F '"groups":["agents"]' | grep -qF "\"pool\":\"$pool\"" || missing "no worker serves the pool $pool"
done
for repo in "$@"; do
    echo "A test of the chart" | atta --repo "${repo%:*}" run --flow "${repo#*:}" --dry-run - ||
        missing "${repo%:*} cannot take a ticket"
done
