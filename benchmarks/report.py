"""Turns the JSON of `compare.py` into the manual's table, which it prints, and its chart.

python report.py results.json ../docs/performance.svg
"""

import json
import sys

import matplotlib.pyplot as plt
from compare import PROJECT
from workloads import SIZES


def against_best_peer(case):
    peer, seconds = min(((e, t) for e, t in case["seconds"].items() if e != PROJECT), key=lambda pair: pair[1])
    return peer, seconds / case["seconds"][PROJECT]


def print_table(cases, names):
    print("| Workload | " + " | ".join(f"{size}: µs | best peer" for size in SIZES) + " |")
    print("|---|" + "--:|--:|" * len(SIZES))
    for name in names:
        cells = []
        for size in SIZES:
            peer, ratio = against_best_peer(cases[name, size])
            microseconds = cases[name, size]["seconds"][PROJECT] * 1e6
            cells += [f"{microseconds:,.{1 if microseconds < 100 else 0}f}", f"{ratio:.1f}× {peer}"]
        print(f"| {name} | {' | '.join(cells)} |")


def draw(cases, names, path):
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": PROJECT}
    figure, axes = plt.subplots(figsize=(8, 7), layout="constrained")
    for size, marker in zip(SIZES, "osD", strict=True):
        ratios = [against_best_peer(cases[name, size])[1] for name in names]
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
        cases = {(case["name"], case["size"]): case for case in json.load(file)}
    names = list(dict.fromkeys(name for name, _ in cases))
    print_table(cases, names)
    draw(cases, names, sys.argv[2])
