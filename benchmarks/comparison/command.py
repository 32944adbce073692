"""Times ingrain and its peers in turn on the same workloads, and prints ratios and the share of the FMA ceiling.

Each time is the lowest of the rounds' medians. A peer's variant that takes over three times as long as the fastest
peer in the first round sits out the others. The tables go to standard output, and progress to standard error.
"""

import argparse
import dataclasses
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

from .environments import install, install_over
from .machine import ComparisonError, measure, processor_name, run, say
from .peers import PEERS
from .results import INGRAIN, Measurement, Results, check
from .tables import report
from .workloads import WORKLOADS

BENCHMARKS = Path(__file__).resolve().parents[1]
BUILD = BENCHMARKS.parent / "build"
HOPELESS = 3
"""Times the fastest peer's step: more than another round's luck could make up."""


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
    usual = [name for name in PEERS if name != "torch.compile"]
    add("--peers", nargs="+", choices=PEERS, default=usual, help=f"default: {' '.join(usual)}")
    add("--compile", action="store_true", help="add torch.compile to the peers")
    add("--rounds", type=positive, default=3, help="turns that each framework gets (default: 3)")
    add("--seconds", type=float, default=2, help="least time to measure in a turn (default: 2)")
    add("--steps", type=positive, default=5, help="fewest steps to measure in a turn (default: 5)")
    add("--python", help="an interpreter that has PyTorch, JAX and Matplotlib (default: install them)")
    add(
        "--environments",
        type=Path,
        default=BUILD / "peers",
        metavar="FOLDER",
        help="where to install the peers, and keep what they compile for later rounds and runs (default: build/peers)",
    )
    add("--build", type=Path, metavar="FOLDER", help="a Meson build folder that is set up (default: set up build)")
    add("--json", type=Path, metavar="FILE", help="write every measurement here, as it is taken")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speed-ups over the fastest peer")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--from", dest="saved", type=Path, metavar="FILE", help="measure nothing, and show what --json wrote")
    instead("--check", action="store_true", help="only check that the peers' models have the right size and learn")
    arguments = parser.parse_args()
    arguments.peers = list(dict.fromkeys(arguments.peers + ["torch.compile"] * arguments.compile))
    arguments.environments = arguments.environments.resolve()
    if arguments.chart and arguments.chart.suffix.lower() not in (".svg", ".png"):
        parser.error(f"--chart {arguments.chart}: the name must end in .svg or .png")
    return arguments


def set_up_build() -> None:
    """As examples/run does. It is not captured, because it says what it installs and sudo may ask for a password."""
    script = 'source "$0" && install_packages "${build_packages[@]}" python3-venv && configure build'
    if subprocess.run(["bash", "-c", script, BENCHMARKS.parent / ".ci/common.sh"], stdout=sys.stderr).returncode != 0:
        raise ComparisonError(f"cannot set up {BUILD}")


def shared_python(packages: list[str], arguments: argparse.Namespace) -> str | Path:
    return arguments.python or install(arguments.environments / "shared", packages)


def install_peers(arguments: argparse.Namespace) -> dict[str, str | Path]:
    """Returns each one's interpreter."""
    peers = {name: PEERS[name] for name in arguments.peers}
    shared = shared_python([package for peer in peers.values() for package in peer.packages], arguments)
    return {
        name: install_over(shared, arguments.environments / name, peer.own_packages) if peer.own_packages else shared
        for name, peer in peers.items()
    }


def build_programs(folder: Path, names: Sequence[str] = ("step", "ceiling")) -> Path:
    """Returns the folder that holds them."""
    say(f"Building the benchmarks in {folder}")
    run(["ninja", "-C", folder, *(f"benchmarks/{name}" for name in names)])
    return folder.resolve() / "benchmarks"


def peers_for(workload: str, threads: int, pythons: Mapping[str, str | Path], caches: Path) -> Iterator[Contender]:
    for name, python in pythons.items():
        peer = PEERS[name]
        if peer.pretrained != WORKLOADS[workload].pretrained:
            continue
        cache = caches / f"{name}-{threads}"  # Compilers divide their loops for the threads that they find.
        environment = {key: value.format(cache=cache, threads=threads) for key, value in peer.environment.items()}
        for variant in peer.variants(WORKLOADS[workload]):
            command = [python, "-m", f"{__package__}.{peer.module}", f"--variant={variant}"]
            yield Contender(name, variant, command, {"PYTHONPATH": str(BENCHMARKS), **environment})


