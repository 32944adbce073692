#!/usr/bin/env bash
# As a Meson subproject, ingrain trains and adds no targets. Usage: subproject.sh CHECKOUT
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

cp "$1"/tests/integration/consumer/* .
mkdir -p subprojects/ingrain
cp -r "$1"/{meson.build,meson_options.txt,include,tests,examples,benchmarks} subprojects/ingrain
meson setup build
meson introspect build --targets | python3 -c '
import json, sys
targets = [target["name"] for target in json.load(sys.stdin)]
assert targets == ["consumer"], targets'
meson compile -C build
build/consumer
