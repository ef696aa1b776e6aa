"""Seeded random programs, on NumPy and through `nf.jit`. NUMFUSE_TEST_SCALE multiplies how many are run."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from oracle import agree, interpreted, sample
from random_programs import FAMILIES, programs

SCALE = float(os.environ.get("NUMFUSE_TEST_SCALE", "1"))


def check_programs(family, count):
    @settings(
        max_examples=max(round(count * SCALE), 1),
        derandomize=True,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(programs(family))
    def check(program):
        agree(program.function(compiled=True), program.make, program.ulps, reference=program.function(compiled=False))

    check()


@pytest.mark.parametrize("family", FAMILIES)
def test_compiled(family):
    check_programs(family, 20)


@pytest.mark.parametrize("family", ["writes", "everything"])
def test_traced(family):
    with interpreted():
        check_programs(family, 80)


def test_a_repeated_value_that_is_stored_and_read_by_one_kernel():
    def program(x):
        shifted = x - x.min(keepdims=True)
        return (shifted == shifted.min(keepdims=True)) * shifted, np.any(x), np.count_nonzero(shifted)

    assert agree(program, lambda: [sample((70_001,), "u1", "broadcast", 1)])


def test_a_total_that_is_stored_and_read_by_one_kernel():
    def program(x):
        peak = np.cumsum(x).max()
        return (peak - x) / (abs(peak) + 1)

    assert agree(program, lambda: [sample((70_001,), "f8", seed=1)])
