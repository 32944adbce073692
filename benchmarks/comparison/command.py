"""Times ingrain and its peers in turn on the same workloads, and prints ratios and the share of the FMA ceiling.

Each time is the lowest of the rounds' medians. The tables go to standard output, and progress to standard error.
"""

import argparse
import dataclasses
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from .machine import ComparisonError, measure, processor_name, run
from .peers import PEERS
from .results import INGRAIN, Measurement, Results, check
from .workloads import WORKLOADS

BENCHMARKS = Path(__file__).resolve().parents[1]
BUILD = BENCHMARKS.parent / "build"


@dataclasses.dataclass(frozen=True)
class Contender:
    """A program that trains and times one workload in one way."""

    framework: str
    variant: str
    command: list[str | Path]
    environment: dict[str, str]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help="default: those that `step --list` names")
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--peers", nargs="+", choices=PEERS, default=["pytorch", "jax"], help="default: pytorch jax")
    add("--compile", action="store_true", help="add torch.compile to the peers")
    add("--rounds", type=positive, default=3, help="turns that each framework gets (default: 3)")
    add("--seconds", type=float, default=2, help="least time to measure in a turn (default: 2)")
    add("--python", help="an interpreter that has the peers (default: install them in build/peers)")
    add("--build", type=Path, metavar="FOLDER", help="a Meson build folder that is set up (default: set up build)")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--check", action="store_true", help="only check that the peers' models have the right size and learn")
    arguments = parser.parse_args()
    arguments.peers = list(dict.fromkeys(arguments.peers + ["torch.compile"] * arguments.compile))
    return arguments


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def set_up_build() -> None:
    """As examples/run does. It is not captured, because it says what it installs and sudo may ask for a password."""
    script = 'source "$0" && install_packages "${build_packages[@]}" python3-venv && configure build'
    if subprocess.run(["bash", "-c", script, BENCHMARKS.parent / ".ci/common.sh"], stdout=sys.stderr).returncode != 0:
        raise ComparisonError(f"cannot set up {BUILD}")


def install_peers(peers: Sequence[str]) -> Path:
    """Returns the interpreter."""
    packages = sorted({package for peer in peers for package in PEERS[peer].packages})
    folder = BUILD / "peers"
    say(f"Installing {', '.join(packages)} in {folder}")
    if not (folder / "bin/pip").exists():
        run([sys.executable, "-m", "venv", folder])
    run([folder / "bin/pip", "install", "--quiet", *packages])
    return folder / "bin/python"


def build_programs(folder: Path) -> Path:
    """Returns the folder that holds them."""
    say(f"Building the benchmarks in {folder}")
    run(["ninja", "-C", folder, "benchmarks/step", "benchmarks/ceiling"])
    return folder.resolve() / "benchmarks"


def peers_for(workload: str, arguments: argparse.Namespace) -> Iterator[Contender]:
    for name in arguments.peers:
        peer = PEERS[name]
        for variant in peer.variants(WORKLOADS[workload]):
            command = [arguments.python, "-m", f"{__package__}.{peer.module}", f"--variant={variant}"]
            yield Contender(name, variant, command, {"PYTHONPATH": str(BENCHMARKS), **peer.environment})


def take_turn(contender: Contender, workload: str, threads: int, seconds: float, results: Results) -> None:
    command = [*contender.command, f"--workload={workload}", f"--seconds={seconds}"]
    line = measure(command, threads, contender.environment)
    check(contender.framework, line)
    if contender.framework != INGRAIN:
        results.versions[contender.framework] = line["version"]
    results.measurements.append(Measurement(contender.framework, contender.variant, workload, threads, line["ms"]))
    say(
        f"{workload} on {threads}, {contender.framework} ({contender.variant}): {line['ms']:.4g} ms, "
        f"{line['params']} parameters, loss {line['first_loss']:.3g} to {line['last_loss']:.3g}"
    )


def compare(programs: Path, arguments: argparse.Namespace) -> Results:
    built = run([programs / "step", "--list"]).split()
    workloads = arguments.workloads or built
    for name in workloads:
        if name not in built or name not in WORKLOADS:
            raise ComparisonError(f"ingrain and the peers do not both define {name}; `step` has {', '.join(built)}")

    ours = Contender(INGRAIN, "cpu", [programs / "step", "--json"], {})
    results = Results(processor_name())
    for turn, workload, threads in product(range(arguments.rounds), workloads, arguments.threads):
        ceiling = measure([programs / "ceiling", "--json", f"--seconds={arguments.seconds / 5}"], threads, {})
        results.ceilings[threads] = max(ceiling["gflops"], results.ceilings.get(threads, 0))
        contenders = [ours, *peers_for(workload, arguments)]
        first = turn % len(contenders)  # So that none always meets the CPU in the same state.
        for contender in contenders[first:] + contenders[:first]:
            take_turn(contender, workload, threads, arguments.seconds, results)
    return results


def check_peers(arguments: argparse.Namespace) -> None:
    results = Results(processor_name())
    for workload in arguments.workloads or WORKLOADS:
        for contender in peers_for(workload, arguments):
            take_turn(contender, workload, threads=1, seconds=0, results=results)
    print(f"All {len(results.measurements)} models have the right number of parameters, and learn.")


def main() -> None:
    arguments = parse_arguments()
    try:
        if not arguments.python or not (arguments.build or arguments.check):
            set_up_build()
        arguments.python = arguments.python or install_peers(arguments.peers)
        if arguments.check:
            check_peers(arguments)
            return
        results = compare(build_programs(arguments.build or BUILD), arguments)
        print(results.report())
        if arguments.json:
            arguments.json.write_text(json.dumps(dataclasses.asdict(results), indent=1) + "\n")
    except (ComparisonError, OSError) as error:
        sys.exit(f"compare: {error}")
