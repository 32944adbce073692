"""Runs clang-tidy on each given source once. Usage: tidy.py BUILD_FOLDER SOURCE...

Most of its time goes to the headers that files share and to their models' kernels. So files that can be are checked
joined, and only a few get their kernels. A source that the build compiles several times is checked under its last
command, and one that it does not compile under that of its nearest neighbour.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The build is written for g++'s -Wconversion, which leaves signs alone.
FLAGS = ["-Wno-sign-conversion", "-fno-caret-diagnostics", "-DINGRAIN_EXPECTED_LANES=0"]
FLAGS += [f"-I{Path(folder).resolve()}" for folder in ("include", "tests")]
WITHOUT_KERNELS = ["-include", str(Path(__file__).resolve().with_name("without_kernels.hpp"))]
# These get their kernels. The last has none, and defines what the host's <unistd.h> would declare otherwise.
AS_THEY_ARE = {"register_workload.cpp", "mixed_layout.cpp", "kernels.cpp", "mps2.cpp"}
UNIT_TESTS = Path("tests/unit").resolve()
GLOBAL_UNIT_TESTS = {"extension.cpp", "known_values.cpp", "main.cpp"}  # The others have a namespace each.


def main(build: Path, *given: Path) -> int:
    listed = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(each["directory"], each["file"]).resolve(): each for each in listed}
    database = build.resolve() / "tidy"
    database.mkdir(exist_ok=True)
    sources = [path.resolve() for path in given]

    groups = [path for path in commands if "-unity" in path.name]
    tests = [path for path in sources if path.parent == UNIT_TESTS and path.name not in GLOBAL_UNIT_TESTS]
    model = commands[UNIT_TESTS / "lite_round_trip.cpp"]  # It has the folder of the generated headers.
    for part in range(3):
        group = database / f"unit_tests_{part}.cpp"
        group.write_text("".join(f"#include <{path}>\n" for path in tests[part::3]))
        commands[group] = model | {"file": str(group), "command": model["command"].replace(model["file"], str(group))}
        groups.insert(0, group)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))

    def check(unit: Path) -> int:
        flags = FLAGS if unit.name in AS_THEY_ARE else FLAGS + WITHOUT_KERNELS
        extra = [f"--extra-arg={flag}" for flag in flags]
        return subprocess.call(["clang-tidy-19", "--quiet", *extra, "-p", database, unit])

    joined = {Path(name).resolve() for path in groups for name in re.findall("<(.+)>", path.read_text())}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return any(list(pool.map(check, groups + [path for path in sources if path not in joined])))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
