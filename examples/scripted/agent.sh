#!/bin/sh
# This `command` agent calls no model. For each role and round, it applies ROLE-ROUND.patch and prints ROLE-ROUND.json.
set -eu
here=$(dirname "$0")
turn="$ATTA_ROLE-$ATTA_ROUND"
echo "This reply is scripted."
if [ -f "$here/$turn.patch" ]; then
    git apply "$here/$turn.patch"
fi
cat "$here/$turn.json"
