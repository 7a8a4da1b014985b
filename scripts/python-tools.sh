#!/bin/sh
# Installs what the Python example needs, for the demo and the tests. Usage: python-tools.sh TOOLS
set -eu
[ -x "$1/python/bin/pip" ] || python3 -m venv "$1/python"
"$1/python/bin/pip" install --quiet --disable-pip-version-check -r examples/requirements.txt
