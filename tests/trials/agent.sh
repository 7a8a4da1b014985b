#!/bin/sh
# The trials' agent. The artist copies in the files of its round, and the other roles agree with whatever it did.
set -eu
case $ATTA_ROLE in
artist) cp -R "$(dirname "$0")/round-$ATTA_ROUND/." . && output='{}' ;;
director) output='{"decisions": []}' ;;
editor) output='{"criteria": [{"number": 1, "met": true, "note": "Scripted."}]}' ;;
*) output='{}' ;;
esac
echo "{\"verdict\": \"done\", \"summary\": \"Scripted.\", \"output\": $output}"
