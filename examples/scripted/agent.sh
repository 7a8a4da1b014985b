#!/bin/sh
# A `command` agent with no model behind it: it replays the files beside it, by role and round.
set -eu
here=$(dirname "$0")
turn="$ATTA_ROLE-$ATTA_ROUND"
echo "This reply is scripted."
if [ -f "$here/$turn.patch" ]; then
    git apply "$here/$turn.patch"
fi
cat "$here/$turn.json"
