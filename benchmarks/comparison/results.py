"""The measurements of one run, and the tables made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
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


def markdown(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)


@dataclass
class Results:
    processor: str
    versions: dict[str, str] = field(default_factory=dict)
    ceilings: dict[int, float] = field(default_factory=dict)
    """The best GFLOP/s for each thread count."""
    measurements: list[Measurement] = field(default_factory=list)

    def best(self, framework: str, workload: str, threads: int) -> Measurement | None:
        """Over all rounds and variants: a busy machine only ever adds time."""
        wanted = (framework, workload, threads)
        found = [each for each in self.measurements if (each.framework, each.workload, each.threads) == wanted]
        return min(found, key=lambda each: each.ms, default=None)

    def table(self, threads: int) -> str:
        rows = [["Workload", "ingrain, ms", *(f"{peer}, ms" for peer in self.versions), "Speed-up", "Of the ceiling"]]
        ratios = {}
        for name, workload in WORKLOADS.items():
            ours = self.best(INGRAIN, name, threads)
            if ours is None:
                continue
            theirs = [self.best(peer, name, threads) for peer in self.versions]
            if any(theirs):
                ratios[name] = min(each.ms for each in theirs if each) / ours.ms
            peers = [f"{each.ms:.4g} ({each.variant})" if each else "" for each in theirs]
            ratio = f"{ratios[name]:.2f}x" if name in ratios else ""
            share = workload.mflop / ours.ms / self.ceilings[threads]
            rows.append([name, f"{ours.ms:.4g}", *peers, ratio, f"{share:.0%}"])

        lines = [f"Threads: {threads}. FMA ceiling: {self.ceilings[threads]:.1f} GFLOP/s.", "", markdown(rows), ""]
        if ratios:
            lines.append(
                f"Geometric mean of the speed-ups over the fastest peer: {geometric_mean(ratios.values()):.2f}x"
            )
        # That one mostly measures the peers' overhead.
        if ratios.pop("mlp-tiny", None) and ratios:
            lines.append(f"Without mlp-tiny: {geometric_mean(ratios.values()):.2f}x")
        return "\n".join(lines)

    def report(self) -> str:
        heading = ", ".join([self.processor, *(f"{peer} {version}" for peer, version in self.versions.items())])
        return "\n\n".join([heading, *map(self.table, self.ceilings)])
