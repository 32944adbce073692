"""Gives a peer the command line, the timing rule and the JSON of benchmarks/step.cpp."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from .workloads import SHAPES, WORKLOADS, Workload


@dataclass(frozen=True)
class Training:
    """A new model and the batch that it is given at every step."""

    step: Callable[[], float]
    """Returns the loss, once the update has finished."""
    parameters: int


def time_steps(training: Training, steps: int, seconds: float) -> tuple[list[float], float]:
    """Steps until both minimums are met. Returns each step's seconds, and the last loss."""
    times: list[float] = []
    total = loss = 0.0
    while len(times) < steps or total < seconds:
        start = time.perf_counter()
        loss = training.step()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return times, loss


def serve(start: Callable[[Workload, int, str], Training], version: str) -> None:
    """A peer's main function. `start` takes the workload, the number of threads and the variant."""
    workloads = WORKLOADS | SHAPES
    parser = argparse.ArgumentParser()
    parser.add_argument("--workload", choices=workloads, required=True)
    parser.add_argument("--variant", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--steps", type=int, default=5)
    arguments = parser.parse_args()

    training = start(workloads[arguments.workload], arguments.threads, arguments.variant)
    first_loss = training.step()
    time_steps(training, 2, arguments.seconds / 5)
    times, last_loss = time_steps(training, arguments.steps, arguments.seconds)
    line = {
        "workload": arguments.workload,
        "threads": arguments.threads,
        "ms": 1e3 * statistics.median(times),
        "params": training.parameters,
        "first_loss": first_loss,
        "last_loss": last_loss,
        "version": version,
    }
    print(json.dumps(line))
