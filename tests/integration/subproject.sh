#!/usr/bin/env bash
# As a Meson subproject, ingrain trains and adds no targets. It is a folder, or a wrap-git of the checkout's last commit.
# Usage: subproject.sh CHECKOUT [folder|git]
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

cp "$1"/tests/integration/consumer/* .
mkdir subprojects
if [[ ${2:-folder} == git ]]; then
    printf '%s\n' '[wrap-git]' "url = file://$1" "revision = $(git -C "$1" rev-parse HEAD)" >subprojects/ingrain.wrap
else
    mkdir subprojects/ingrain
    cp -r "$1"/{meson.build,meson_options.txt,cmake,include,subprojects,tests,examples,benchmarks} subprojects/ingrain
fi
meson setup build
meson introspect build --targets | python3 -c '
import json, sys
targets = [target["name"] for target in json.load(sys.stdin)]
assert targets == ["consumer"], targets'
meson compile -C build
build/consumer
