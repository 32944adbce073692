"""Runs every measurement in a process of its own, pinned to the same cores. Needs Linux."""

import json
import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


class ComparisonError(Exception):
    """The comparison cannot go on, or would not be a fair one."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def processor_name() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return names[0].partition(":")[2].strip() if names else platform.machine()


def processors_for(threads: int) -> list[int]:
    """One for each thread, if there are that many. Two share a core only once every core is taken."""

    def rank_within_core(processor: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list")
        first = siblings.read_text().replace("-", ",").split(",")[0] if siblings.exists() else processor
        return int(int(first) != processor)

    return sorted(sorted(os.sched_getaffinity(0)), key=rank_within_core)[:threads]


def run(command: Sequence[str | Path], **options: Any) -> str:
    """Returns what the command printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    except OSError as error:
        raise ComparisonError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise ComparisonError(f"{shlex.join(words)} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def measure(command: Sequence[str | Path], threads: int, environment: Mapping[str, str]) -> dict[str, Any]:
    """Runs a program that takes --threads and ends with a line of JSON."""
    processors = processors_for(threads)
    output = run(
        [*command, f"--threads={threads}"],
        env={**os.environ, "OMP_NUM_THREADS": str(threads), **environment},
        preexec_fn=lambda: os.sched_setaffinity(0, processors),
    )
    line: dict[str, Any] = json.loads(output.splitlines()[-1])
    return line
