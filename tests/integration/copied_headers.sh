#!/usr/bin/env bash
# A copy of include/ingrain and no other flag are enough to train, beside two translation units that include everything
# but what needs MPI. Usage: copied_headers.sh CHECKOUT
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

mkdir vendor
cp -r "$1/include/ingrain" vendor
cp "$1/tests/integration/consumer/main.cpp" .
find vendor -name '*.hpp' -not -path '*/dist/*' -printf '#include <%P>\n' >everything.cpp
c++ -std=c++20 -O2 -Ivendor -c everything.cpp
cp everything.o everything_again.o
c++ -std=c++20 -O2 -Ivendor main.cpp everything.o everything_again.o
./a.out
