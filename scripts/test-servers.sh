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
