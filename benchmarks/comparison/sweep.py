"""Times a step on shapes outside the workloads: models with odd channel counts at batches of 1 and 7, against eager
PyTorch, and the model files that you name, which have no peer. ingrain runs them on its run-time executor.

Each time is the lowest of the rounds' medians. The tables go to standard output, and progress to standard error.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .command import BENCHMARKS, BUILD, build_programs, positive, set_up_build
from .environments import install
from .machine import ComparisonError, measure, processor_name, say
from .peers import PEERS
from .tables import titled
from .workloads import SHAPES, SWEPT_BATCHES, Workload

PYTORCH = PEERS["pytorch"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="a model file of one input and one output")
    models = list(dict.fromkeys(shape.model for shape in SHAPES.values()))
    add("--models", nargs="*", choices=models, default=models, metavar="NAME", help=f"default: {' '.join(models)}")
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=positive, default=2, help="turns that each framework gets (default: 2)")
    add("--seconds", type=float, default=0.5, help="least time to measure in a turn (default: 0.5)")
    add("--python", help="an interpreter that has PyTorch (default: install it in build/peers)")
    add("--build", type=Path, metavar="FOLDER", help="a Meson build folder that is set up (default: set up build)")
    arguments = parser.parse_args()
    for path in arguments.files:
        if not path.exists():
            parser.error(f"{path} does not exist")
    return arguments


def fastest(lines: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return min(lines, key=lambda line: float(line["ms"]))


def figures(line: dict[str, Any]) -> list[str]:
    return [f"{line['ms']:.4g}", f"{line['mflop'] / line['ms']:.1f}"]


def model_row(shape: Workload, threads: int, program: Path, arguments: argparse.Namespace) -> list[str]:
    batch, seconds = shape.input_shape[0], f"--seconds={arguments.seconds}"
    peer = [arguments.python, "-m", f"{__package__}.{PYTORCH.module}", f"--workload={shape.name}", seconds]
    ours, theirs = [], []
    for _ in range(arguments.rounds):
        ours.append(measure([program, f"--model={shape.model}", f"--batch={batch}", seconds], threads, {}))
        for variant in PYTORCH.variants(shape):
            theirs.append(measure([*peer, f"--variant={variant}"], threads, {"PYTHONPATH": str(BENCHMARKS)}))
    own, other = fastest(ours), fastest(theirs)
    if own["params"] != other["params"]:
        raise ComparisonError(f"{shape.model} has {own['params']} parameters, but {other['params']} in PyTorch")
    return [shape.model, str(batch), *figures(own), f"{other['ms']:.4g}", f"{other['ms'] / own['ms']:.2f}x"]


def file_row(path: Path, batch: int, threads: int, program: Path, arguments: argparse.Namespace) -> list[str]:
    command: list[str | Path] = [program, f"--file={path}", f"--batch={batch}", f"--seconds={arguments.seconds}"]
    line = fastest([measure(command, threads, {}) for _ in range(arguments.rounds)])
    return [path.name, str(batch), *figures(line), "", ""]


def sweep(program: Path, arguments: argparse.Namespace) -> bool:
    """Returns whether every file trained. One that does not is reported, and the others go on."""
    files = list(arguments.files)
    print(processor_name())
    for threads in arguments.threads:
        rows = [["Model", "Batch", "ingrain, ms", "GFLOP/s", "PyTorch, ms", "Speed-up"]]
        for shape in SHAPES.values():
            if shape.model in arguments.models:
                say(f"{shape.name} on {threads}")
                rows.append(model_row(shape, threads, program, arguments))
        for path in files.copy():
            say(f"{path} on {threads}")
            try:
                rows += [file_row(path, batch, threads, program, arguments) for batch in SWEPT_BATCHES]
            except ComparisonError as error:
                say(f"sweep: {error}")
                files.remove(path)
        print("\n" + titled(f"Threads: {threads}.", rows), flush=True)
    return len(files) == len(arguments.files)


def main() -> None:
    arguments = parse_arguments()
    try:
        installs = arguments.models and not arguments.python
        if installs or not arguments.build:
            set_up_build()
        if installs:
            arguments.python = install(BUILD / "peers/shared", PYTORCH.packages)
        if not sweep(build_programs(arguments.build or BUILD, ["shapes"]) / "shapes", arguments):
            sys.exit("sweep: some files did not train")
    except (ComparisonError, OSError) as error:
        sys.exit(f"sweep: {error}")
