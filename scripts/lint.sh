#!/bin/sh
# Runs the formatters, linters and type checkers. Those that do not come with Rust are installed into TOOLS.
set -eu
venv=$1/lint
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check -r scripts/requirements.txt -r examples/requirements.txt \
    -r benches/peers/requirements.txt -r tests/on_call/requirements.txt -r tests/support/requirements.txt

cargo fmt --all --check
cargo fmt --manifest-path examples/bill/Cargo.toml --check
cargo clippy --locked --workspace --all-targets -- -D warnings
git ls-files -z '*.sh' .ci/run | xargs -0 "$venv/bin/shellcheck"
"$venv/bin/ruff" check --no-cache benches tests/on_call tests/support tests/trials
# The shop's undefined name is the bug that the demo finds.
"$venv/bin/ruff" check --no-cache --per-file-ignores examples/shop/cart.py:F821 examples
"$venv/bin/ruff" format --no-cache --check benches examples tests/on_call tests/support tests/trials
"$venv/bin/mypy" --strict --cache-dir "$venv/cache" benches/peers
"$venv/bin/mypy" --strict --cache-dir "$venv/cache" tests/trials
"$venv/bin/mypy" --strict --cache-dir "$venv/cache" tests/support/store/store tests/support/store_traffic.py
"$venv/bin/mypy" --strict --cache-dir "$venv/cache" examples/crash.py tests/on_call/service.py tests/support/mcp_client.py tests/support/ordinary.py tests/support/network/escape.py tests/support/network/servers.py

node_tools=$1/console-lint
mkdir -p "$node_tools"
cp scripts/console-lint/* "$node_tools"
npm install --prefix "$node_tools" --silent --no-audit --no-fund
script=crates/atta-console/assets/console.js
plugin=crates/atta-agents/src/wiring/base_rules.js
"$node_tools/node_modules/.bin/eslint" --config "$node_tools/eslint.config.js" "$script" "$plugin" scripts/console-lint/*.js
"$node_tools/node_modules/.bin/tsc" --noEmit --strict --checkJs --target es2022 --module es2022 --moduleDetection force "$script" "$plugin"
