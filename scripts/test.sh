#!/bin/sh
# Runs `cargo test` for the whole workspace, as quickly as this machine allows. Arguments go to Cargo.
set -eu

# Tests wait for much of their time, so more of them run at once than there are cores.
export RUST_TEST_THREADS="${RUST_TEST_THREADS:-$(($(getconf _NPROCESSORS_ONLN) * 3))}"

# Each test's broker syncs every write, which is far quicker in memory. /dev/shm will not do, because the sandbox
# leaves it open. Only root can mount a tmpfs. It is private to these tests, and goes away with them.
folder=$(mktemp -d /tmp/XXXXXX)
trap 'rmdir "$folder"' EXIT
if unshare --mount mount -t tmpfs tmpfs "$folder" 2>/dev/null; then
    # shellcheck disable=SC2016 # The inner shell expands these.
    TMPDIR=$folder unshare --mount sh -ec 'mount -t tmpfs tmpfs "$TMPDIR"; exec cargo test --locked --workspace "$@"' sh "$@"
else
    cargo test --locked --workspace "$@"
fi
