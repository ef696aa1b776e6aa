"""Python numbers that a kernel computes: a differentiated float, a loop's counter, or what a branch has chosen."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import Axes, DType, Node, Shape, cast, length_value
from ...kernels.ir.lengths import Length, proves
from ..array.arrays import Traced
from ..array.operands import ArrayFace, Operand
from ..array.primitives import as_traced, memory_order, node_of, wrap
from ..array.routing import route
from ..array.scalars import PYTHON_NUMBERS, as_numbers, is_number
from ..array.symbols import Lower, NeedsValue, as_length, leaves
from ..array.trace import current_trace
from ..operators import COMPARISONS, OPERATORS
from ..python.objects import opened
from ..spec.special import erf, erfc
from ..tape.recorder import Ref

_CLASSES = {"b": bool, "i": int, "f": float, "c": complex}
_STEMS = {function: each.stem for each in OPERATORS.values() for function in (each.function, each.in_place)}
_KEEP_BOOLS = ("and", "or", "xor", *COMPARISONS)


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
        if function in _STEMS and all(each.__class__ in PYTHON_NUMBERS for each in args):
            return _pythons(_STEMS[function], args)
        if function in (operator.getitem, operator.setitem):
            key = _replaced(args[1], lambda each: each.scalar if each.count is None else each.count)
            return route(function, (*_replaced(args[:1], _strong), key, *_replaced(args[2:], _strong)), {})
        convert = _strong
        if function in _STEMS or isinstance(function, np.ufunc) or function in (np.where, np.clip, np.ndarray.clip):
            typed = [x for x in leaves(args) if isinstance(x, np.ndarray | np.generic)]
            convert = partial(_beside, [x.dtype for x in typed]) if typed else convert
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


def _beside(dtypes: list[DType], number: Weak) -> Any:
    return number.scalar.astype(np.result_type(*dtypes, number.__class__()))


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


class Form(NamedTuple):
    """All that Python can tell of an array or a number, apart from its value."""

    kind: str  # "array", "scalar" or "weak"
    dtype: DType
    shape: Shape
    order: Axes

    def holding(self, node: Node) -> Any:
        if self.kind == "weak":
            return weak(wrap(node))
        return wrap(node, self.order, scalar=self.kind == "scalar")


def is_numeric(value: Any) -> bool:
    return isinstance(value, ArrayFace | Weak) or is_number(value) or type(value) is np.ndarray


def is_computed(value: Any) -> bool:
    """Whether it is one number, which only a kernel knows."""
    return type(value) is Weak or (type(value) is Traced and not value.shape)


def array_of(value: Any) -> Traced:
    if type(value) is Weak:
        return value.scalar
    if isinstance(value, ArrayFace) and type(value) is not Traced:  # a selection, which must then be gathered
        value.shape  # noqa: B018
    return value if type(value) is Traced else as_traced(value)


def form_of(value: Any) -> Form:
    array = array_of(value)
    kind = "weak" if value.__class__ in PYTHON_NUMBERS else "scalar" if isinstance(value, np.generic) else "array"
    return Form(kind, node_of(array).dtype, array.shape, memory_order(array))


def truth_of(value: Any) -> Node:
    array = array_of(value)
    return node_of(array if array.dtype == bool else array != 0)


# Builtins on numbers that a kernel computes. A rule gives NotImplemented for a call that is none of its business.


def _in_math(function: Any, *args: Any) -> Any:
    if len(args) != getattr(function, "nin", len(args)) or not all(is_computed(x) or is_number(x) for x in args):
        return NotImplemented
    return weak(route(function, tuple(array_of(x).astype(np.float64) for x in args), {}))


def _log(x: Any, *base: Any) -> Any:
    return _in_math(np.log, x) / _in_math(np.log, *base) if base else _in_math(np.log, x)


def _converted(kind: type, x: Any, rounding: Any = np.trunc) -> Any:
    array = array_of(x)
    if array.dtype.kind == "c" and kind is not complex:
        return NotImplemented
    return weak((rounding(array) if kind is int and array.dtype.kind == "f" else array).astype(kind))


def _extreme(beats: Any, *args: Any) -> Any:
    if len(args) < 2 or not all(is_computed(x) or is_number(x) for x in args):
        return NotImplemented
    best = reduce(lambda best, x: route(np.where, (beats(x, best), x, best), {}), args)
    return weak(best) if all(x.__class__ in PYTHON_NUMBERS for x in args) else best[()]


def _round(x: Any, digits: Any = None) -> Any:
    if digits is None:
        return _converted(int, x, np.rint)
    return weak(np.round(x.scalar, as_length(digits))) if type(x) is Weak else NotImplemented


_RENAMED = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "pow": "power"}
_RENAMED |= {"asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh"}
_ALIKE = """
    sqrt cbrt exp exp2 expm1 log1p log2 log10 sin cos tan sinh cosh tanh hypot fabs fmod copysign degrees radians
    isnan isinf isfinite
"""
ON_COMPUTED: dict[int, Callable[..., Any]] = {
    **{
        id(getattr(math, name)): partial(_in_math, getattr(np, _RENAMED.get(name, name)))
        for name in (*_ALIKE.split(), *_RENAMED)
    },
    id(math.erf): partial(_in_math, erf),
    id(math.erfc): partial(_in_math, erfc),
    **{
        id(getattr(math, name)): partial(_converted, int, rounding=getattr(np, name))
        for name in ("floor", "ceil", "trunc")
    },
    **{id(kind): partial(_converted, kind) for kind in PYTHON_NUMBERS},
    id(math.log): _log,
    id(round): _round,
    id(min): partial(_extreme, operator.lt),
    id(max): partial(_extreme, operator.gt),
}


def on_computed(callee: Any, args: tuple[Any, ...]) -> Any:
    if (rule := ON_COMPUTED.get(id(callee))) is None or not any(map(is_computed, values := tuple(map(opened, args)))):
        return NotImplemented
    return rule(*values)
