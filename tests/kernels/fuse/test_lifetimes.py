"""However many steps a program takes, it holds about as much memory as NumPy does."""

import tracemalloc

import numpy as np
import pytest
from oracle import assert_alike

import numfuse as nf

STEPS = range(40)


def slope(x, k):
    return np.diff(np.exp(-x * k))


def integrals(x):
    return [np.trapezoid(np.exp(-x * k), x) for k in range(100)]


def total_on_the_right(x):
    total = x[1:]
    for k in STEPS:
        total = slope(x, k) + 0.5 * total
    return total


def total_in_place(x):
    total = np.ones_like(x)
    for k in STEPS:
        total[1:] += slope(x, k)
    return total


def entries(x):
    out = np.zeros(len(STEPS))
    for k in STEPS:
        out[k] = abs(slope(x, k)).sum()
    return out


def two_lists(x):
    lows, highs, y = [], [], np.sin(x)
    for k in STEPS:
        e = np.exp(-y * k)
        lows.append(np.diff(e).min() + 1)
        highs.append(np.diff(np.tanh(e)).max() + 1)
    return lows, highs


def time_steps(x):
    peaks, sums = [], []
    for _ in STEPS:
        x = np.sin(x[1:] + x[:-1])
        peaks.append(x.max())
        sums.append(np.diff(np.exp(x)).max())
    return x, peaks, sums


def writes_its_argument(x):
    peaks = []
    for k in STEPS:
        peaks.append(slope(x, 2).max())
        x[k] = 1 + k / 100
    return peaks


PROGRAMS = [
    integrals,
    lambda x: sum(abs(slope(x, k)).sum() for k in STEPS),
    lambda x: sum(slope(x, k) for k in STEPS),
    lambda x: np.array([slope(x, k).std() for k in STEPS]),
    lambda x: [(a @ (a.T @ a) @ a[0]).sum() for k in STEPS for a in [np.exp(-x * k).reshape(-1, 50)]],
    total_on_the_right,
    total_in_place,
    entries,
    two_lists,
    time_steps,
    writes_its_argument,
]


def traced(function, x):
    tracemalloc.start()
    try:
        return function(x), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.c_backend
@pytest.mark.parametrize("program", PROGRAMS)
def test_memory_does_not_grow_with_the_number_of_steps(program):
    compiled = nf.jit(program)
    compiled(np.ones(100_000))
    for seed in range(2):
        ours, theirs = (np.sort(np.random.default_rng(seed).random(100_000)) for _ in "ab")
        (got, peak), (want, numpys_peak) = traced(compiled, ours), traced(program, theirs)
        assert_alike([got, ours], [want, theirs], ulps=1e7)
        assert peak < 2.6 * numpys_peak
