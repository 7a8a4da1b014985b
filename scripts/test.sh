#!/bin/sh
# Runs all tests of the workspace, as quickly as this machine allows.
set -eu

# Each test's broker syncs every write, which is far quicker in memory. /dev/shm is often too small, or mounted
# `noexec`. Only root can mount a tmpfs. It is private to these tests, and goes away with them.
if [ "${1-}" != --in-memory ]; then
    folder=$(mktemp -d /tmp/XXXXXX)
    trap 'rmdir "$folder"' EXIT
    if unshare --mount mount -t tmpfs tmpfs "$folder" 2>/dev/null; then
        # shellcheck disable=SC2016 # The inner shell expands these.
        TMPDIR=$folder unshare --mount sh -ec 'mount -t tmpfs tmpfs "$TMPDIR"; exec sh "$0" --in-memory' "$0"
        exit
    fi
fi

tests() { cargo test --locked --workspace --no-fail-fast "$@"; }
tests --no-run

# Cargo runs one test program at a time, and each leaves a core idle near its end. So the others run beside `e2e`.
others=$(mktemp)
{ tests --lib --bins --test '[!e]*' && tests --doc; } >"$others" 2>&1 &

# The end-to-end tests wait for much of their time, so more of them run at once than there are cores.
status=0
own=$(mktemp)
export RUST_TEST_THREADS="${RUST_TEST_THREADS:-$(($(getconf _NPROCESSORS_ONLN) * 3))}"
{ tests --test 'e*' || echo "$?" >"$own.status"; } | tee "$own"
wait $! || status=$?
cat "$others"
[ ! -e "$own.status" ] || status=$(cat "$own.status")
# A CI service may show only the end of the output, so the causes come last.
[ "$status" = 0 ] || grep -h -A12 'panicked at' "$own" "$others" | cut -c1-500
rm -f "$others" "$own" "$own.status"
exit "$status"
