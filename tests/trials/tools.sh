#!/bin/sh
# Installs the toolchains that the trials' projects need into a folder. Usage: tools.sh FOLDER
set -eu
tools=$1
conda="go-nocgo=1.26.3 golangci-lint=2.12.2 nodejs=22.22.3"
pnpm=pnpm@10.33.0
uv=uv==0.14.0
[ "$(cat "$tools/pinned" 2>/dev/null)" != "$conda $pnpm $uv" ] || exit 0

rm -rf "${tools:?}"
mkdir -p "$(dirname "$tools")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# shellcheck disable=SC2086
micromamba create --yes --quiet --prefix "$tools" --channel conda-forge $conda >/dev/null
# This build of Go names no C compiler, and `go test -race` needs one.
printf 'CGO_ENABLED=1\nCC=cc\n' >>"$tools/go/go.env"
PATH=$tools/bin:$PATH npm install --silent --global --prefix "$tools" "$pnpm"
python3 -m pip install --quiet --disable-pip-version-check --target "$work/uv" "$uv"
install "$work/uv/bin/uv" "$tools/bin/"

# conda-forge has no gotestsum, so it is the one of this system's Debian release. This needs no root.
mkdir -p "$work/lists/partial" "$work/cache"
set -- apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o APT::Sandbox::User=root
"$@" update
(cd "$work" && "$@" download gotestsum && dpkg -x gotestsum_*.deb debian)
install "$work/debian/usr/bin/gotestsum" "$tools/bin/"

echo "$conda $pnpm $uv" >"$tools/pinned"
