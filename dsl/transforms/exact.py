"""Holds the Python numbers that kernels compute to Python's own rules, for code that has asked for no transform."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import and_, or_
from typing import Any

import numpy as np

from ..array.primitives import fails_if, range_of
from ..array.scalars import is_number
from ..array.weak import Weak
from ..operators import OPERATORS
from ..python.bytecode.listing import Instruction
from ..python.frames import Frame
from ..python.objects import opened
from .numbers import array_of, is_computed
from .rolling import Whole

LARGEST_INTEGER = 2.0**62  # a sum of two such integers still fits; longer sums are taken to stay in range

_STEMS = {id(function): each.stem for each in OPERATORS.values() for function in (each.function, each.in_place)}
_STEMS |= {id(pow): "pow", id(divmod): "divmod"}
_TO_INTEGERS = frozenset(map(id, (int, round, math.floor, math.ceil, math.trunc)))
_RAISING = "sqrt exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos sinh cosh acosh atanh pow fmod"
_MAY_RAISE = frozenset(id(getattr(math, name)) for name in _RAISING.split())


class Exact(Whole):
    """Wherever Python would raise, or an integer would wrap, a check fails and CPython takes over."""

    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = super().call(callee, args, kwargs)
        _check(opened(callee), args, result)
        return result

    def attempt(self, frame: Frame, instruction: Instruction) -> Any:
        if instruction.action != "operate":
            return super().attempt(frame, instruction)
        function, count = instruction.argument
        operands = frame.stack[-count:]
        jumps = super().attempt(frame, instruction)
        _check(function, operands, frame.stack[-1])
        return jumps


def _check(function: Any, operands: Sequence[Any], result: Any) -> None:
    result = result[0] if function is divmod and type(result) is tuple else result
    if type(result) is Weak and result.count is None:
        values = [opened(each) for each in operands]
        if values and all(is_computed(each) or is_number(each) for each in values):
            fails_if(_is_unlike_python(function, values, result.scalar))


def _is_unlike_python(function: Any, values: Sequence[Any], result: Any) -> Any:
    stem, is_integer = _STEMS.get(id(function)), result.dtype.kind == "i"
    if stem in ("truediv", "floordiv", "mod", "divmod"):
        return array_of(values[1]) == 0 if is_computed(values[1]) else bool(values[1] == 0)
    arrays: list[Any] = list(map(array_of, values))
    if id(function) in _MAY_RAISE or (stem == "pow" and not is_integer):
        has_nan, are_finite = reduce(or_, map(np.isnan, arrays)), reduce(and_, map(np.isfinite, arrays))
        return (np.isnan(result) & ~has_nan) | (np.isinf(result) & are_finite)
    if not is_integer or (stem == "mul" and max(map(abs, range_of(result))) < LARGEST_INTEGER):
        return False
    if id(function) in _TO_INTEGERS:
        return not np.can_cast(arrays[0].dtype, int) and ~(abs(arrays[0].astype(float)) < LARGEST_INTEGER)
    if stem not in ("mul", "pow", "lshift", "rshift"):
        return False
    a, b = (each.astype(float) for each in arrays)
    size = a * b if stem == "mul" else a**b if stem == "pow" else a * np.exp2(b) if stem == "lshift" else a
    return ~(abs(size) < LARGEST_INTEGER) | ((b < 0) & (stem != "mul"))
