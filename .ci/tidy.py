"""Runs clang-tidy on each given source once. Usage: tidy.py BUILD_FOLDER SOURCE...

Most of its time goes to the headers that files share and to their models' kernels. So files that can be are checked
joined, and only a few get their kernels; and it is release 22, the first that skips system headers. A source that the
build compiles several times is checked under its last command, and one that it does not compile under that of its
nearest neighbour.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FLAGS = ["-fno-caret-diagnostics"]
FLAGS += [f"-I{Path(folder).resolve()}" for folder in ("include", "tests", "benchmarks/workloads")]
WITHOUT_KERNELS = ["-include", str(Path(__file__).resolve().with_name("without_kernels.hpp"))]
# These get their kernels. The last has none, and defines what the host's <unistd.h> would declare otherwise.
AS_THEY_ARE = {"register_workload.cpp", "mixed_layout.cpp", "kernels.cpp", "mps2.cpp"}
TESTS_AS_TEMPLATES = Path(__file__).resolve().with_name("tests_as_templates.hpp")
UNIT_TESTS = Path("tests/unit").resolve()
GLOBAL_UNIT_TESTS = {"main.cpp"}  # The others have a namespace each.
# A program can go in a namespace unless it reaches into another, or depends on how it is compiled.
NEEDS_ITS_OWN_UNIT = re.compile(
    r'^(namespace ingrain|#if|#define|\w+ \w+::\w+\()|struct (ingrain|ig)::|extern "C"', re.MULTILINE
)
INCLUDE = re.compile(r'^#include [<"](.+)[>"]', re.MULTILINE)


def is_plain_program(path: Path) -> bool:
    text = path.read_text()
    return "int main(" in text and path.name not in AS_THEY_ARE and not NEEDS_ITS_OWN_UNIT.search(text)


def side_by_side(programs: list[Path]) -> str:
    """Their headers come first, so that including them again within a namespace does nothing."""
    names = [(path.parent / name, name) for path in programs for name in INCLUDE.findall(path.read_text())]
    headers = [f"#include <{near if near.suffix and near.is_file() else name}>" for near, name in names]
    bodies = [f"namespace program_{number} {{\n#include <{path}>\n}}" for number, path in enumerate(programs)]
    no_implicit_return = '#pragma clang diagnostic ignored "-Wreturn-type"'  # Only the global main has one.
    return "\n".join([*dict.fromkeys(headers), no_implicit_return, *bodies, ""])


def included_by(units: list[Path]) -> set[Path]:
    return {Path(name).resolve() for unit in units for name in re.findall("<(.+)>", unit.read_text())}


def main(build: Path, *given: Path) -> int:
    listed = json.loads((build / "compile_commands.json").read_text())
    for each in listed:
        each["command"] = each["command"].replace(" -fno-gnu-unique", "")  # Only g++ knows it.
    commands = {Path(each["directory"], each["file"]).resolve(): each for each in listed}
    database = build.resolve() / "tidy"
    database.mkdir(exist_ok=True)
    unities = [path for path in commands if "-unity" in path.name]
    for unity in [path for path in unities if path.parent.parent.name == "tests"]:  # Tests are joined anew below.
        unities.remove(unity)
        joined = commands.pop(unity)
        for path in included_by([unity]):
            commands[path] = joined | {
                "file": str(path),
                "command": joined["command"].replace(joined["file"], str(path)),
            }
    sources = [path.resolve() for path in given if path.resolve() not in included_by(unities)]

    tests = [path for path in sources if path.parent == UNIT_TESTS and path.name not in GLOBAL_UNIT_TESTS]
    halves = [[TESTS_AS_TEMPLATES, *tests[part::2]] for part in range(2)]
    texts = {f"tests_{at}.cpp": "".join(f"#include <{path}>\n" for path in half) for at, half in enumerate(halves)}
    texts["programs.cpp"] = side_by_side(list(filter(is_plain_program, sources)))
    groups = [database / name for name in texts]
    model = commands[UNIT_TESTS / "lite_round_trip.cpp"]  # It has the folder of the generated headers.
    for name, text in texts.items():
        group = database / name
        group.write_text(text)
        commands[group] = model | {"file": str(group), "command": model["command"].replace(model["file"], str(group))}
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))

    def check(unit: Path) -> int:
        flags = FLAGS if unit.name in AS_THEY_ARE else FLAGS + WITHOUT_KERNELS
        extra = [f"--extra-arg={flag}" for flag in flags]
        return subprocess.call(["clang-tidy-22", "--quiet", *extra, "-p", database, unit])

    alone = [path for path in sources if path not in included_by(groups)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return any(list(pool.map(check, groups + unities + alone)))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
