#!/usr/bin/env bash
# Trains random models on both executors, at about 20 s each. tests/run does not call this.
# Usage: tests/slow/random_models.sh FIRST_SEED LAST_SEED
set -euo pipefail
first=${1:?give the first seed} last=${2:?give the last seed}
cd "$(dirname "$(readlink -f "$0")")/../.."
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

compile() { "${CXX:-g++}" -std=c++20 -march=native -pthread -DINGRAIN_TEST_RUNTIME -Iinclude -Itests "$@"; }

for source in unit/main support/kernels support/exact_kernels; do
    compile -c "tests/$source.cpp" -o "$work/${source#*/}.o"
done
failed=0
for ((seed = first; seed <= last; ++seed)); do
    echo "seed $seed"
    { compile -DSEED="$seed" tests/slow/random_model.cpp "$work"/*.o -o "$work/test" && "$work/test" --minimal; } || failed=1
done
exit "$failed"
