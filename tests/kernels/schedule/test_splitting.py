"""Folds and scans that are cut into chunks: their answers, their accuracy, and their independence of threads."""

import math

import numpy as np
import pytest
from oracle import agrees
from plans import normal, softmax

import numfuse as nf

LONG = {
    "softmax of one row": (softmax, (200_001,)),
    "standardised columns": (lambda x: (x - x.mean(0)) / x.std(0), (20_001, 13)),
    "a scan of a scan": (lambda x: np.maximum.accumulate(np.cumsum(x)), (200_001,)),
    "a scan down columns": (lambda x: np.cumsum(x, 0), (20_001, 13)),
    "positions": (lambda x: (x.argmax(), x.argmin(1), np.round(x).T.argmax()), (2, 100_001)),
    "a result beside its total": (lambda x: (np.exp(x), np.exp(x).sum()), (200_001,)),
    "a total beside what it scales": (lambda x: (x / np.abs(x).max(), np.abs(x).max()), (200_001,)),
}


@pytest.mark.parametrize(("function", "shape"), LONG.values(), ids=LONG)
def test_agrees_with_numpy_and_with_itself_on_one_thread(function, shape):
    x = normal(*shape)
    agrees(function, x, rtol=1e-11)
    with nf.config(threads=1):
        alone = nf.jit(function)(x)
    np.testing.assert_equal(nf.jit(function)(x), alone)


@pytest.mark.parametrize(("shape", "axis"), [((8, 300_000), 1), ((300_000, 20), 0), ((3000, 3000), 1)])
def test_float32_sums_stay_within_a_few_roundings(shape, axis):
    x = np.full(shape, 0.1, "f4")
    exact = float(np.float32(0.1)) * shape[axis]
    assert np.abs(nf.jit(lambda x: x.sum(axis))(x) / exact - 1).max() < 4 * np.finfo("f4").eps


def test_a_running_sum_keeps_negative_zeros_and_a_sum_does_not():
    running, total = nf.jit(lambda x: (x.cumsum(0), x.sum(0)))(np.full((150_001, 2), -0.0))
    assert np.signbit(running).all()
    assert not np.signbit(total).any()


@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
def test_compensation_lets_infinities_through(special):
    x = np.ones(100_000)
    x[777] = special
    np.testing.assert_equal(nf.jit(np.sum)(x), special)


@pytest.mark.parametrize("shape", [(300, 7), (300, 2, 3), (1, 7)])
def test_short_sums_keep_the_written_order(shape):
    x = normal(*shape) * 10.0 ** (np.arange(math.prod(shape)).reshape(shape) % 17)
    agrees(lambda x: x.sum(tuple(range(1, x.ndim))), x, rtol=0)


def test_short_lengths_stop_compiling_once_they_vary_and_keep_their_bits():
    compiled = nf.jit(lambda x: x / np.abs(x + 0.125).sum(1, keepdims=True))
    x = normal(500, 16)
    baked = compiled(x[:, :9])
    for width in (10, 11):
        compiled(x[:, :width])
    before = nf.cache_info().compiles
    for width in range(12, 15):
        compiled(x[:, :width])
    assert nf.cache_info().compiles <= before + 1
    np.testing.assert_array_equal(compiled(x[:499, :9]), baked[:499])
