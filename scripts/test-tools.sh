#!/bin/sh
# Puts what some tests need into TOOLS. What cannot be had is left out, and its tests say that they were skipped.
set -eu
tools=$1
claude_version=2.1.358
mkdir -p "$tools/bin"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

install_claude() {
    case $(uname -sm) in
    "Linux x86_64") platform=linux-x64 ;;
    "Linux aarch64") platform=linux-arm64 ;;
    *) return 1 ;;
    esac
    archive=$(npm pack --silent "@anthropic-ai/claude-code-$platform@$claude_version") &&
        tar -xzf "$archive" &&
        install package/claude "$tools/bin/claude" &&
        touch "$tools/claude-$claude_version"
}

# from_debian PACKAGE PROGRAM: without root, and without touching the system's lists.
from_debian() {
    mkdir -p lists/partial cache
    set -- "$1" "$2" -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache"
    package=$1 program=$2
    shift 2
    apt-get -qq "$@" update && apt-get -qq "$@" download "$package" &&
        dpkg -x "$package"_*.deb "$package" &&
        install "$package/$program" "$tools/bin/"
}

[ -e "$tools/claude-$claude_version" ] || install_claude || echo "Claude Code $claude_version could not be installed" >&2
command -v git-lfs >/dev/null || from_debian git-lfs usr/bin/git-lfs || echo "git-lfs could not be installed" >&2
