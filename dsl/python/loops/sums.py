"""The builtin `sum`, step by step. From Python 3.12 on, it keeps the rounding errors of Python's floats apart."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from ....kernels.ir.graph import BOOL, Constant, Map, cast
from ...array.scalars import calculate
from .integers import DOUBLE, Integers, python_number

Total: TypeAlias = tuple[Any, Any, Any]  # the rounded sum, and by how much its real and imaginary parts are too large

# By the class of the total: the classes of term whose errors are kept, and those that leave the earlier errors pending.
_COMPENSATED: dict[type, tuple[type, ...]] = {}
_PENDING: dict[type, tuple[type, ...]] = {}
if sys.version_info >= (3, 14):
    _COMPENSATED = {float: (float, int, bool), complex: (complex, float, int, bool)}
elif sys.version_info >= (3, 12):
    _COMPENSATED, _PENDING = {float: (float,)}, {float: (int, bool)}


def started(start: Any) -> Total:
    return start, 0.0, 0.0


def added(numbers: Integers, total: Total, term: Any, add: Callable[[Any, Any], Any] = operator.add) -> Total:
    """`add` is for what may not be a number."""
    rounded, real, imag = total
    if term.__class__ in _COMPENSATED.get(rounded.__class__, ()):
        after = rounded + term
        taken = after - rounded  # Knuth's two-sum, which needs no branch
        lost = (rounded - (after - taken)) + (term - taken)
        return (after, real - lost, imag) if lost.__class__ is float else (after, real - lost.real, imag - lost.imag)
    if term.__class__ in _PENDING.get(rounded.__class__, ()):
        return rounded + term, real, imag
    return started(add(finished(numbers, total), term))


def finished(numbers: Integers, total: Total) -> Any:
    rounded, real, imag = total
    if rounded.__class__ not in _COMPENSATED:
        return rounded
    if rounded.__class__ is float:
        return rounded - _if_finite(numbers, real)
    return rounded - calculate(complex, _if_finite(numbers, real), _if_finite(numbers, imag))


def _if_finite(numbers: Integers, excess: Any) -> Any:
    node = cast(numbers.exact(excess), DOUBLE)
    return python_number(float, Map("where", DOUBLE, Map("isfinite", BOOL, node), node, Constant(0, DOUBLE)))
