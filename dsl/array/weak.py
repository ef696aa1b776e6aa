"""Python numbers that a kernel computes: a differentiated float, a loop's counter, or a statistic of pandas'."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...kernels.ir.graph import DType, cast, length_value
from ...kernels.ir.lengths import Length, proves
from ..operators import COMPARISONS, OPERATORS
from ..tape.recorder import Ref
from .arrays import Traced
from .operands import Foreign, Operand
from .primitives import as_traced, fails_if, node_of, range_of, wrap
from .routing import route
from .scalars import PYTHON_NUMBERS, as_numbers
from .symbols import Lower, NeedsValue, as_length, leaves
from .trace import current_trace

_CLASSES = {"b": bool, "i": int, "f": float, "c": complex}
_STEMS = {function: each.stem for each in OPERATORS.values() for function in (each.function, each.in_place)}
_KEEP_BOOLS = ("and", "or", "xor", *COMPARISONS)
_TAKE_ANY_INTEGER = ("truediv", *COMPARISONS)
_UFUNCS_OF_ANY_INTEGER = tuple(OPERATORS[stem].ufunc for stem in _TAKE_ANY_INTEGER)
_ARITHMETIC = ("add", "sub", "mul", "truediv", "neg", "pos", "abs")


class Weak(Operand):
    """Like any Python number, it takes the dtype of the arrays that it meets. An integer may be a `Length` too."""

    __slots__ = ("count", "scalar")
    _priority = 3

    def __init__(self, scalar: Traced, count: Length | None = None) -> None:
        self.scalar, self.count = scalar, count

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _CLASSES[self.scalar.dtype.kind]

    @property
    def real(self) -> Any:
        return weak(self.scalar.real)

    @property
    def imag(self) -> Any:
        return weak(self.scalar.imag)

    def _value(self) -> Any:
        if self.count is not None:
            return operator.index(self.count)
        if (known := self.scalar._known()) is None:
            raise NeedsValue("a computed value that Python needs")
        return known.item()

    def _length(self) -> Any:
        return self._value() if self.count is None else self.count

    def _lower(self, lower: Lower) -> Ref:
        return current_trace().tape.effect(self.__class__, lower(self.scalar))

    def _answer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not current_trace().is_whole:
            _mind_python(function, args, kwargs)
        if function in _STEMS and all(each.__class__ in PYTHON_NUMBERS for each in args):
            return _pythons(_STEMS[function], args)
        if function in (operator.getitem, operator.setitem):
            key = _replaced(args[1], lambda each: each.scalar if each.count is None else each.count)
            stored = partial(_in_range_of, getattr(args[0], "dtype", None))
            return route(function, (*_replaced(args[:1], _strong), key, *_replaced(args[2:], stored)), {})
        convert = _strong
        if function in _STEMS or isinstance(function, np.ufunc) or function in (np.where, np.clip, np.ndarray.clip):
            typed = [x for x in leaves(args) if isinstance(x, np.ndarray | np.generic)]
            convert = partial(_beside, function, [x.dtype for x in typed]) if typed else convert
        return route(function, _replaced(args, convert), {name: _replaced(x, _strong) for name, x in kwargs.items()})


def weak(scalar: Any) -> Weak:
    node = node_of(as_traced(scalar))
    return Weak(wrap(cast(node, np.dtype(_CLASSES[node.dtype.kind.replace("u", "i")])), scalar=True))


def integer(length: int) -> Any:
    """What stands for a length in the user's code."""
    found = as_numbers(length)
    return Weak(wrap(length_value(found), scalar=True), found) if type(found) is Length else found


def _strong(number: Weak) -> Any:
    return number.scalar


def _beside(function: Any, dtypes: list[DType], number: Weak) -> Any:
    dtype = np.result_type(*dtypes, number.__class__())
    if dtype.kind in "iu" and (_STEMS.get(function) in _TAKE_ANY_INTEGER or function in _UFUNCS_OF_ANY_INTEGER):
        return number.scalar
    return _in_range_of(dtype, number).astype(dtype)


def _in_range_of(dtype: Any, number: Weak) -> Any:
    """A Python integer must fit the integer dtype that it takes, or NumPy raises."""
    if number.__class__ is int and isinstance(dtype, np.dtype) and dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, min(np.iinfo(dtype).max, np.iinfo(int).max)
        low, high = range_of(number.scalar)
        if not (proves(low - least) and proves(most - high)):
            fails_if((number.scalar < least) | (number.scalar > most))
    return number.scalar


def _replaced(value: Any, convert: Callable[[Weak], Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_replaced(item, convert) for item in value)
    return convert(value) if type(value) is Weak else value


def _pythons(stem: str, operands: tuple[Any, ...]) -> Any:
    """An operator on Python's numbers alone."""
    function = OPERATORS[stem].function
    if all(each.__class__ is int and getattr(each, "count", 0) is not None for each in operands):
        lengths = list(map(as_length, operands))
        divides = stem in ("floordiv", "mod") and proves(lengths[1] - 1)
        if divides or stem in ("add", "sub", "mul", "neg", "pos"):
            return integer(lengths[0] if stem == "pos" else function(*lengths))
        if stem in COMPARISONS and (proves((gap := lengths[0] - lengths[1]) - 1) or proves(-gap - 1)):
            return function(1 if proves(gap - 1) else -1, 0)
    values = _replaced(operands, _strong)
    if stem not in _KEEP_BOOLS:
        values = [x.astype(int) if type(x) is Traced and x.dtype == bool else x for x in values]
    result = route(function, tuple(values), {})
    return tuple(map(weak, result)) if stem == "divmod" else weak(result)


def _mind_python(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Outside a transform, CPython does each step that might tell a Python float from a NumPy scalar."""
    stem, operands = _STEMS.get(function), list(leaves((args, kwargs)))
    others = [each for each in operands if each.__class__ not in PYTHON_NUMBERS]
    if not all(each.__class__ is float for each in operands if type(each) is Weak):
        is_alike = False
    elif isinstance(function, np.ufunc) or (stem and others):
        is_alike = all(isinstance(each, np.ndarray | np.generic) or _is_wide(each) for each in others)
    elif stem == "pow":
        is_alike = type(args[1]) is int and args[1] == 2
        fails_if(is_alike and np.isinf(args[0].scalar ** 2))
    elif stem:
        is_alike = stem in _ARITHMETIC and complex not in (each.__class__ for each in args)
        fails_if(is_alike and stem == "truediv" and as_traced(_replaced(args[1], _strong)) == 0)
    else:
        is_alike = bool(others) and all(map(_is_wide, others))
    if not is_alike:
        raise NeedsValue("a computed value that Python needs")


def _is_wide(operand: Any) -> bool:
    """Whether it is an array, of any library's, beside which a Python float is a float64."""
    dtype = getattr(operand, "_element_dtype" if isinstance(operand, Foreign) else "dtype", None)
    return isinstance(dtype, np.dtype) and np.result_type(dtype, 1.0) == np.float64
