"""The order in which folds and scans take their terms."""

import numpy as np
import pytest
from oracle import assert_alike, sample, table
from plans import normal, plan, virtual

import numfuse as nf
from numfuse.backends.runner import compiled
from numfuse.kernels.ir.graph import Graph, Input, Result, Scan
from numfuse.kernels.ir.options import Options

SCANS = [((100_003,), 0), ((3, 20_001), 1), ((500, 33), 1), ((20_001, 13), 0), ((40, 300, 9), 1), ((9,), 0)]


@pytest.mark.parametrize(("shape", "axis"), SCANS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.c_backend
def test_running_sums_have_numpys_bits(shape, axis, dtype):
    def running(x):
        return np.cumsum(np.nancumsum(x + x, axis) - x, axis)

    function = nf.jit(running)
    for seed in range(2):
        x = sample(shape, dtype, seed=seed, exact=False)
        np.testing.assert_array_equal(function(x), running(x))


@pytest.mark.c_backend
@pytest.mark.parametrize(("shape", "axis"), SCANS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_running_products_have_numpys_bits(shape, axis, dtype):
    def growth(x):
        return np.sqrt(np.cumprod(1 + x / 1000, axis))

    x = normal(*shape, dtype=dtype)
    np.testing.assert_array_equal(nf.jit(growth)(x), growth(x))


@pytest.mark.parametrize("shape", [(1001,), (50, 67)])
@pytest.mark.parametrize(("ufunc", "dtype"), [(np.add, "f2"), (np.multiply, "f2"), (np.multiply, "c8")])
@pytest.mark.c_backend
def test_each_step_of_a_scan_rounds_as_numpys_does(shape, ufunc, dtype):
    x = (np.exp(1j * normal(*shape)) if dtype == "c8" else 1 + normal(*shape) / 50).astype(dtype)
    source = Input(0, x.dtype, shape, tuple(stride // x.itemsize for stride in x.strides))
    graph = Graph(1, (Result(Scan(ufunc.__name__, source, x.ndim - 1), tuple(range(x.ndim))),))
    (result,) = compiled(graph, Options())(x)
    np.testing.assert_array_equal(result, ufunc.accumulate(x, -1))


@pytest.mark.c_backend
def test_differences_of_a_running_sum_are_not_negative():
    weights = np.array([0.3, 0.1, 0.1, 0.1, 0.3, 0.0, 0.1, 0.0, 0.2, 0.0])
    assert not np.isnan(nf.jit(lambda w: np.sqrt(np.diff(np.cumsum(w))))(weights)).any()


@pytest.mark.parametrize("ufunc", [np.logaddexp, np.logaddexp2, np.hypot])
@pytest.mark.c_backend
def test_a_scan_by_a_math_function_takes_one_step_at_a_time(ufunc):
    x = normal(100_003, dtype="f4") * 5
    result = nf.jit(ufunc.accumulate)(x)
    np.testing.assert_array_equal(result[2:], nf.jit(ufunc)(result[1:-1], x[2:]))


@pytest.mark.c_backend
def test_the_work_around_a_single_chain_runs_in_lanes():
    (kernel,) = plan(lambda x: np.sqrt(np.cumsum(x * x)), virtual(1_000_000)).kernels
    assert "for i < 1000000: lane" in kernel.schedule


def test_a_maximum_of_both_zeros_is_the_same_zero_wherever_it_is_used():
    x = np.where(normal(20, 300) > 0, 0.0, -0.0)
    signs = nf.jit(lambda x: np.copysign(x + 1, x.max(1, keepdims=True)))(x)
    assert (signs == signs[:, :1]).all()


@pytest.mark.parametrize(("shape", "axis"), [((100_000,), 0), ((3000, 40), 0), ((40, 3000), 1)])
def test_a_sum_is_finite_if_the_magnitudes_of_its_terms_fit(shape, axis):
    x = np.full(shape, 0.99 * np.finfo("f4").max / shape[axis], "f4")
    function = nf.jit(lambda x: x.sum(axis))
    for terms in (x, np.copysign(x, normal(*shape, dtype="f4"))):
        assert np.isfinite(function(terms)).all()


SEARCHES = {
    "any": lambda x: (x > 0).any(),
    "all": lambda x: (x <= 0).all(),
    "argmax": lambda x: (x > 0).argmax(),
    "argmin of a transpose": lambda x: (x.T <= 0).argmin(),
    "any of rows with gaps": lambda x: (x[:, 1:] > 0).any(),
    "each row": lambda x: ((x > 0).any(1), (x < 0).argmax(1)),
    "each column": lambda x: (x > 0).any(0),
}


@pytest.mark.c_backend
@table(SEARCHES)
def test_a_search_among_bools_stops_at_a_hit(function):
    compiled, rng = nf.jit(function), np.random.default_rng(0)
    for hits in (0, 1, 1, 1, 2, 5, 3_000, 2_000_000):
        x = np.zeros((700, 1_500))
        x.flat[rng.integers(0, x.size, hits)] = rng.choice([-1, 1, 1], hits)
        assert_alike(compiled(x), function(x))
    assert any("break;" in kernel.source for kernel in plan(function, x).kernels)


@pytest.mark.parametrize("shape", [(60, 30), (60, 131), (5, 3001), (70_001,)])
@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "f8", "c8"])
def test_the_first_of_equal_extremes_wins_whichever_lane_has_it(shape, dtype):
    def places(x):
        return x.argmax(-1), x.argmin(-1), x.argmax(0), x.T.argmin()

    palettes = [[0], [1], [0, 1]]
    if np.dtype(dtype).kind in "fc":
        palettes += [[0.0, -0.0], [np.inf], [-np.inf], [-np.inf, np.inf, np.nan]]
    if dtype == "c8":
        palettes += [[1, 1 + 1j, 1 - 1j], [2, complex(1, np.nan), complex(np.nan, 1)]]
    function, generator = nf.jit(places), np.random.default_rng(0)
    for palette in palettes:
        is_rare = generator.random(shape) < 4 / shape[-1]
        x = np.where(is_rare, generator.choice(palette, shape), palette[0]).astype(dtype)
        for got, expected in zip(function(x), places(x), strict=True):
            np.testing.assert_array_equal(got, expected)
