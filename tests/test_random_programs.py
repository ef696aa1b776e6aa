"""Seeded random programs, on NumPy and through `nf.jit`. NUMFUSE_TEST_SCALE multiplies how many are run."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from oracle import agree, interpreted, sample
from random_programs import FAMILIES, programs, programs_with_a_shared_value

import numfuse as nf

SCALE = float(os.environ.get("NUMFUSE_TEST_SCALE", "1"))


def seeded(count):
    return settings(
        max_examples=max(round(count * SCALE), 1),
        derandomize=True,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


def check_programs(family, count):
    @seeded(count)
    @given(programs(family))
    def check(program):
        agree(program.function(compiled=True), program.make, program.ulps, reference=program.function(compiled=False))

    check()


def check_shared_values(count):
    @seeded(count)
    @given(programs_with_a_shared_value())
    def check(program):
        with nf.config(strict=True):
            results = nf.jit(program.function(compiled=True))(*program.make())
        assert sum(result.sum() for result in results) == 0

    check()


def test_every_use_of_a_rounded_value_sees_the_same_bits():
    check_shared_values(40)


@pytest.mark.parametrize("family", FAMILIES)
def test_compiled(family):
    check_programs(family, 20)


@pytest.mark.c_backend
def test_draws():
    check_programs("draws", 20)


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
