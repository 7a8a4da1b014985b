#!/bin/sh
# Checks the chart, dashboards, alerts, Compose file and workflow, with no cluster. Usage: lint-deploy.sh TOOLS
set -eu
mkdir -p "$1/deploy"
tools=$(cd "$1/deploy" && pwd)
cd "$(dirname "$0")/.."
lint=tests/cluster/lint
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$tools/python/bin:$tools/conda/bin:$tools/debian/usr/bin:$PATH

pinned="kubernetes-helm=4.2.0 actionlint=1.7.12 docker-compose=5.5.1"
if [ "$(cat "$tools/conda/pinned" 2>/dev/null)" != "$pinned" ]; then
    rm -rf "$tools/conda"
    # shellcheck disable=SC2086
    micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge $pinned >/dev/null
    echo "$pinned" >"$tools/conda/pinned"
fi
if ! command -v promtool >/dev/null; then
    mkdir -p "$work/lists/partial" "$work/cache"
    set -- apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o APT::Sandbox::User=root
    "$@" update
    (cd "$work" && "$@" download prometheus)
    dpkg -x "$work"/prometheus_*.deb "$tools/debian"
fi
[ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
pip install --quiet --disable-pip-version-check -r $lint/requirements.txt -r scripts/requirements.txt -r examples/requirements.txt
npm install --silent --ignore-scripts --prefix "$tools/node" @grafana/schema@13.2.3 typescript@5.9.3

for values in "$lint"/values/*.yaml; do
    helm lint --quiet --strict helm/atta --values $lint/values/minimal.yaml --values "$values"
done
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -B -m pytest --quiet -p no:cacheprovider $lint

python $lint/dashboards.py dashboards "$tools/node"
"$tools/node/node_modules/.bin/tsc" --noEmit --strict --skipLibCheck --module esnext --moduleResolution bundler \
    "$tools/node/dashboards.ts"
promtool check rules --lint-fatal "$tools/node/queries.json" helm/atta/files/alerts.yaml

actionlint .github/workflows/*.yml
printf '%s=x\n' ATTA_IMAGE ENGINE_PASSWORD AGENTS_PASSWORD FIELD_PASSWORD EDGE_PASSWORD OPERATOR_PASSWORD CONSOLE_PASSWORD >"$work/env"
docker-compose --env-file "$work/env" config --quiet

shellcheck helm/atta/files/*.sh tests/cluster/*.sh
ruff check --no-cache tests/cluster
ruff format --no-cache --check tests/cluster
mypy --strict --cache-dir "$tools/python/cache" tests/cluster
