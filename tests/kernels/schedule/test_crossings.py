"""Folds along the rows and down the columns of one matrix."""

import numpy as np
import pytest
from oracle import agree, assert_alike, sample, table
from plans import normal, plan, virtual

import numfuse as nf

pytestmark = pytest.mark.c_backend

CROSSED = {
    "products": lambda a: (a @ a[0], a[:, 0] @ a),
    "sums": lambda a: (a.sum(0), a.sum(1)),
    "places": lambda a: (a.argmax(1), a.argmin(0)),
}


def sweeps(function, a):
    """The kernels that go over the whole of `a`."""
    kernels = plan(function, a).kernels
    return [kernel for kernel in kernels if all(kernel.schedule.count(f"< {n}:") >= a.shape.count(n) for n in a.shape)]


@table(CROSSED)
@pytest.mark.parametrize("shape", [(3000, 3000), (5000, 700), (100, 50_000)])
@pytest.mark.parametrize("order", "CF")
def test_a_large_matrix_is_read_by_one_kernel(function, shape, order):
    (kernel,) = sweeps(function, np.empty(shape, order=order))
    assert kernel.tasks > 1


def test_each_fold_has_its_lanes_along_the_rows():
    for kernel in sweeps(lambda a: a.sum(0) - a.sum(1), virtual(300, 300)):
        assert kernel.schedule.count("reduce") == 1


def test_only_a_block_with_long_runs_serves_two_products_in_a_row():
    def normal_equations(a):
        return (a @ a[0]) @ a

    assert len(sweeps(normal_equations, virtual(5000, 700))) == 1
    assert len(sweeps(normal_equations, virtual(100, 50_000).T)) == 1
    assert len(sweeps(normal_equations, virtual(700, 5000).T)) == 2


def in_place(a):
    a[0] += a.sum(0)
    a[:, 1] = a.max(1)


def tangled(a):
    columns = a.sum(0)
    return columns - a.sum(1), (a - columns[:, None]).max(1), a @ (columns @ a)


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "layout"),
    [
        (CROSSED["products"], (771, 771), "f8", "C"),
        (CROSSED["sums"], (70, 9001), "f8", "C"),
        (CROSSED["places"], (803, 1499), "i4", "F"),
        (tangled, (771, 771), "f8", "C"),
        (in_place, (771, 900), "f8", "C"),
    ],
)
def test_values(function, shape, dtype, layout):
    assert agree(function, lambda: (sample(shape, dtype, layout),))


def test_the_bits_owe_nothing_to_threads_or_earlier_lengths():
    compiled = nf.jit(CROSSED["products"])
    for shape in (800, 810), (820, 790), (840, 900), (777, 777), (901, 799):
        a = normal(*shape)
        with nf.config(threads=1):
            alone = nf.jit(CROSSED["products"])(a)
        for got, same, want in zip(compiled(a), alone, CROSSED["products"](a), strict=True):
            np.testing.assert_array_equal(got, same)
            assert_alike(got, want, ulps=50)


def test_only_an_array_beyond_the_caches_is_prefetched():
    for rows, is_prefetched in (3000, True), (100, False):
        (kernel,) = sweeps(lambda a: a.sum(1), virtual(rows, 2000))
        assert ("prefetch" in kernel.source) == is_prefetched
