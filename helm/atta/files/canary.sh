#!/bin/sh
# Starts the chart's canary in each repository, and replaces any other canary. Usage: canary.sh NAME PERCENT REPO...
set -eu
name=$1 percent=$2
shift 2
for repo in "$@"; do
    status=$(atta --repo "$repo" canary status --json)
    case $(printf %s "$status" | tr -d ' \n') in
    *"\"id\":\"$name\""*) ;;
    # The old canary's workers have just been replaced, so it can gather no more evidence.
    *'"state":"running"'*) atta --repo "$repo" canary rollback ;;
    esac
    config=/etc/atta/canary-$repo.toml
    [ -e "$config" ] || config=
    atta --repo "$repo" canary start --workers --name "$name" --percent "$percent" ${config:+--config "$config"}
done
