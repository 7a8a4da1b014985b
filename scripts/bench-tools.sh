#!/bin/sh
# Puts the peers into TOOLS. The benchmark says so when one is missing.
set -eu
tools=$1
[ -x "$tools/peers/bin/pip" ] || python3 -m venv "$tools/peers" || true
"$tools/peers/bin/pip" install --quiet --disable-pip-version-check -r benches/peers/requirements.txt || true
if ! command -v temporal >/dev/null && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools/temporal" --channel conda-forge temporalio-cli &&
        ln -sf "$tools/temporal/bin/temporal" "$tools/bin/temporal"
fi
