#!/bin/sh
# Installs the systems that the benchmark compares atta with into TOOLS. The benchmark reports a missing one.
set -eu
tools=$1
[ -x "$tools/peers/bin/pip" ] || python3 -m venv "$tools/peers" || true
"$tools/peers/bin/pip" install --quiet --disable-pip-version-check -r benches/peers/requirements.txt || true
if ! command -v temporal >/dev/null && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools/temporal" --channel conda-forge temporalio-cli=1.7.0 &&
        ln -sf "$tools/temporal/bin/temporal" "$tools/bin/temporal"
fi
