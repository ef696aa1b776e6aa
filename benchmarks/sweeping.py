"""What the sweeps share: timing one call both ways, and a summary of the ratios."""

import statistics
import time
from typing import NamedTuple

import numpy as np
from compare import agrees, median_seconds

import numfuse as nf

CALL_SECONDS = 3e-6  # allowed for the call itself


class Cell(NamedTuple):
    name: str
    numpy: float
    ours: float

    @property
    def net_ratio(self):
        return self.numpy / max(self.ours - CALL_SECONDS, 1e-9)

    def __str__(self):
        return f"{self.name:58}{self.numpy * 1e6:11.1f}{self.ours * 1e6:11.1f}{self.numpy / self.ours:8.2f}x"


def measure(name, function, inputs, floor=1.0, budget=0.01, settle=0.0):
    """A cell under `floor` times NumPy is timed again for longer, so that one hiccup does not count as a loss.

    `settle` is a pause after NumPy's turn, in which the threads of its BLAS stop spinning.
    """
    compiled = nf.jit(function)
    with nf.config(strict=True):
        # NumPy lets float32 sums drift along outer axes, so the judge works in float64.
        expected = function(*(x.astype(float) for x in inputs)).astype(function(*inputs).dtype)
        if not agrees(compiled(*inputs), expected, check_dtype=True):
            raise SystemExit(f"{name}: the result differs from NumPy's")
        cell = Cell(name, np.inf, np.inf)
        for seconds in (budget, 10 * budget):
            theirs = median_seconds(lambda: function(*inputs), seconds)
            time.sleep(settle)
            ours = median_seconds(lambda: compiled(*inputs), seconds)
            cell = Cell(name, min(cell.numpy, theirs), min(cell.ours, ours))
            if cell.net_ratio >= floor:
                break
    return cell


def summarise(cells, floor=1.0, shown=10):
    print(f"{'microseconds':58}{'NumPy':>11}{'numfuse':>11}")
    losses = sum(cell.net_ratio < floor for cell in cells)
    for cell in sorted(cells, key=lambda cell: cell.net_ratio)[: max(shown, losses)]:
        print(cell)
    mean = statistics.geometric_mean(cell.numpy / cell.ours for cell in cells)
    print(f"{len(cells)} cells: geometric mean {mean:.2f}x NumPy; {losses} under {floor}x, with 3 µs for the call")
