"""The results as Markdown."""

from collections.abc import Sequence
from statistics import geometric_mean

from .results import INGRAIN, Results
from .workloads import WORKLOADS

# It mostly measures the peers' overhead, and stands for a control loop, which minds its slowest steps.
TINY = "mlp-tiny"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)


def titled(title: str, rows: Sequence[Sequence[str]]) -> str:
    """Empty if the table has only its heading."""
    return f"{title}\n\n{markdown(rows)}" if rows[1:] else ""


def times(results: Results, threads: int) -> str:
    ceiling, ratios = results.ceilings[threads], results.speed_ups(threads)
    rows = [["Workload", "ingrain, ms", *(f"{peer}, ms" for peer in results.versions), "Speed-up", "Of the ceiling"]]
    for name, workload in WORKLOADS.items():
        if ours := results.best(INGRAIN, name, threads):
            theirs = [results.best(peer, name, threads) for peer in results.versions]
            peers = [f"{each.ms:.4g} ({each.variant})" if each else "" for each in theirs]
            ratio = f"{ratios[name]:.2f}x" if name in ratios else ""
            rows.append([name, f"{ours.ms:.4g}", *peers, ratio, f"{workload.mflop / ours.ms / ceiling:.0%}"])

    text = titled(f"Threads: {threads}. FMA ceiling: {ceiling:.1f} GFLOP/s.", rows)
    ratios = {name: ratio for name, ratio in ratios.items() if not WORKLOADS[name].pretrained}
    if ratios:
        text += f"\n\nGeometric mean of the speed-ups over the fastest peer: {geometric_mean(ratios.values()):.2f}x"
    if ratios.pop(TINY, None) and ratios:
        text += f"\nWithout {TINY}: {geometric_mean(ratios.values()):.2f}x"
    return text


def gains(results: Results, threads: int) -> str:
    if threads == 1 or 1 not in results.ceilings:
        return ""
    ceiling = results.ceilings[threads] / results.ceilings[1]
    rows = [["Workload", "ingrain's gain", "The ceiling's gain", "Share"]]
    for name in WORKLOADS:
        one, more = results.best(INGRAIN, name, 1), results.best(INGRAIN, name, threads)
        if one and more:
            gain = one.ms / more.ms
            rows.append([name, f"{gain:.2f}x", f"{ceiling:.2f}x", f"{gain / ceiling:.0%}"])
    return titled(f"From 1 thread to {threads}:", rows)


def slow_steps(results: Results) -> str:
    rows = [["Threads", "Median, ms", "99.9th percentile, ms", "Worst, ms"]]
    for threads in results.ceilings:
        turns = results.turns(INGRAIN, TINY, threads)
        if tails := [(each.ms, each.ms_99_9, each.ms_worst) for each in turns if each.ms_99_9 and each.ms_worst]:
            rows.append([str(threads), *(f"{max(column):.4g}" for column in zip(*tails, strict=True))])
    return titled(f"ingrain's steps of {TINY}, each figure the highest of all rounds:", rows)


def memory(results: Results) -> str:
    rows = [["Workload", *(f"Threads: {threads}" for threads in results.ceilings)]]
    for name in WORKLOADS:
        peaks = [
            max((each.peak_rss_bytes or 0 for each in results.turns(INGRAIN, name, threads)), default=0)
            for threads in results.ceilings
        ]
        if any(peaks):
            rows.append([name, *(f"{peak / 2**20:.1f}" if peak else "" for peak in peaks)])
    return titled("ingrain's peak resident memory, MiB:", rows)


def report(results: Results) -> str:
    parts = [
        ", ".join([results.processor, *(f"{peer} {version}" for peer, version in results.versions.items())]),
        *(times(results, threads) for threads in results.ceilings),
        *(gains(results, threads) for threads in results.ceilings),
        slow_steps(results),
        memory(results),
    ]
    return "\n\n".join(filter(None, parts))
