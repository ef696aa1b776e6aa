"""Derivatives and batches of the seeded random programs. NUMFUSE_TEST_SCALE multiplies how many are run."""

import os
import warnings

import numpy as np
import pytest
from differences import check_derivatives, check_mapped, direction, leaves, mapped, plainly
from hypothesis import HealthCheck, Phase, given, settings
from oracle import ERRORS, interpreted, sample
from random_programs import programs

SCALE = float(os.environ.get("NUMFUSE_TEST_SCALE", "1"))
LARGEST = 100_000  # elements


def in_doubles(program):
    """The program as a function of its inexact arguments, which get more digits, and a point. It gives the doubles."""
    kinds = {k: np.dtype(kind[1]).kind for k, kind in enumerate(program.arguments)}
    varying = [k for k, kind in kinds.items() if kind in "fc"]
    function, fixed = program.function(compiled=False), program.make()

    def doubles(*values):
        args = [x.copy() for x in fixed]
        for k, value in zip(varying, values, strict=True):
            args[k] = value * 1
        return [x for x in [*function(*args), *args] if x.dtype in (np.float64, np.complex128)]

    shapes = [(program.arguments[k], "c16" if kinds[k] == "c" else "f8") for k in varying]
    return doubles, [
        np.asarray(sample(shape, dtype, "F" if layout == "F" else "C", seed, exact=False))
        for (shape, _, layout, seed), dtype in shapes
    ]


def is_smooth(function, point):
    """Whether finite differences can judge it: there is no jump, kink, rounding or overflow nearby."""
    towards = direction(point, np.random.default_rng(1))
    values = [plainly(function, *mapped(lambda x, t, h=h: x + h * t, point, towards)) for h in (-1e-6, 0, 1e-6, 3e-6)]
    if not values[0] or not all(x.size < LARGEST and np.all(np.abs(x) < 1e6) for x in leaves(values)):
        return False
    slopes = [mapped(lambda a, b, h=h: (b - a) / h, *values[k : k + 2]) for k, h in enumerate((1e-6, 1e-6, 2e-6))]
    return all(np.allclose(a, b, 1e-4, 1e-4) for other in slopes[1:] for a, b in zip(slopes[0], other, strict=True))


def check_programs(family, count):
    judged = []

    @settings(
        max_examples=round(count * SCALE),
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs(family))
    def check(program):
        function, point = in_doubles(program)
        with warnings.catch_warnings(action="ignore"):
            try:
                if (
                    not point
                    or any(f"'{narrow}'" in program.source for narrow in ("f2", "f4", "c8"))
                    or not is_smooth(function, point)
                ):
                    return
            except ERRORS:
                return
            judged.append(program)
            check_derivatives(function, *point, tolerance=1e-5)
            check_mapped(function, *point)

    check()
    assert len(judged) >= count * SCALE / 8


@pytest.mark.parametrize("family", ["reductions", "products", "writes", "everything"])
def test_on_the_interpreter(family):
    with interpreted():
        check_programs(family, 24)


def test_compiled():
    check_programs("everything", 8)
