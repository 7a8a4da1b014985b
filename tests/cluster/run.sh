#!/usr/bin/env bash
# Tests the chart on a temporary one-node cluster. Usage: ATTA=PROGRAM run.sh TOOLS [SCENARIO...]
# The scenario `upgrade` also needs ATTA_OLDEST, the program that scripts/oldest.sh builds.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
ATTA=$(realpath -e "${ATTA:?name the atta program}")
tools=$(realpath -m "$1")/cluster
shift
PATH=$tools/bin:$tools/conda/bin:$PATH:/usr/sbin:/sbin

skip() {
    printf '\n*** SKIPPED: the chart was NOT tested on a cluster, since %s. ***\n\n' "$1" >&2
    exit 0
}

[ "$(uname -s)" = Linux ] || skip "that takes Linux"
[ "$(id -u)" -eq 0 ] || skip "that takes root"
command -v apt-get >/dev/null || skip "that takes Debian's packages"
command -v micromamba >/dev/null || skip "that takes micromamba"
unshare --net --mount --pid --cgroup --fork true 2>/dev/null || skip "namespaces cannot be made here"
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    for controller in cpu cpuset memory pids; do
        grep -qw $controller /sys/fs/cgroup/cgroup.subtree_control || skip "the root cgroup does not pass on $controller"
    done
    [ -w /sys/fs/cgroup/cgroup.procs ] || skip "that takes a writable cgroup"
else
    [ -w /sys/fs/cgroup/memory/tasks ] || skip "that takes a writable cgroup"
fi
grep -qw overlay /proc/filesystems || skip "the kernel has no overlay file system"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Gitea and the pods do not run as root.
chmod 755 "$work"

bash "$here/tools.sh" "$tools"
echo "[${SECONDS}s] the tools are installed"
unshare --mount bash "$here/images.sh" "$tools" "$work" "$ATTA"
echo "[${SECONDS}s] the images are built"
ATTA=$ATTA bash "$here/cluster.sh" "$work" python3 -B "$here/scenarios.py" "$@"
echo "[${SECONDS}s] the chart works"
