#!/usr/bin/env bash
# A copy of include/ingrain and one compiler command are enough to train. Usage: copied_headers.sh CHECKOUT
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

mkdir vendor
cp -r "$1/include/ingrain" vendor
cp "$1/tests/integration/consumer/main.cpp" .
c++ -std=c++20 -O2 -Ivendor main.cpp
./a.out
