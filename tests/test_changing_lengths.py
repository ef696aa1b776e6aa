"""The random programs on a run of calls whose lengths change. NUMFUSE_TEST_SCALE multiplies how many are run.

The judge is a new jit function for each call, which sees only numbers and is itself tested against NumPy. The bits
must be the same, even of sums that round.
"""

import random
import re
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from oracle import ERRORS, assert_alike, interpreted, sample, sharing, strictly
from random_programs import FAMILIES, LARGEST, bulk, programs
from test_random_programs import seeded

import numfuse as nf

BORDERS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 22, 23, 31, 32, 45, 46, 47, 48, 90, 91, 127, 128, 181, 182]


def arguments_in_turn(program, calls):
    """Axes that were equally long stay so. Others may become so. Most steps are small, so that plans are reused."""
    rng = random.Random(program.source)
    first = sorted({length for shape, *_ in program.arguments for length in shape})
    lengths = {length: length for length in first}
    for call in range(calls):
        kinds = [(tuple(map(lengths.get, shape)), *rest) for shape, *rest in program.arguments]
        growth = np.prod([max(lengths[length], 1) / max(length, 1) for length in first])
        if growth < 20 and all(bulk(shape) <= LARGEST for shape, *_ in kinds):
            yield kinds
        for length, now in lengths.items():
            nearby = [now + 1 + now // 20, max(now - 1 - now // 30, 0)]
            others = [*nearby * 4, now, length, rng.choice(BORDERS), rng.choice(list(lengths.values()))]
            lengths[length] = length if length < 2 else nearby[0] if call < 2 else rng.choice(others)


def outcome(function, kinds):
    arguments = [sample(*kind, exact=np.dtype(kind[1]).kind not in "fc") for kind in kinds]
    try:
        results = function(*arguments)
    except ERRORS as error:
        return type(error), [arguments]
    return sharing([results, arguments]), [results, arguments]


def check_programs(family, count, calls):
    @seeded(count)
    @given(programs(family))
    def check(program):
        function = program.function(compiled=True)
        seasoned = nf.jit(function)
        for kinds in arguments_in_turn(program, calls):
            with warnings.catch_warnings(action="ignore"):
                wanted_fate, wanted = outcome(nf.jit(program.function(compiled=True)), kinds)
                # NumPy is left to raise its errors, and to warn of the median of nothing.
                # Before 2.3 it also only warns of an index into an empty axis, if the result is empty too.
                may_warn = "median" in program.source or np.__version__ < "2.3"
                is_empty = may_warn and any(0 in shape for shape, *_ in kinds)
                with nullcontext() if isinstance(wanted_fate, type) or is_empty else strictly():
                    fate, found = outcome(seasoned, kinds)
            assert fate == wanted_fate, kinds
            assert_alike(found, wanted)

    check()


@pytest.mark.parametrize("family", FAMILIES)
def test_compiled(family):
    check_programs(family, 3, calls=7)


@pytest.mark.parametrize("family", ["writes", "everything"])
def test_traced(family):
    with interpreted():
        check_programs(family, 25, calls=10)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_a_length_does_not_widen_the_lanes_of_a_kernel(dtype):
    def function(x):
        return (x - x.mean(-1, keepdims=True) if dtype == "f4" else x) * x.shape[1]

    compiled = nf.jit(function)
    for width in (700, 710, 720, 730):
        x = (np.arange(3 * width).reshape(3, width) % 7).astype(dtype)
        np.testing.assert_allclose(compiled(x), function(x), atol=1e-3)
    (kernel,) = nf.explain(compiled, np.ones((15_000, 768), dtype)).kernels
    assert not re.search(r"\b[if]64x\d", kernel.source)


def picks(scores, labels):
    rows = range(len(labels))
    scores[rows, labels] -= 1
    return scores[range(len(labels)), labels].sum() + scores[rows][-1]


def looks_at_its_range(scores, labels):
    rows = range(len(labels))
    return scores[rows, labels] * len(rows), rows, rows is rows, list(rows[::-9]), sum(k for k in rows), 50 in rows


@pytest.mark.parametrize("function", [picks, looks_at_its_range])
def test_a_range_of_a_length_as_a_subscript(function):
    compiled = nf.jit(function)
    for n in (*range(46, 56), 1, 2):
        scores, labels = np.arange(5.0 * n).reshape(n, 5), np.arange(n) % 5
        theirs = scores.copy()
        np.testing.assert_equal(compiled(scores, labels), function(theirs, labels))
        np.testing.assert_equal(scores, theirs)
