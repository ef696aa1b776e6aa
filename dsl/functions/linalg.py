"""The linear algebra that is no factorisation itself."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, concrete, node_of
from .common import (
    integer,
    long_stand_in,
    modelled_on,
    moved_last,
    optional_dtype,
    shape_of,
    squared_magnitude,
    stand_in,
    takes_out,
    takes_out_as_dot_does,
)
from .creation import eye
from .products import outer

_OF_SINGULAR_VALUES: dict[Any, Any] = {2: np.max, -2: np.min, "nuc": np.sum}  # by the order of a matrix norm


@implements(np.trace)
@takes_out
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(as_traced(a), offset, axis1, axis2), -1, optional_dtype(dtype))


@implements(np.linalg.trace)
def matrix_trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@implements(np.linalg.outer)
def vector_outer(x1: Any, x2: Any, /) -> Any:
    np.linalg.outer(stand_in(x1), stand_in(x2))
    return outer(x1, x2)


@implements(np.linalg.multi_dot)
@takes_out_as_dot_does
def multi_dot(arrays: Any) -> Any:
    """Written left to right: the chain pass finds the cheapest order."""
    factors = [as_traced(array) for array in arrays]
    np.linalg.multi_dot([stand_in(factor) for factor in factors])
    if len(factors) > 2 and len({factor.dtype for factor in factors}) > 1:  # then NumPy's order sets the rounding
        raise NotCompiled
    return reduce(np.dot, factors)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    a, n = as_traced(a), operator.index(n)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"Last 2 dimensions of the array must be square, but its shape is {a.shape}")
    if n == 0:
        identity = np.empty_like(a)
        identity[...] = eye(a.shape[-1], dtype=a.dtype)
        return identity
    squares = [a if n > 0 else np.linalg.inv(a)]
    while len(squares) < n.bit_length():
        squares.append(squares[-1] @ squares[-1])
    return reduce(operator.matmul, [square for bit, square in enumerate(squares) if abs(n) >> bit & 1])


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None) -> Any:
    u, values, vt = np.linalg.svd(np.conjugate(_inexact(as_traced(a))), full_matrices=False)
    share: Any = as_traced(1e-15 if rcond is None else rcond)
    inverses = np.where(values > share[..., None] * np.max(values, -1, keepdims=True), 1 / values, 0)
    if inverses.shape != values.shape:
        raise NotCompiled
    return vt.mT @ (inverses[..., None] * u.mT)


@implements(np.cross)
def cross(a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    if not shape_of(a) or not shape_of(b):
        raise NotCompiled
    a, b = moved_last(a, axisa), moved_last(b, axisb)
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise NotCompiled
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return np.moveaxis(np.stack(parts, -1).copy(), -1, integer(axisc))


@implements(np.linalg.cross)
def vector_cross(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    if axis is None or (shape_of(x1)[axis], shape_of(x2)[axis]) != (3, 3):
        raise NotCompiled
    return cross(x1, x2, axis=axis)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x, ord = as_traced(x), concrete(ord)
    if isinstance(ord, Traced):
        raise NotCompiled
    axis = axis if axis is None or type(axis) is tuple else integer(axis)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    with np.errstate(all="ignore"):
        model = np.linalg.norm((long_stand_in if ord in (None, 2, "fro") else stand_in)(x), ord, axis, keepdims)
    x = _inexact(x)
    if len(axes) == 2 and ord in (1, -1, np.inf, -np.inf):
        first, second = axes if abs(ord) == 1 else axes[::-1]
        lengths = _vector_norm(_vector_norm(x, 1, first), ord * np.inf, second)
    elif len(axes) == 2 and ord in _OF_SINGULAR_VALUES:
        values = np.linalg.svdvals(np.moveaxis(x, axes, (-2, -1)))
        lengths = np.expand_dims(_OF_SINGULAR_VALUES[ord](values, -1), axes)
    else:
        lengths = _vector_norm(x, 2 if ord in (None, "fro", "f") else ord, axes)
    return modelled_on(model, node_of(lengths if keepdims else np.squeeze(lengths, axes)))


def _inexact(x: Traced) -> Any:
    return x if x.dtype.kind in "fc" else x.astype(np.float64)


def _vector_norm(x: Any, ord: Any, axis: Any) -> Any:
    """The reduced axes are kept."""
    if ord == np.inf:
        return np.max(abs(x), axis, keepdims=True, initial=0)
    if ord == -np.inf:
        return np.min(abs(x), axis, keepdims=True)
    if ord == 0:
        return np.sum(x != 0, axis, keepdims=True)
    if ord == 1:
        return np.sum(abs(x), axis, keepdims=True)
    if ord == 2:
        return np.sqrt(np.sum(squared_magnitude(x), axis, keepdims=True))
    total = np.sum(abs(x) ** float(ord), axis, keepdims=True)
    return total ** np.reciprocal(ord, dtype=total.dtype)


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    x = as_traced(x)
    if axis is not None and not isinstance(axis, tuple):
        return norm(x, ord, axis, keepdims)
    with np.errstate(all="ignore"):
        model = np.linalg.vector_norm(stand_in(x), axis=axis, keepdims=keepdims, ord=ord)
    lengths = _vector_norm(_inexact(x), 2 if ord is None else concrete(ord), axis)
    return modelled_on(model, node_of(lengths if keepdims else np.squeeze(lengths, axis)))


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)
