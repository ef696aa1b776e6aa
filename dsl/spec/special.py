"""The functions of numfuse's own that NumPy lacks. Each takes symbolic, traced and real arrays alike."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...kernels.ir.graph import INDEX, DType, Iota, Map, cast
from ..array import NotCompiled, Traced, implements, primitives, routing
from ..array.symbols import Symbol
from .expr import Expr, record
from .program import Argument


def erf(x: Any) -> Any:
    """The error function, element by element, as `scipy.special.erf`. Real numbers need no SciPy."""
    return _apply(erf, x)


def erfc(x: Any) -> Any:
    """`1 - erf(x)`, accurate for large `x`, as `scipy.special.erfc`. Real numbers need no SciPy."""
    return _apply(erfc, x)


def expit(x: Any) -> Any:
    """The logistic function `1 / (1 + exp(-x))`, as `scipy.special.expit`. It needs no SciPy."""
    return _apply(expit, x)


def _apply(function: Callable[[Any], Any], x: Any) -> Any:
    if isinstance(x, Expr):
        return record(function, x)
    if isinstance(x, Symbol):
        return routing.route(function, (x,), {})
    twin = _in_scipy(function.__name__)
    return twin(x) if twin else _without_scipy(function.__name__, x)


def _in_scipy(name: str) -> np.ufunc | None:
    try:
        from scipy import special
    except ImportError:
        return None
    twin: np.ufunc = getattr(special, name)
    return twin


def _without_scipy(name: str, x: Any) -> Any:
    from ...backends.interpreter import OTHER_OPS

    values = np.asarray(x)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"nf.{name} takes real numbers, not {values.dtype}, unless SciPy is installed")
    answers = np.asarray(OTHER_OPS[name](values.astype(_loop_dtype(name, values.dtype))))
    if not values.ndim:
        return answers[()]
    ones = np.power(x, 0, dtype=answers.dtype)  # a ufunc of `x` keeps its labels or its mask
    return ones * answers


def _loop_dtype(name: str, dtype: DType) -> DType:
    """The narrowest of float32 and float64 that holds `dtype`. Older SciPy gives float64, and is then followed."""
    if dtype.char not in "fd" and (twin := _in_scipy(name)):
        return twin.resolve_dtypes((dtype, None))[0]
    return np.result_type(dtype, np.float32)


def _traced(name: str, x: Any) -> Traced:
    x = primitives.as_traced(x)
    if x.dtype.kind == "c":
        raise NotCompiled
    dtype = _loop_dtype(name, x.dtype)
    return primitives.wrap(Map(name, dtype, cast(primitives.node_of(x), dtype)), like=[x], scalar=True)


for _function in (erf, erfc, expit):
    implements(_function)(partial(_traced, _function.__name__))


def indices_like(x: Any, ndim: int | None = None) -> tuple[Any, ...]:
    """For each axis of `x`, an int64 array of its shape that holds each element's position along that axis.

    A symbolic `x` needs `ndim`, unless it is an arg with a declared shape.
    """
    if ndim is None and not isinstance(x, Expr):
        ndim = np.ndim(x)
    elif ndim is None:
        if not isinstance(x._origin, Argument) or x._origin.shape is None:
            raise TypeError("indices_like needs ndim=, since this symbolic array has no declared shape")
        ndim = len(x._origin.shape)
    if ndim < 0:
        raise ValueError(f"ndim must not be negative, but is {ndim}")
    return tuple(position(x, axis, ndim) for axis in range(ndim))


def position(x: Any, axis: int, ndim: int) -> Any:
    if isinstance(x, Expr):
        return record(position, x, axis, ndim)
    shape = np.shape(x)
    if len(shape) != ndim:
        raise ValueError(f"indices_like was given ndim={ndim}, but the array has shape {shape}")
    if isinstance(x, Symbol):
        return routing.route(position, (x, axis, ndim), {})
    return _spread(np.arange(shape[axis], dtype=INDEX), np.asarray(x), axis)


@implements(position)
def _traced_position(x: Any, axis: int, ndim: int) -> Any:
    return _spread(primitives.wrap(Iota(np.shape(x)[axis])), x, axis)


def _spread(counts: Any, x: Any, axis: int) -> Any:
    """A new array in the memory order of `x`, so that the positions change no result's order."""
    positions = np.empty_like(x, INDEX)
    positions[...] = counts[(..., *[None] * (x.ndim - 1 - axis))]
    return positions
