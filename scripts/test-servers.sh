#!/bin/sh
# Puts the real servers that tests start, and Helm, into TOOLS. Without one, its tests say that they were skipped.
set -eu
tools=$1
gitea_version=1.25.5 helm_version=4.2.0
mkdir -p "$tools/bin"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# from_conda PACKAGE PROGRAM: keeps only that program, which needs nothing else of its environment.
from_conda() {
    command -v micromamba >/dev/null || {
        echo "micromamba is not on the PATH" >&2
        return 1
    }
    micromamba create --yes --quiet --prefix "$work/$2" --channel conda-forge "$1" >/dev/null &&
        install "$work/$2/bin/$2" "$tools/bin/$2"
}

"$tools/bin/gitea" --version 2>/dev/null | grep -qF "version $gitea_version " ||
    from_conda "gitea=$gitea_version" gitea || echo "Gitea $gitea_version could not be installed" >&2
"$tools/bin/helm" version --short 2>/dev/null | grep -qF "$helm_version" ||
    from_conda "kubernetes-helm=$helm_version" helm || echo "Helm $helm_version could not be installed" >&2

# Redmine and Chromium need many other packages, so they come from Debian, and only root can install them.
from_debian() {
    [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null || return 1
    apt-get update -qq >/dev/null &&
        DEBIAN_FRONTEND=noninteractive apt-get install --yes -qq --no-install-recommends "$@" >/dev/null
}

{ [ -f /usr/share/redmine/config.ru ] && command -v puma >/dev/null; } ||
    from_debian redmine-sqlite redmine puma ||
    echo "Redmine could not be installed: that takes root and Debian's redmine-sqlite, redmine and puma" >&2

{ command -v ffmpeg && command -v pdftotext && command -v heif-enc; } >/dev/null ||
    from_debian ffmpeg poppler-utils libheif-examples ||
    echo "the converters could not be installed: that takes root and Debian's ffmpeg, poppler-utils and libheif-examples" >&2

command -v chromedriver >/dev/null || from_debian chromium chromium-driver fonts-noto-cjk ||
    echo "Chromium could not be installed: that takes root and Debian's chromium and chromium-driver" >&2
