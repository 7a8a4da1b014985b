#!/bin/sh
# Installs what some tests need into TOOLS. If a tool cannot be installed, its tests say that they were skipped.
set -eu
tools=$1
mkdir -p "$tools/bin"
sh scripts/python-tools.sh "$tools" &&
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check -r tests/on_call/requirements.txt ||
    echo "the Python tools could not be installed" >&2

client=$(cat tests/support/requirements.txt)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

case $(uname -sm) in
"Linux x86_64") platform=linux-x64 ;;
"Linux aarch64") platform=linux-arm64 ;;
*) platform=unknown ;;
esac

# from_npm NAME PACKAGE PROGRAM: installs the upstream native program, and runs none of the package's scripts.
from_npm() {
    if [ "$(cat "$tools/$1/pinned" 2>/dev/null)" != "$2" ]; then
        rm -rf "${tools:?}/$1" && mkdir "$tools/$1"
        archive=$(npm pack --silent "$2") &&
            tar -xzf "$archive" -C "$tools/$1" --strip-components 1 &&
            ln -sf "$(find "$tools/$1" -path "*/$3" -type f)" "$tools/bin/$1" &&
            echo "$2" >"$tools/$1/pinned" || echo "$2 could not be installed" >&2
    fi
}

# library FOLDER PACKAGE: installs a package of npm whose files the tests read.
library() {
    if [ "$(cat "$tools/$1/pinned" 2>/dev/null)" != "$2" ]; then
        npm install --silent --ignore-scripts --prefix "$tools/$1" "$2" &&
            echo "$2" >"$tools/$1/pinned" || echo "$2 could not be installed" >&2
    fi
}

# from_debian PACKAGE PROGRAM...: needs no root, and does not change the system's package lists.
from_debian() {
    mkdir -p lists/partial cache
    package=$1 lists="Dir::State::Lists=$work/lists" cache="Dir::Cache=$work/cache"
    shift
    apt-get -qq -o "$lists" -o "$cache" update && apt-get -qq -o "$lists" -o "$cache" download "$package" &&
        dpkg -x "$package"_*.deb "$package" &&
        (cd "$package/usr/bin" && install "$@" "$tools/bin/") || echo "$package could not be installed" >&2
}

from_npm claude "@anthropic-ai/claude-code-$platform@2.1.358" claude
from_npm codex "@openai/codex@0.177.3-$platform" bin/codex
from_npm opencode "opencode-$platform@1.19.5" bin/opencode
library graphql @octokit/graphql-schema@16.0.0
library axe axe-core@4.14.1
if [ "$(cat "$tools/mcp/pinned" 2>/dev/null)" != "$client" ]; then
    python3 -m venv --clear "$tools/mcp" && "$tools/mcp/bin/pip" install --quiet --disable-pip-version-check "$client" &&
        echo "$client" >"$tools/mcp/pinned" || echo "$client could not be installed" >&2
fi
command -v git-lfs >/dev/null || from_debian git-lfs git-lfs
[ -x "$tools/bin/promtool" ] || from_debian prometheus prometheus promtool
