"""Holds the Python numbers that kernels compute to Python's own rules, for code that has asked for no transform."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import compress
from operator import and_, getitem, or_
from typing import Any

import numpy as np

from ...kernels.ir.lengths import proves
from ..array.arrays import Traced
from ..array.primitives import fails_if, range_of
from ..array.scalars import PYTHON_NUMBERS, is_number
from ..array.symbols import Exit
from ..array.weak import Weak, weak
from ..operators import COMPARISONS, OPERATORS
from ..python.bytecode.listing import Instruction
from ..python.frames import Frame
from ..python.objects import opened
from .counting import Row
from .mixed import Mixed, mixed, number_of, others_after, others_of
from .numbers import ON_COMPUTED, array_of, form_of, is_computed
from .rolling import Whole

LARGEST_INTEGER = 2**62  # short of 64 bits by more than a float's rounding
LARGEST_IN_FLOAT = 2**53

_STEMS = {id(function): each.stem for each in OPERATORS.values() for function in (each.function, each.in_place)}
_STEMS |= {id(pow): "pow", id(divmod): "divmod", id(abs): "abs"}
# For each operator whose integers may outgrow 64 bits: about how large its result is, from its operands as floats.
_SIZES: dict[str | None, Any] = {stem: OPERATORS[stem].function for stem in ("add", "sub", "mul", "neg", "abs", "pow")}
_SIZES |= {"lshift": lambda a, b: a * np.exp2(b), "floordiv": np.divide, "divmod": np.divide}
_TO_INTEGERS = frozenset(map(id, (int, round, math.floor, math.ceil, math.trunc)))
_RAISING = "sqrt exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos sinh cosh acosh atanh pow fmod"
_MAY_RAISE = frozenset(id(getattr(math, name)) for name in _RAISING.split())
_STORED = {"set_item": -3, "set_slice": -4}  # by action: where its value is on the stack. The array follows.
_TOTALS = (id(sum), id(math.prod))


class Exact(Whole):
    """Wherever Python would raise, or an integer would wrap, a check fails and CPython takes over."""

    keeps_types = True

    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        callee, call = opened(callee), super().call
        if args and (id(callee) in _TOTALS or callee is min or callee is max):
            return _folded(callee, (self.used_up(args[0]), *args[1:]), lambda *xs: call(callee, xs, kwargs))
        if id(callee) in ON_COMPUTED:
            args = tuple(map(_exactly, args))
        if id(callee) in ON_COMPUTED or id(callee) in _STEMS or type(callee) is np.ufunc:
            return _applied(callee, args, lambda *xs: call(callee, xs, kwargs))
        return call(callee, args, kwargs)

    def step(self, frame: Frame, instruction: Instruction) -> Any:
        action, stack = instruction.action, frame.stack
        if action in ("truth", "not_") or (action == "branch" and not instruction.argument[2]):
            stack[-1] = _exactly(stack[-1])
        elif (k := _STORED.get(action)) and type(stack[k]) is Mixed:
            target = opened(stack[k + 1])
            stack[k] = stack[k].stored_as(target.dtype) if isinstance(target, np.ndarray) else stack[k]
        return super().step(frame, instruction)

    def attempt(self, frame: Frame, instruction: Instruction) -> Any:
        attempt = super().attempt
        if self.trace.on_device and (instruction.action == "set_item" or instruction.argument == (getitem, 2)):
            _check_indices(*map(opened, frame.stack[-2:]))
        if instruction.action != "operate" or id(instruction.argument[0]) not in _STEMS:
            return attempt(frame, instruction)
        function, count = instruction.argument

        def operate(*operands: Any) -> Any:
            frame.stack[-count:] = operands
            attempt(frame, instruction)
            return frame.stack[-1]

        frame.stack[-1] = _applied(function, frame.stack[-count:], operate)
        return False


def _exactly(value: Any) -> Any:
    return value.exactly() if type(value) is Mixed else value


def _check_indices(array: Any, key: Any) -> None:
    """CuPy wraps an array of indices around, but raises for a Python integer."""
    parts = [part for part in (key if type(key) is tuple else (key,)) if part is not None]
    for position, part in enumerate(parts if type(array) is Traced else ()):
        if type(part) is Weak and part.count is None and part.__class__ is int:
            counts_from_end = any(each is ... for each in parts[:position])
            length, (low, high) = array.shape[position - len(parts) * counts_from_end], range_of(part.scalar)
            if not (proves(low + length) and proves(length - 1 - high)):
                fails_if((part.scalar < -length) | (part.scalar >= length))


def _applied(function: Any, operands: Sequence[Any], call: Callable[..., Any]) -> Any:
    result = call(*map(number_of, operands))
    first = result[0] if function is divmod and type(result) is tuple else result
    if type(first) is Weak:
        values = [opened(number_of(each)) for each in operands]
        if values and all(is_computed(each) or is_number(each) for each in values):
            fails_if(_is_unlike_python(function, values, first.scalar))
    if Mixed not in map(type, operands):
        return result
    return mixed(result, others_after(function, _STEMS.get(id(function)), list(map(opened, operands))))


def _folded(function: Any, args: tuple[Any, ...], call: Callable[..., Any]) -> Any:
    """`sum`, `math.prod`, `min` or `max`, which give a Python number if they are given only those."""
    is_extreme, result = id(function) not in _TOTALS, call(*map(_exactly, args))
    first = opened(args[0])
    items = (*first, *args[1:]) if type(first) in (list, tuple) else args
    # The items that one loop has appended all have one type, so one stands for the rest.
    samples = list(map(opened, {id(x.stack if type(x) is Row else x): x for x in items}.values()))
    numbers = list(map(number_of, samples))
    if not (is_computed(result) and all(is_computed(x) or is_number(x) for x in numbers)):
        return result
    if not is_extreme and any(type(x) is Weak and x.__class__ is int for x in numbers):
        raise Exit("a total of Python's integers that is not made with `+`")
    if all(x.__class__ in PYTHON_NUMBERS for x in numbers):
        result = result if type(result) is Weak else weak(result)
    return mixed(result, (other for x in samples if is_extreme for other in others_of(x, form_of(result))))


def _is_unlike_python(function: Any, values: Sequence[Any], result: Any) -> Any:
    stem, is_integer = _STEMS.get(id(function)), result.dtype.kind == "i"
    are_integers = [each.__class__ is int for each in values]
    faults = []
    if stem in ("truediv", "floordiv", "mod", "divmod"):
        faults.append(array_of(values[1]) == 0 if is_computed(values[1]) else bool(values[1] == 0))
    if stem == "truediv" if all(are_integers) else stem in COMPARISONS:  # Python does these without rounding first
        faults += [_exceeds(array_of(x), LARGEST_IN_FLOAT) for x in compress(values, are_integers)]
    if id(function) in _MAY_RAISE or (stem == "pow" and not is_integer):
        arrays = list(map(array_of, values))
        has_nan, are_finite = reduce(or_, map(np.isnan, arrays)), reduce(and_, map(np.isfinite, arrays))
        faults.append((np.isnan(result) & ~has_nan) | (np.isinf(result) & are_finite))
    if is_integer and stem in ("pow", "lshift", "rshift"):
        faults.append(array_of(values[1]) < 0)
    if is_integer and id(function) in _TO_INTEGERS and not np.can_cast(array_of(values[0]).dtype, int):
        faults.append(_exceeds(array_of(values[0]).astype(float), LARGEST_INTEGER))
    if is_integer and stem in _SIZES and not _is_within(result, LARGEST_INTEGER):
        faults.append(_exceeds(_SIZES[stem](*(array_of(x).astype(float) for x in values)), LARGEST_INTEGER))
    return reduce(or_, (fault for fault in faults if fault is not False), False)


def _exceeds(number: Any, limit: int) -> Any:
    return False if number.dtype.kind == "i" and _is_within(number, limit) else ~(abs(number.astype(float)) < limit)


def _is_within(integer: Any, limit: int) -> bool:
    low, high = range_of(integer)
    return proves(limit - high) and proves(limit + low)
