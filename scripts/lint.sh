#!/bin/sh
# Formatters, linters and the type checker. Those that are not Rust's are installed into TOOLS.
set -eu
venv=$1/lint
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check -r scripts/requirements.txt -r benches/peers/requirements.txt

cargo fmt --all --check
cargo fmt --manifest-path examples/bill/Cargo.toml --check
cargo clippy --locked --workspace --all-targets -- -D warnings
git ls-files -z '*.sh' .ci/run | xargs -0 "$venv/bin/shellcheck"
"$venv/bin/ruff" check --no-cache benches
"$venv/bin/ruff" format --no-cache --check benches
"$venv/bin/mypy" --strict --cache-dir "$venv/cache" benches/peers
