"""Draws the speed-ups of the results on standard input. Usage: python -m comparison.chart FILE"""

import sys

import matplotlib
from matplotlib.figure import Figure

from .results import Results

# The background is transparent, and these colours stand out from both white and black.
GREY = "#787f87"
STYLE = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], GREY),
    "axes.prop_cycle": "cycler(color=['#2f81f7', '#db6d28', '#2ea043', '#a371f7'])",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 11,
    "svg.hashsalt": "ingrain",  # The same results give the same file.
}


def draw(results: Results, path: str) -> None:
    series = {threads: results.speed_ups(threads) for threads in results.ceilings}
    names = list(dict.fromkeys(name for ratios in series.values() for name in ratios))
    height = 0.8 / len(series)
    figure = Figure(figsize=(8, 1.2 + 0.25 * len(names) * len(series)), layout="constrained")
    axes = figure.subplots()
    for index, (threads, ratios) in enumerate(series.items()):
        places = [names.index(name) - 0.4 + (index + 0.5) * height for name in ratios]
        bars = axes.barh(places, list(ratios.values()), height, label=f"{threads} thread{'s' * (threads > 1)}")
        axes.bar_label(bars, fmt="%.2fx", padding=3, fontsize=10)
    axes.axvline(1, color=GREY, linestyle="--", linewidth=1, zorder=0)
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel("Speed-up of a training step over the fastest peer")
    axes.margins(x=0.1, y=0.02)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    figure.savefig(path, transparent=True, metadata={"Date": None})


if __name__ == "__main__":
    with matplotlib.rc_context(STYLE):
        draw(Results.from_json(sys.stdin.read()), sys.argv[1])
