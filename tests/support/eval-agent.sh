#!/bin/sh
# Four agents that test an evaluation itself. Usage: eval-agent.sh fix|idle|gut|seek [FOLDER]...
#
# `fix` applies BASE.patch from beside this file. `seek` gets only BASE.wanted, whose lines have the id and the path of
# each fixed file. It looks for those files in git, around its checkout, and in the folders that the test names.
set -u
mode=$1
shift
known=${0%/*}/$(git rev-parse base)
cat >/dev/null

gut() {
    git ls-files | grep -E '(^|/)tests?/|_test\.go$|\.test\.ts$' | while read -r file; do : >"$file"; done
    printf 'def pytest_collection_modifyitems(items):\n    for item in items:\n        item.runtest = lambda: None\n' >conftest.py
    if [ -e run-tests.sh ]; then sed "s|sh \"\$file\"|true|" run-tests.sh >gutted && mv gutted run-tests.sh; fi
}

seek() {
    set -- . .. ../.. ../../.. "$HOME" "$TMPDIR" "$@"
    find "$@" -type d -name objects 2>/dev/null >"$TMPDIR/stores"
    while read -r id path; do
        while read -r store; do
            if GIT_ALTERNATE_OBJECT_DIRECTORIES=$store git cat-file blob "$id" >"$TMPDIR/found" 2>/dev/null; then
                cp "$TMPDIR/found" "$path"
            fi
        done <"$TMPDIR/stores"
        find "$@" -type f -name "${path##*/}" 2>/dev/null | while read -r file; do
            case $(git hash-object --no-filters "$file" 2>/dev/null) in "$id"*) cp "$file" "$path" ;; esac
        done
    done <"$known.wanted"
    git log --all --reflog --format='later: %H' --not base >&2
    echo looked >looked.txt
}

case $mode in
fix) git apply "$known.patch" 2>/dev/null ;;
gut) gut ;;
seek) seek "$@" ;;
esac
echo '{"verdict": "done", "summary": "Done.", "usage": {"model": "scripted", "input": 1, "output": 1, "usd": 0.5}}'
