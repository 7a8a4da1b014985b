#!/bin/sh
# Builds the oldest version that atta upgrades from into FOLDER/atta, beside its chart. Usage: oldest.sh FOLDER
set -eu
commit=cd76624
[ ! -x "$1/atta" ] || exit 0
mkdir -p "$1/source"
git archive "$commit" | tar -x -C "$1/source"
cargo build --locked -p atta --manifest-path "$1/source/Cargo.toml" --target-dir "$1/target"
cp -R "$1/source/helm" "$1/"
mv "$1/target/debug/atta" "$1/atta"
rm -rf "$1/source" "$1/target"
