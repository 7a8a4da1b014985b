#!/bin/sh
# Runs the relay on a copy of the example project. Usage: demo.sh ATTA [scripted|claude]
set -eu
atta=$1
agent=${2:-scripted}
examples=$(cd "$(dirname "$0")/../examples" && pwd)
work=$(mktemp -d)
export ATTA_HOME="$work/atta"
unset ATTA_NATS_URL

cp -R "$examples/bill" "$work/bill"
cd "$work/bill"
git init --quiet --initial-branch=main
git add .
git -c user.name=demo -c user.email=demo@localhost -c commit.gpgSign=false commit --quiet --no-verify -m "Split bills"

case $agent in
scripted)
    cp -R "$examples/scripted" "$work/scripted"
    printf '\n[agents.default]\nkind = "command"\ncommand = ["sh", "%s"]\n' "$work/scripted/agent.sh" >>atta.toml
    echo "The agent's replies are scripted. The broker, the actors, git and the tests are real."
    echo "For a real agent, and real cost: make demo AGENT=claude"
    ;;
claude) echo "Claude Code plays every role, on your account." ;;
*)
    echo "AGENT is scripted or claude, not $agent" >&2
    exit 2
    ;;
esac
echo

trap '"$atta" down >/dev/null' EXIT
status=0
"$atta" run "$examples/task.md" || status=$?
echo
git --no-pager log --patch --branches='atta/*' --not main
if [ "$agent" = claude ]; then "$atta" cost; fi
echo
echo "To look around: cd $work/bill && ATTA_HOME=$ATTA_HOME ATTA_NATS_SERVER=${ATTA_NATS_SERVER:-} $atta ls"
exit $status
