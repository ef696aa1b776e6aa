"""Turns the JSON of the `arrays` suite into the manual's table, which it prints, and its chart.

python chart.py results.json ../docs/performance.svg
"""

import json
import sys

import matplotlib.pyplot as plt
from harness.cases import PROJECT
from harness.namespaces import SIZES
from harness.report import best_peer, ratio
from harness.workers import Figures, Row


def print_table(cases, names):
    print("| Workload | " + " | ".join(f"{size}: µs | best peer" for size in SIZES) + " |")
    print("|---|" + "--:|--:|" * len(SIZES))
    for name in names:
        cells = []
        for size in SIZES:
            row = cases[name, size]
            microseconds = row.figures[PROJECT].seconds * 1e6
            cells += [f"{microseconds:,.{1 if microseconds < 100 else 0}f}", f"{ratio(row):.1f}× {best_peer(row)}"]
        print(f"| {name} | {' | '.join(cells)} |")


def draw(cases, names, path):
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": PROJECT}
    figure, axes = plt.subplots(figsize=(8, 7), layout="constrained")
    for size, marker in zip(SIZES, "osD", strict=True):
        ratios = [ratio(cases[name, size]) for name in names]
        axes.scatter(ratios, names, marker=marker, label=f"{size} ({SIZES[size]:,} elements)", zorder=2)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_xlabel("numfuse's speed over the fastest of NumPy, numexpr, Numba, JAX and torch.compile")
    axes.invert_yaxis()
    axes.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=len(SIZES), frameon=False)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        rows = [Row(*fields) for fields in json.load(file)]
    cases = {
        tuple(row.name.split()): row._replace(figures={engine: Figures(*each) for engine, each in row.figures.items()})
        for row in rows
    }
    names = list(dict.fromkeys(name for name, _ in cases))
    print_table(cases, names)
    draw(cases, names, sys.argv[2])
