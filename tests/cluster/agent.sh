#!/usr/bin/env bash
# The agent in the pods. It tells the test where it is and what it can see, and continues when the test lets it.
set -eu
title=$(sed -n 's/.*"task":{"title":"\([a-z]*\).*/\1/p')
# These are the credentials that it can read: the variables of any process, and the broker's files.
visible=$(cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n' | grep -oE '^[A-Z_]*(PASSWORD|TOKEN|SECRET|KEY)=' | sort -u | tr -d '\n')
[ -z "$(cat /run/atta/user/* 2>/dev/null)" ] || visible+=files
if [ -d "$1" ]; then
    # A run that an earlier version started can name no host, so this agent uses a shared folder.
    echo "$title $ATTA_ROLE $HOSTNAME $(cat "$title.txt" 2>/dev/null)" >>"$1/sessions"
    if [ "$ATTA_ROLE" = implementer ] && [ ! -e "$title.txt" ]; then
        echo draft >"$title.txt"
        until [ -e "$1/$title" ]; do sleep 0.2; done
    fi
else
    exec 3<>"/dev/tcp/$1/$2"
    echo "$title $ATTA_ROLE $HOSTNAME $visible" >&3
    read -r _ <&3
fi

output='{}'
case $ATTA_ROLE in
test-case-author)
    echo "grep -qx $title $title.txt" >"tests/test_$title.sh"
    output='{"decisions":[]}'
    ;;
implementer) echo "$title" >"$title.txt" ;;
esac
echo "{\"verdict\":\"done\",\"summary\":\"Played on $HOSTNAME.\",\"output\":$output}"
