"""Where releases of NumPy differ, what the installed one does. It is asked wherever asking gives no warning."""

from __future__ import annotations

from functools import cache

import numpy as np


def is_at_least(major: int, minor: int) -> bool:
    return tuple(map(int, np.__version__.split(".")[:2])) >= (major, minor)


@cache
def linspace_skips_equal_ends() -> bool:
    """Whether it subtracts only the ends that differ, into an array of zeros in C order."""
    with np.errstate(invalid="ignore"):
        return bool(np.linspace(np.inf, np.inf, 3)[1] == np.inf)


@cache
def outer_keeps_numbers_weak() -> bool:
    return bool(np.add.outer(np.ones(1, np.float32), 2.0).dtype == np.float32)


@cache
def gradient_subtracts_integers() -> bool:
    """Whether it takes the differences of integer coordinates before it rounds them to floats."""
    with np.errstate(divide="ignore"):
        return bool(np.gradient([0.0, 1.0], np.array([2**62, 2**62 + 1]))[0] == 1)


@cache
def power_weakens_exponents() -> bool:
    return bool((np.ones(1, np.float32) ** np.float64(2)).dtype == np.float32)
