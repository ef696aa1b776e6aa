"""The rows of scipy.special are within 4 ULP on every instruction set. benchmarks/special_accuracy.py looks harder."""

import importlib
import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from numfuse.kernels.ir.ops import SPECIAL

from .vectors import COMPILERS, DEFAULT, Loop, load, most_lanes, signatures, source_of, ulps

mpmath = pytest.importorskip("mpmath")
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    accuracy = importlib.import_module("special_accuracy")

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="the true values need long double"),
]


@cache
def functions(compiler):
    """A function (op, *arrays) that runs the compiled op, or gives None if the op lacks that dtype."""
    kinds = [(op, operands, dtype) for op in SPECIAL for operands, dtype in signatures(op) if dtype.itemsize > 2]
    loops = {(op, dtype): Loop(op, operands, dtype, most_lanes(compiler, dtype)) for op, operands, dtype in kinds}
    library = load(compiler, source_of(loops.values()))
    return lambda op, *arrays: (loop := loops.get((op, arrays[0].dtype))) and loop.run(library, *arrays)


@pytest.fixture(params=[name for name, compiler in COMPILERS.items() if compiler.command == DEFAULT.command])
def run(request):
    return functions(COMPILERS[request.param])


@cache
def case(name, dtype):
    operands = [np.where(x == 0, 0.5, x) for x in accuracy.sample(name, 60, dtype)]  # float32 lacks the smallest
    return operands, accuracy.true_values(name, operands)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_on_a_sample(run, dtype):
    for name in accuracy.CASES:
        operands, true = case(name, dtype)
        op, order = accuracy.ufunc_of(name).__name__, np.random.default_rng(0).permutation(len(true))
        if (got := run(op, *operands)) is not None:
            assert accuracy.largest_error(name, got, true) <= 4, name
            np.testing.assert_array_equal(run(op, *(x[order] for x in operands)), got[order], err_msg=name)


def test_the_derivatives_of_digamma(run):
    q = np.random.default_rng(0).uniform(-5, 40, 40)
    for s in (2, 3, 4, 9):
        with mpmath.workdps(25):
            true = [str((-1) ** s * mpmath.psi(s - 1, x) / math.factorial(s - 1)) for x in q.tolist()]
        got, true = run("zeta", np.full(len(q), float(s)), q), np.array(true, np.longdouble)
        assert ulps(got, true)[q > 0].max() <= 4 + s
        np.testing.assert_allclose(got, true, rtol=1e-13)  # below 0, odd powers cancel


def test_exact_cases(run):
    assert run("gamma", np.arange(1.0, 24)).tolist() == [math.factorial(k) for k in range(23)]
    for dtype in ("f4", "f8"):
        for op, x, want in [("gammaln", [1, 2], 0), ("ndtr", [0], 0.5), ("ndtri", [0.5], 0), ("logit", [0.5], 0)]:
            assert (run(op, np.array(x, dtype)) == want).all(), op
        assert run("ndtr", np.linspace(-50, 50, 100_001, dtype=dtype)).max() == 1
