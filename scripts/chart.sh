#!/bin/sh
# Packages the chart with a default image. Usage: chart.sh IMAGE VERSION FOLDER
set -eu
image=${1:?name the image, as in: make chart IMAGE=registry.example.com/atta:1}
chart=$(dirname "$0")/../helm/atta
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -RL "$chart" "$work/"
sed "s|^image: \"\"$|image: \"$image\"|" "$chart/values.yaml" >"$work/atta/values.yaml"
helm package "$work/atta" --version "$2" --app-version "$2" --destination "$3"
