# shellcheck shell=sh
# Functions that bring the colony into the state that a probe needs. Only an id is printed.

# Exit status 3 means that the run waits for a person.
json() {
    "$ATTA" --json "$@" || [ $? = 3 ]
}

atta() {
    json "$@" >/dev/null
}

first_id() {
    grep -o '"id": *"[^"]*"' | head -n 1 | cut -d '"' -f 4
}

settle() {
    while json status | grep -Eq '"running": *[1-9]'; do sleep 0.1; done
}

waiting() {
    json run ../task.md --flow "$1" | first_id
}

cancelled() {
    run=$(waiting ask)
    atta cancel "$run"
    echo "$run"
}

investigated() {
    json investigate ../task.md | first_id
}

# Each run's artist notes two things, from which the learner makes one proposal.
proposed() {
    atta run ../task.md
    atta learn
    json proposals | first_id
}

no_canary() {
    atta canary rollback 2>/dev/null || true
    echo "checks.test = 'true $$'" >../next.toml
}

canary() {
    no_canary
    atta canary start --config ../next.toml
}

tasks() {
    printf '{"instance_id": "a", "base_commit": "%s", "problem_statement": "More", "FAIL_TO_PASS": ["absent"]}\n' \
        "$(git rev-parse HEAD)" >../tasks.jsonl
}

evaluated() {
    tasks
    atta eval report 2>/dev/null || atta eval run ../tasks.jsonl
}
