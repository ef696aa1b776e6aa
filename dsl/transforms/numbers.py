"""Numbers in a transformed function: their forms, and Python's builtins on those that a kernel computes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import Axes, DType, Map, Node, Shape
from ..array.arrays import Traced
from ..array.operands import ArrayFace
from ..array.primitives import as_traced, memory_order, node_of, wrap
from ..array.routing import route
from ..array.scalars import PYTHON_NUMBERS, is_number
from ..array.symbols import as_length
from ..array.weak import Weak, weak
from ..python.objects import opened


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


def _converted(kind: type, x: Any, *rest: Any, rounding: Any = np.trunc) -> Any:
    if rest:
        return (
            weak(array_of(x).astype(complex) + array_of(rest[0]).astype(complex) * 1j)
            if kind is complex
            else NotImplemented
        )
    array = array_of(x)
    if array.dtype.kind == "c" and kind is not complex:
        return NotImplemented
    return weak((rounding(array) if kind is int and array.dtype.kind == "f" else array).astype(kind))


def _extreme(beats: Any, *args: Any) -> Any:
    if len(args) < 2 or not all(is_computed(x) or is_number(x) for x in args):
        return NotImplemented
    best = reduce(lambda best, x: route(np.where, (beats(x, best), x, best), {}), args)
    return weak(best) if all(x.__class__ in PYTHON_NUMBERS for x in args) else best[()]


def _in_row(name: str, x: Any) -> Any:
    return weak(wrap(Map(name, np.dtype(float), node_of(array_of(x).astype(float)))))


def _round(x: Any, digits: Any = None) -> Any:
    if digits is None:
        return _converted(int, x, rounding=np.rint)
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
    **{id(getattr(math, name)): partial(_in_row, name) for name in ("erf", "erfc", "gamma")},
    id(math.lgamma): partial(_in_row, "gammaln"),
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
