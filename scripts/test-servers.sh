#!/bin/sh
# Puts the real servers that tests start into TOOLS. Without one, its tests say that they were skipped.
set -eu
tools=$1
gitea_version=1.25.5
mkdir -p "$tools/bin"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Gitea is one program, and uses the system's git, so the rest of the environment is not kept.
install_gitea() {
    command -v micromamba >/dev/null || {
        echo "micromamba is not on the PATH" >&2
        return 1
    }
    micromamba create --yes --quiet --prefix "$work/gitea" --channel conda-forge "gitea=$gitea_version" >/dev/null &&
        install "$work/gitea/bin/gitea" "$tools/bin/gitea"
}

"$tools/bin/gitea" --version 2>/dev/null | grep -qF "version $gitea_version " ||
    install_gitea || echo "Gitea $gitea_version could not be installed" >&2

# Redmine and Chromium need many other packages, so they come from Debian, and only root can install them.
from_debian() {
    [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null || return 1
    apt-get update -qq >/dev/null &&
        DEBIAN_FRONTEND=noninteractive apt-get install --yes -qq --no-install-recommends "$@" >/dev/null
}

{ [ -f /usr/share/redmine/config.ru ] && command -v puma >/dev/null; } ||
    from_debian redmine-sqlite redmine puma ||
    echo "Redmine could not be installed: that takes root and Debian's redmine-sqlite, redmine and puma" >&2

command -v chromedriver >/dev/null || from_debian chromium chromium-driver fonts-noto-cjk ||
    echo "Chromium could not be installed: that takes root and Debian's chromium and chromium-driver" >&2
