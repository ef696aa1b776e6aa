"""Where releases of NumPy differ, what the installed one does. It is asked wherever asking gives no warning."""

from __future__ import annotations

from cmath import isinf
from functools import cache

import numpy as np

from ...kernels.ir.graph import BOOL, Constant, DType, Map, Node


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


@cache
def _reciprocal_of_zero(dtype: DType) -> complex:
    with np.errstate(all="ignore"):
        return complex(np.reciprocal(np.zeros(1, dtype))[0])


@cache
def _nextafter_takes_an_equal_target() -> bool:
    return bool(np.signbit(np.nextafter(np.float16(0), np.float16(-0.0))))


def as_installed(node: Map) -> Node:
    """A row of the op table has one meaning, which at a few values is that of the earlier releases."""
    dtype, operands = node.dtype, node.operands
    if node.op == "reciprocal" and dtype.kind == "c" and isinf(answer := _reciprocal_of_zero(dtype)):
        return Map("where", dtype, Map("equal", BOOL, *operands, Constant(0, dtype)), Constant(answer, dtype), node)
    if node.op == "nextafter" and dtype == np.float16 and _nextafter_takes_an_equal_target():
        return Map("where", dtype, Map("equal", BOOL, *operands), operands[1], node)
    return node
