"""Traced numbers: scalars whose arithmetic is steps of the tape, so that a new value needs no new trace."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ...kernels.ir.graph import DType, Node, cast
from ..operators import OPERATORS, Operator, install_operators
from . import lifting, lowering, places, routing
from .operands import Operand
from .tape import Ref
from .trace import Symbol, Trace, begin_operation

PYTHON_NUMBERS = (bool, int, float, complex)
_DOUBLE = np.dtype(np.float64)


class Number(Operand):
    """A Python number or a NumPy scalar. Where Python needs its value, a guard on that value joins the tape."""

    __slots__ = ("_ref", "_trace")

    def __init__(self, trace: Trace, ref: Ref) -> None:
        self._trace, self._ref = trace, ref

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._ref.value)

    def _lower(self) -> Ref:
        return self._ref

    def _value(self, need: str) -> Any:
        self._trace.events += 1
        if not self._ref.late:
            self._trace.tape.check_value(self._ref)
        elif self._trace.tape.recording and isinstance(self._ref.value, int | np.integer | np.bool_):
            self._trace.guesses.make(self._trace, self._ref, need)
        elif self._trace.tape.recording:
            self._trace.fall_back(need, forces=True)
        return self._ref.value

    def _pin(self) -> Any:
        return self._value("a value that Python needs")

    def _node(self, dtype: DType) -> Node:
        """This number as an operand of `dtype`. A Python integer that does not fit raises, as in NumPy."""
        trace, ref, value = self._trace, self._ref, self._ref.value
        if trace.tape.has_value_check(ref) and type(value) is int:
            return trace.literal(value, dtype)
        if isinstance(value, np.generic):
            return cast(trace.input(ref, value.dtype), dtype)
        if type(value) is float and dtype.kind in "fc":
            return cast(trace.input(ref, _DOUBLE), dtype)
        if dtype.kind == "f":
            return cast(trace.input(trace.tape.read(float, ref), _DOUBLE), dtype)
        return trace.input(trace.tape.read(dtype.type, ref), dtype)

    def __bool__(self) -> bool:
        truth = calculate(bool, self)
        return truth if type(truth) is bool else bool(truth._value("a branch on a value"))

    def __index__(self) -> int:
        if not isinstance(self._ref.value, int | np.integer):
            raise TypeError(f"'{self.__class__.__name__}' object cannot be interpreted as an integer")
        return super().__index__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._pin(), dtype)

    def __getitem__(self, key: Any) -> Any:
        self._ref.value[lowering.real(key)]
        return routing.route(np.asarray, (self,), {})[key]

    __iter__ = None

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._ref.value, name)
        if name == "__array_namespace__":
            return self._namespace
        if name.startswith("_"):
            raise AttributeError(name)
        if callable(attribute):
            return partial(calculate, getattr(self.__class__, name), self)
        if name in ("real", "imag", "T", "numerator"):
            return calculate(getattr, self, name)
        return attribute

    def __round__(self, digits: Any = None) -> Any:
        return calculate(round, self, digits)

    def __floor__(self) -> Any:
        return calculate(math.floor, self)

    def __ceil__(self) -> Any:
        return calculate(math.ceil, self)

    def __trunc__(self) -> Any:
        return calculate(math.trunc, self)

    def __copy__(self) -> Number:
        return self

    def __deepcopy__(self, memo: Any) -> Number:
        return self


def is_number(value: Any) -> bool:
    kind = type(value)
    return kind in PYTHON_NUMBERS or kind is Number or issubclass(kind, np.number | np.bool_)


def is_scalar_class(kind: Any) -> bool:
    return isinstance(kind, type) and (kind in PYTHON_NUMBERS or issubclass(kind, np.generic))


def calculate(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a pure function of numbers. It is a step of the tape if any of them can change between calls."""
    trace = begin_operation()
    if trace is None:
        return routing.plainly(function, args, kwargs)
    tape = trace.tape
    trace.events += 1
    traced = [leaf for leaf in routing.leaves((args, kwargs)) if type(leaf) is Number]
    if all(number._trace is not trace or tape.has_value_check(number._ref) for number in traced):
        return routing.plainly(function, args, kwargs)
    if tape.recording and any(number._ref.late for number in traced):
        if function in (pow, OPERATORS["pow"].function) and not _keeps_type(*args[:2]):
            trace.fall_back("a power whose type depends on a value", forces=True)
        trace.may_fail()
    call, operands = lowering.lower_call(trace, function, args, kwargs)
    result = tape.read(call, *operands)
    if result.late:
        check_mixture(trace, args, differs=not isinstance(result.value, float) and type(result.value) is not int)
    return lifting.lift(trace, result)


def check_mixture(trace: Trace, operands: Iterable[Any], differs: bool = False) -> None:
    """Python's float and NumPy's act alike, except beside narrower floats and where the result `differs`."""
    if trace.mixes_floats and trace.tape.recording:
        dtypes = (getattr(x, "dtype", _DOUBLE) for x in operands if isinstance(x, Operand | np.generic))
        if differs or any(dtype.char in "efF" for dtype in dtypes):
            trace.fall_back("a min or max whose type depends on a value", forces=True)


def _keeps_type(base: Any, exponent: Any) -> bool:
    """Python's `(-8.0) ** 0.5` is complex, and its `2 ** -1` is a float."""
    return type(exponent) is int or isinstance(base, np.generic) or isinstance(exponent, np.generic)


def _operate(each: Operator, *operands: Any) -> Any:
    if all(map(is_number, operands)):
        return calculate(each.function, *operands)
    ufunc, function, (left, right) = each.ufunc, each.function, operands
    other = right if type(left) is Number else left
    if isinstance(other, Symbol) or (type(left) is list and places.is_in_place()):
        return NotImplemented
    if type(other) is np.ndarray:
        return routing.route(ufunc, (left, right), {})
    if ufunc in (np.equal, np.not_equal) and (other is None or type(other) is str):
        return ufunc is np.not_equal
    return function(*(x._pin() if type(x) is Number else x for x in (left, right)))


install_operators(Number, _operate)
