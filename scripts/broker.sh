#!/bin/sh
# Usage: broker.sh TOOLS ATTA
# Installs nats-server as TOOLS/bin/nats-server, without root. It tries apt first, because a build machine may reach
# only its package mirrors. If apt has no suitable server, `atta setup` downloads the upstream release.
set -eu
tools=$1 atta=$2
server=$tools/bin/nats-server
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# apt checks the signatures. It uses private lists and a private cache, so the system's own do not change.
from_apt() (
    command -v apt-get >/dev/null || exit 1
    cd "$work" && mkdir -p lists/partial cache none "$tools/bin" || exit 1
    set -- -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache"
    # Debian 12's server is too old. Debian 13's runs on Debian 12.
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | sed -n 's/^bookworm //p' | head -n 1)
    if [ -n "$mirror" ]; then
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
        set -- "$@" -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
    fi
    apt-get "$@" update && apt-get "$@" download nats-server && dpkg -x ./*.deb package &&
        install package/usr/*bin/nats-server "$server"
)

# With a program named, `atta setup` only checks that it is new enough.
if from_apt && ATTA_NATS_SERVER=$server ATTA_HOME=$tools "$atta" setup; then
    exit 0
fi
rm -f "$server"
ATTA_NATS_SERVER='' ATTA_HOME=$tools "$atta" setup --force
