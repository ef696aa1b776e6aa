"""Operands that are transposed once, in place of at each reading."""

import pytest
from oracle import agrees
from plans import normal, plan, virtual

pytestmark = pytest.mark.c_backend


def nearest(a, b):
    distances = ((a[:, None] - b) ** 2).sum(-1)
    return distances.min(0), distances.min(1)


def copies(function, *args):
    return sum("transposes" in kernel.reason for kernel in plan(function, *args).kernels)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_rows_of_a_pairwise_sum_are_transposed_once(dtype):
    a, b = normal(500, 33, dtype=dtype), normal(603, 33, dtype=dtype)
    assert copies(nearest, a, b)
    agrees(nearest, a, b, rtol=1e-5)
    agrees(nearest, a[::-1] + 1, b[::-1] * 2, rtol=1e-5)


def test_what_is_read_once_or_has_short_rows_is_not_copied():
    assert not copies(lambda x: x.cumsum(1), virtual(500, 600))
    assert not copies(nearest, virtual(500, 8), virtual(600, 8))
