"""Each header compiles alone. Usage: check_headers.py INCLUDE_FOLDER WORK_FOLDER

Most of a header's time goes to xsimd and xtensor. So a few hubs are precompiled, and each header starts from the
largest one that it includes anyway, which lends it nothing that it would not have.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

HUBS = [
    "base/sizes.hpp",
    "base/simd.hpp",
    "base/xtensor.hpp",
    "ops/elementwise.hpp",
    "ops/all.hpp",
    "backend/cpu/cpu.hpp",
    "exec/user_data.hpp",
    "exec/inference.hpp",
    "io/models/import/importer.hpp",
]
INCLUDE = re.compile(r"^#include <ingrain/(.+)>", re.MULTILINE)


@cache
def reach(library: Path, header: str) -> frozenset[str]:
    """All that a header includes, directly or not."""
    direct = INCLUDE.findall((library / header).read_text(encoding="utf-8"))
    return frozenset(direct).union(*(reach(library, each) for each in direct))


def main(include: Path, work: Path) -> int:
    library = include / "ingrain"
    compiler = ["clang++-19", "-std=c++20", f"-I{include}", "-fpch-instantiate-templates"]
    precompiled = {hub: work / f"{hub.replace('/', '-')}.pch" for hub in HUBS}
    work.mkdir(parents=True, exist_ok=True)

    def precompile(hub: str) -> int:
        return subprocess.call([*compiler, "-x", "c++-header", library / hub, "-o", precompiled[hub]])

    def compile_alone(header: str) -> int:
        hubs = sorted(reach(library, header).intersection(HUBS), key=lambda hub: precompiled[hub].stat().st_size)
        start = ["-include-pch", str(precompiled[hubs[-1]])] if hubs else []
        return subprocess.call([*compiler, *start, "-fsyntax-only", "-x", "c++-header", library / header])

    headers = sorted(path.relative_to(library).as_posix() for path in library.rglob("*.hpp"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return any(list(pool.map(precompile, HUBS))) or any(list(pool.map(compile_alone, headers)))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
