"""Runs clang-tidy on each given source once. Usage: tidy.py BUILD_FOLDER SOURCE...

A source that the build compiles several times is checked under its last command, and one that it joins with others
into a unity file is checked through that file.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The build is written for g++'s -Wconversion, which leaves signs alone.
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-sign-conversion", "--extra-arg=-fno-caret-diagnostics"]


def main(build: Path, *sources: Path) -> int:
    listed = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(each["directory"], each["file"]).resolve(): each for each in listed}
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))

    unity_files = [path for path in commands if "-unity" in path.name]
    joined = {Path(name).resolve() for path in unity_files for name in re.findall("<(.+)>", path.read_text())}
    units = unity_files + [path for path in sources if path.resolve() not in joined]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return any(list(pool.map(lambda unit: subprocess.call([*TIDY, "-p", database, unit]), units)))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
