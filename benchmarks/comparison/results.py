"""The measurements of one run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from .machine import ComparisonError
from .workloads import WORKLOADS

INGRAIN = "ingrain"


@dataclass(frozen=True)
class Measurement:
    framework: str
    variant: str
    workload: str
    threads: int
    ms: float
    """The median step. Only ingrain reports the figures after it."""
    ms_99_9: float | None = None
    ms_worst: float | None = None
    peak_rss_bytes: int | None = None


def check(framework: str, line: Mapping[str, Any]) -> None:
    """A time counts only if it is of the right model, and the model learnt."""
    workload = WORKLOADS[line["workload"]]
    if line["params"] != workload.parameters:
        raise ComparisonError(
            f"{workload.name} has {line['params']} parameters in {framework}; it should have {workload.parameters}"
        )
    if not line["last_loss"] < line["first_loss"]:
        raise ComparisonError(
            f"{workload.name} does not learn in {framework}: loss {line['first_loss']} to {line['last_loss']}"
        )


@dataclass
class Results:
    processor: str
    versions: dict[str, str] = field(default_factory=dict)
    ceilings: dict[int, float] = field(default_factory=dict)
    """The best GFLOP/s for each thread count."""
    measurements: list[Measurement] = field(default_factory=list)

    def turns(self, framework: str, workload: str, threads: int) -> list[Measurement]:
        wanted = (framework, workload, threads)
        return [each for each in self.measurements if (each.framework, each.workload, each.threads) == wanted]

    def best(self, framework: str, workload: str, threads: int) -> Measurement | None:
        """Over all rounds and variants: a busy machine only ever adds time."""
        return min(self.turns(framework, workload, threads), key=lambda each: each.ms, default=None)

    def speed_ups(self, threads: int) -> dict[str, float]:
        """Over the fastest peer, for each workload that ingrain and a peer have both run."""
        ratios = {}
        for name in WORKLOADS:
            ours = self.best(INGRAIN, name, threads)
            theirs = [each.ms for peer in self.versions for each in self.turns(peer, name, threads)]
            if ours and theirs:
                ratios[name] = min(theirs) / ours.ms
        return ratios

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @staticmethod
    def from_json(text: str) -> "Results":
        saved = json.loads(text)
        ceilings = {int(threads): gflops for threads, gflops in saved["ceilings"].items()}
        measurements = [Measurement(**each) for each in saved["measurements"]]
        return Results(saved["processor"], saved["versions"], ceilings, measurements)
