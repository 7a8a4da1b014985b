#!/bin/sh
# Runs the relay on one example project, and the way from a crash to its fix on another. It ends with an evaluation.
# Usage: demo.sh ATTA [scripted|claude]
set -eu
atta=$1
agent=${2:-scripted}
examples=$(cd "$(dirname "$0")/../examples" && pwd)
work=$(mktemp -d)
export ATTA_HOME="$work/atta"
unset ATTA_NATS_URL

case $agent in
scripted)
    cp -R "$examples/scripted" "$work/scripted"
    echo "The agent's replies are scripted. The broker, the actors, git, the tools and the tests are real."
    echo "For a real agent, and real cost: make demo AGENT=claude"
    ;;
claude) echo "Claude Code plays every role, on your account." ;;
*)
    echo "AGENT is scripted or claude, not $agent" >&2
    exit 2
    ;;
esac

enter() {
    cp -R "$examples/$1" "$work/$1"
    cd "$work/$1"
    git init --quiet --initial-branch=main
    git add .
    git -c user.name=demo -c user.email=demo@localhost -c commit.gpgSign=false commit --quiet --no-verify -m "Begin"
    if [ "$agent" = scripted ]; then
        printf '\n[agents.default]\nkind = "command"\ncommand = ["sh", "%s"]\n' "$work/scripted/agent.sh" >>atta.toml
    fi
}

show() {
    printf '\n$ atta %s\n' "$*"
    "$atta" "$@"
}

leave() {
    echo
    git --no-pager log --patch --branches='atta/*' --not main
    if [ "$agent" = claude ]; then "$atta" cost; fi
    "$atta" down >/dev/null
    echo
    echo "To look around: cd $PWD && ATTA_HOME=$ATTA_HOME ATTA_NATS_SERVER=${ATTA_NATS_SERVER:-} $atta ls"
}

trap '"$atta" down >/dev/null' EXIT
printf '\n== 1. A task becomes a reviewed branch\n'
enter bill
show run "$examples/task.md"
leave

printf '\n== 2. A crash and a finding of a linter become an issue, and then a proven fix\n'
if python -c 'import sentry_sdk' 2>/dev/null; then
    enter shop
    printf '\n[tracker]\nkind = "files"\n' >>atta.toml
    mkdir tickets
    python -B "$examples/crash.py" "$PWD" >../crash.envelope || true
    show ingest ../crash.envelope
    show observe ruff
    show field
    show integrate
    show loop --once
    show why cart.py
    leave
else
    echo "SKIPPED: this part needs python3 with venv and pip." >&2
fi

printf '\n== 3. The first fix becomes a task, and its tests show what a review is worth\n'
cd "$work/bill"
git merge --quiet --ff-only "$(git for-each-ref --format='%(refname)' refs/heads/atta)"
show eval build --out ../tasks.jsonl
show eval run ../tasks.jsonl --flow solo --flow relay
"$atta" eval report --html ../report.html >/dev/null
printf '\nThe report as a page: %s\n' "$work/report.html"
