"""Searches against NumPy. Most cases run through the interpreter, and one of each kind through a kernel."""

from unittest import mock

import numpy as np
import pytest
from numpy import inf, nan
from oracle import LAYOUTS, agree, assert_alike, interpreted, sample, table
from plans import plan, virtual

import numfuse as nf

LENGTHS = (1, 2, 5, 16, 17, 31, 32, 127, 128, 129, 300, 1024, 2000)


def grid(n, dtype="f8"):
    """Sorted, with ties."""
    return np.sort(np.random.default_rng(n).integers(0, 2 * n, n)).astype(dtype)


def probes(n):
    return np.r_[np.arange(-1, 2 * n + 1, 0.5), nan, inf, -inf, -0.0]


SEARCHES = {
    "left": lambda t, x: np.searchsorted(t, x),
    "right": lambda t, x: t.searchsorted(x, side="right"),
    "sorter": lambda t, x: np.searchsorted(t[::-1], x, sorter=np.arange(len(t))[::-1]),
    "digitize": lambda t, x: (np.digitize(x, t), np.digitize(x, t, right=True)),
    "digitize, falling": lambda t, x: (np.digitize(x, t[::-1]), np.digitize(x, t[::-1], True)),
    "interp": lambda t, x: np.interp(x, t, t * t % 7 / 3),
    "interp with ends": lambda t, x: np.interp(x, t, t % 5 / 7, left=-1, right=t[0] / 2),
}


@table(SEARCHES)
def test_tables_of_every_depth(function):
    with interpreted():
        for n in LENGTHS:
            assert agree(function, lambda n=n: (grid(n), probes(n)), signed_zeros=True)


@table(SEARCHES)
def test_a_sorted_table_is_not_left_to_numpy(function):
    compiled, args = nf.jit(function), (grid(40), probes(40))
    with interpreted(), mock.patch("numfuse.dsl.python.launching.not_", wraps=lambda found: not found) as passes:
        compiled(*args)
    assert passes.called and not any(call.args[0] for call in passes.call_args_list)


@table(SEARCHES)
@pytest.mark.parametrize("entries", [[3, 1, 2, 0, 5], [0, 1, nan], [nan], [0, nan, 2], [-inf, 0, 1, inf], []])
def test_tables_that_are_not_plainly_sorted(function, entries):
    with interpreted():
        agree(function, lambda: (np.array(entries, float), probes(3)), strict=False)


@table(SEARCHES)
def test_layouts_and_dtypes(function):
    dtypes = [("i1", "u1"), ("f4", "f8"), ("u8", "i8"), ("f2", "f2"), ("i4", "?"), (">f8", "f4")]
    with interpreted():
        for layout, (theirs, ours) in zip(LAYOUTS, dtypes, strict=True):
            for shape in ((3, 4, 5), (), (0, 2)):
                args = grid(20, theirs)[::2], sample(shape, ours, layout)
                assert agree(function, lambda args=args: args)


@table(
    {
        "a Python float is not weak": lambda t, x: np.searchsorted(t.astype("f4") / 10, 0.1 * 3),
        "lists": lambda t, x: (np.searchsorted([0, 1, 4], x), np.interp([1, 2.5], t, t), np.digitize(3, t)),
        "NaN among the values": lambda t, x: np.interp(x, t, np.where(t % 3 == 0, nan, t)),
        "infinite values": lambda t, x: np.interp(x, t, np.where(t % 3 == 0, t, inf)),
        "a slope that overflows": lambda t, x: np.interp(x * 1e-300, t * 1e-300, (t % 2 - 0.5) * 1e308),
        "isin": lambda t, x: (np.isin(x, t), np.isin(x.reshape(2, -1).T, [[1, nan], [0, inf]], invert=True)),
        "isin, of many": lambda t, x: (np.isin(x, -np.arange(99) % 7 / 2), np.isin(x, np.r_[x, x, x])),
        "a period": lambda t, x: (np.interp(x, t + t / 99, t, period=5), np.interp(x, [3, -1], [1, 2], period=-2.5)),
        "isin, of one and in none": lambda t, x: (np.isin(3, t), np.isin(x, t[:0]), np.isin(t.astype("i1"), 300)),
    }
)
def test_corners(function):
    with interpreted():
        assert agree(function, lambda: (grid(9), probes(9)), signed_zeros=True)


@table(
    {
        "side": lambda t, x: np.searchsorted(t, x, side="middle"),
        "a matrix": lambda t, x: np.searchsorted(t[None], x),
        "a short sorter": lambda t, x: np.searchsorted(t, x, sorter=np.arange(3)),
        "a sorter out of range": lambda t, x: np.searchsorted(t, x, sorter=np.arange(9) + 3),
        "a negative sorter": lambda t, x: np.searchsorted(t, x, sorter=np.arange(9) - 9),
        "bins that turn": lambda t, x: np.digitize(x, t % 4),
        "complex points": lambda t, x: np.interp(x * 1j, t, t),
        "unequal lengths": lambda t, x: np.interp(x, t, t[1:]),
        "no period": lambda t, x: np.interp(x, t, t, period=0),
        "kind": lambda t, x: np.isin(x, t, kind="table"),
    }
)
def test_errors(function):
    with interpreted():
        assert not agree(function, lambda: (grid(9), probes(9)), strict=False)


def test_kernels_on_changing_lengths():
    def function(t, x):
        return np.searchsorted(t, x), np.interp(x, t, t * t), t[np.digitize(x, t) - 1], np.isin(x, t[:5])

    compiled = nf.jit(function, strict=True)
    for n in (300, 290, 310, 305, 7):
        assert_alike(compiled(grid(n), probes(n)), function(grid(n), probes(n)))


def test_a_search_is_fused_with_the_work_around_it():
    def function(x, t):
        return np.exp(-np.interp(np.log(x), t, t)) * t[np.searchsorted(t, x) - 1]

    (explained,) = plan(function, virtual(1 << 20), virtual(300)).plans
    assert explained.workspace_bytes < 1 << 14


def test_few_keys_in_a_long_table_are_left_to_numpy():
    explained = nf.explain(nf.jit(lambda t: np.searchsorted(t, [1, 2])), np.arange(1e5))
    assert "searchsorted" in str(*explained.fallbacks)
