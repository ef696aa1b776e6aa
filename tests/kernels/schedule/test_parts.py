"""A float fold or scan has the same bits in each of the nests that one is cut into."""

import numpy as np
import pytest
from oracle import sample
from plans import plan, virtual

import numfuse as nf


def fractions(shape, dtype, seed):
    return sample(shape, dtype, seed=seed, exact=False)


def test_a_row_sum_equals_its_own_maximum():
    @nf.jit
    def count(x):
        s = x.sum(1)
        return (s == s.max()).sum()

    assert all(count(fractions((1000, 64), "f4", seed)) >= 1 for seed in range(20))


def test_a_norm_over_its_own_maximum_is_at_most_one():
    @nf.jit
    def angle(x):
        s = np.linalg.norm(x, axis=1)
        return np.arccos(s / s.max()).mean()

    assert not any(np.isnan(angle(fractions((1000, 64), "f8", seed))) for seed in range(10))


def test_a_total_that_is_returned_is_the_one_that_was_used():
    @nf.jit
    def shares(x):
        total = x.sum(0)
        return x / total, total

    for seed in range(5):
        x = fractions((30_000, 20), "f4", seed)
        result, total = shares(x)
        np.testing.assert_array_equal(result, x / total)


@pytest.mark.c_backend
def test_a_later_kernel_loads_the_sums_instead_of_making_them_again():
    def scaled(x):
        s = x.sum(1)
        return s / s.max()

    explained = plan(scaled, virtual(20_000, 64))
    assert len(explained.kernels) > 1
    assert sum("reduce with add" in kernel.schedule for kernel in explained.kernels) == 1


@pytest.mark.parametrize("dimensions", [9, 40, 200])
def test_pairwise_sums_agree_without_being_stored(dimensions):
    def farthest(a, b):
        distances = ((a[:, None] - b) ** 2).sum(-1)
        return (distances == distances.max()).sum()

    a, b = virtual(20_000, dimensions), virtual(20_001, dimensions)
    assert plan(farthest, a, b).temporary_bytes < 20e6 + b.nbytes  # one operand may be copied, transposed
    for seed in range(5):
        a, b = np.split(fractions((3400, dimensions), "f4", seed), 2)
        assert nf.jit(farthest)(a, b) >= 1