def take_turn(contender: Contender, workload: str, threads: int, seconds: float, steps: int, results: Results) -> float:
    """Returns the milliseconds of a step."""
    command = [*contender.command, f"--workload={workload}", f"--seconds={seconds}", f"--steps={steps}"]
    line = measure(command, threads, contender.environment)
    check(contender.framework, line)
    if contender.framework != INGRAIN:
        results.versions[contender.framework] = line["version"]
    figures = {key: line[key] for key in ("ms", "ms_99_9", "ms_worst", "peak_rss_bytes") if key in line}
    results.measurements.append(Measurement(contender.framework, contender.variant, workload, threads, **figures))
    say(
        f"{workload} on {threads}, {contender.framework} ({contender.variant}): {line['ms']:.4g} ms, "
        f"{line['params']} parameters, loss {line['first_loss']:.3g} to {line['last_loss']:.3g}"
    )
    return float(line["ms"])


def compare(programs: Path, pythons: Mapping[str, str | Path], arguments: argparse.Namespace) -> Results:
    built = run([programs / "step", "--list"]).split()
    workloads = arguments.workloads or built
    for name in workloads:
        if name not in built or name not in WORKLOADS:
            raise ComparisonError(f"ingrain and the peers do not both define {name}; `step` has {', '.join(built)}")

    ours = Contender(INGRAIN, "cpu", [programs / "step", "--json"], {})
    results = Results(processor_name())
    fields = {
        (workload, threads): [ours, *peers_for(workload, threads, pythons, arguments.environments / "caches")]
        for workload, threads in product(workloads, arguments.threads)
    }
    for turn, ((workload, threads), contenders) in product(range(arguments.rounds), fields.items()):
        ceiling = measure([programs / "ceiling", "--json", f"--seconds={arguments.seconds / 5}"], threads, {})
        results.ceilings[threads] = max(ceiling["gflops"], results.ceilings.get(threads, 0))
        first = turn % len(contenders)  # So that none always meets the CPU in the same state.
        times = []
        for contender in contenders[first:] + contenders[:first]:
            times.append(take_turn(contender, workload, threads, arguments.seconds, arguments.steps, results))
            if arguments.json:
                arguments.json.write_text(results.to_json())
        if turn == 0:
            peers = zip(contenders[1:], times[1:], strict=True)
            contenders[1:] = [peer for peer, ms in peers if ms <= HOPELESS * min(times[1:])]
    return results


def check_peers(pythons: Mapping[str, str | Path], arguments: argparse.Namespace) -> None:
    """It also fills the peers' caches."""
    results = Results(processor_name())
    for workload, threads in product(arguments.workloads or WORKLOADS, arguments.threads):
        for contender in peers_for(workload, threads, pythons, arguments.environments / "caches"):
            take_turn(contender, workload, threads, 0, arguments.steps, results)
    print(f"All {len(results.measurements)} models have the right number of parameters, and learn.")


def load(path: Path) -> Results:
    try:
        return Results.from_json(path.read_text(encoding="utf-8-sig"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ComparisonError(f"{path} is not a file that --json wrote ({type(error).__name__}: {error})") from error


def draw(results: Results, arguments: argparse.Namespace) -> None:
    if not any(map(results.speed_ups, results.ceilings)):
        raise ComparisonError("there is nothing to draw: no workload has times of both ingrain and a peer")
    command = [shared_python(["matplotlib"], arguments), "-m", f"{__package__}.chart", arguments.chart]
    run(command, input=results.to_json(), env={**os.environ, "PYTHONPATH": str(BENCHMARKS)})


def main() -> None:
    arguments = parse_arguments()
    try:
        if arguments.saved:
            results = load(arguments.saved)
        else:
            if not arguments.python or not (arguments.build or arguments.check):
                set_up_build()
            pythons = install_peers(arguments)
            if arguments.check:
                check_peers(pythons, arguments)
                return
            results = compare(build_programs(arguments.build or BUILD), pythons, arguments)
        print(report(results))
        if arguments.chart:
            draw(results, arguments)
    except (ComparisonError, OSError) as error:
        sys.exit(f"compare: {error}")
