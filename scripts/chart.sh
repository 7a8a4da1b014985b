#!/bin/sh
# Packages the chart with a default image. Usage: chart.sh IMAGE VERSION FOLDER [RUNBOOK_URL]
set -eu
image=${1:?name the image, as in: make chart IMAGE=registry.example.com/atta:1}
chart=$(dirname "$0")/../helm/atta
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -RL "$chart" "$work/"
sed -e "s|^image: \"\"$|image: \"$image\"|" -e "s|runbookUrl: docs/runbook.md|runbookUrl: ${4:-docs/runbook.md}|" \
    "$chart/values.yaml" >"$work/atta/values.yaml"
helm package "$work/atta" --version "$2" --app-version "$2" --destination "$3"
