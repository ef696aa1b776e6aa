"""Seeded random programs, on NumPy and through `nf.jit`. NUMFUSE_TEST_SCALE multiplies how many are run."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from oracle import agree, interpreted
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
