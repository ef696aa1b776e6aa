"""The operators of `nf.evaluate`, which differ from Python's own only where every operand is a Python number."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..array import primitives
from ..array.scalars import PYTHON_NUMBERS

WIDEST_INTEGER = 4096  # bits: Python would work for hours on `9**9**9**9`


def _refuse_wide(bits: Any) -> None:
    if bits > WIDEST_INTEGER:
        raise OverflowError(f"the expression makes an integer of more than {WIDEST_INTEGER} bits")


def power(base: Any, exponent: Any) -> Any:
    if base.__class__ is int and exponent.__class__ is int:
        _refuse_wide((abs(base).bit_length() - 1) * exponent * (exponent > 0))
    return base**exponent


def left_shift(value: Any, count: Any) -> Any:
    if value.__class__ in (bool, int) and count.__class__ is int:
        _refuse_wide(count)
    return value << count


_ON_BOOLS: dict[Any, Callable[..., Any]] = {
    operator.invert: lambda truth: truth ^ True,
    operator.pos: lambda truth: truth,
    operator.add: operator.or_,
    operator.mul: operator.and_,
}
_NEVER_RAISING: dict[Any, np.ufunc] = {
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.rshift: np.right_shift,
    left_shift: np.left_shift,
    power: np.float_power,
}


def as_on_arrays(function: Callable[..., Any], *operands: Any) -> Any:
    """An operator on variables. numexpr makes an array of each, so Python numbers get the values that arrays would.

    The result is a Python number again, so that it does not widen the dtype of an array that it meets later.
    """
    kinds = {operand.__class__ for operand in operands}
    if kinds == {bool} and function in _ON_BOOLS:
        return _ON_BOOLS[function](*operands)
    if function not in _NEVER_RAISING or not kinds.issubset(PYTHON_NUMBERS) or _is_ordinary(function, *operands):
        return function(*operands)
    with np.errstate(all="ignore"):
        return _NEVER_RAISING[function](*map(primitives.concrete, operands)).item()


def _is_ordinary(function: Callable[..., Any], a: Any, b: Any) -> bool:
    """False wherever Python would raise, or make a complex number from real ones."""
    if function in (left_shift, operator.rshift):
        return bool(b >= 0)
    if function is not power:
        return bool(b != 0)
    kinds = {a.__class__, b.__class__}
    if kinds <= {bool, int}:
        return bool((a != 0) | (b >= 0))
    try:
        return (a**b).__class__ in kinds
    except (ZeroDivisionError, OverflowError):
        return False
