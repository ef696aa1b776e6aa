"""Reductions and scans: the ufunc methods, and the functions that are one of them under another name."""

from __future__ import annotations

import math
import operator
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...kernels.ir.graph import BOOL, Axes, Constant, DType, Map, Node, Reduce, Scan, cast
from ...kernels.ir.lengths import has_surely
from ...kernels.ir.ops import BY_UFUNC, can_fold, has_exact_identity, identity
from ...kernels.ir.regions import broadcast
from ..array import NotCompiled, Traced, implements, releases
from ..array.primitives import (
    as_assigned,
    as_traced,
    compiled_dtype,
    fails_if,
    node_of,
    warn,
    wrap,
)
from ..array.scalars import calculate, is_number
from .common import (
    UNSET,
    accumulator,
    an_array,
    converted,
    flat,
    is_weak,
    long_stand_in,
    modelled_on,
    operand,
    optional_dtype,
    real_enough,
    resized,
    shape_of,
    span,
    stand_in,
    takes_out,
    with_unit_axes,
)

# Kernels start a product from 1, and a complex 1 times an infinity has a NaN part. After this many running products
# NumPy's are NaN in both parts anyway, so only these are written out.
LIFE_OF_INFINITY = 3


def reduced_axes(a: Traced, axis: Any) -> Axes:
    """`axis`, which NumPy has accepted, in the graph's form."""
    if axis is None or a.ndim == 0:
        return tuple(range(a.ndim))
    return tuple(sorted(normalize_axis_tuple(axis, a.ndim)))


def _is_empty(a: Traced, axis: Any) -> bool:
    return 0 in [a.shape[k] for k in reduced_axes(a, axis)]


def _folds(ufunc: np.ufunc, dtype: DType) -> bool:
    return ufunc in BY_UFUNC and can_fold(BY_UFUNC[ufunc].name, compiled_dtype(dtype))


def _has_negative_zero(number: Any) -> bool:
    """Kernels start a sum from 0.0, so it is never -0.0."""
    return any(part == 0 and math.copysign(1, part) < 0 for part in (number.real, number.imag))


def _is_complex_product(ufunc: np.ufunc, dtype: DType) -> bool:
    return ufunc is np.multiply and dtype.kind == "c"


@implements("reduce")
@takes_out
def reduce(
    ufunc: np.ufunc,
    array: Any,
    /,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = UNSET,
    where: Any = True,
) -> Any:
    a = real_enough(array, dtype)
    options = {"axis": axis, "dtype": dtype, "keepdims": bool(keepdims)}
    small_initial = initial if initial is UNSET else stand_in(initial)
    small = long_stand_in if where is True else stand_in
    model = ufunc.reduce(small(a), **options, initial=small_initial, where=small(where))
    if ufunc.identity is None and initial is UNSET and _is_empty(a, axis):
        ufunc.reduce(stand_in(a), **options)
    # A complex 1 in a masked factor's place would turn an infinity into NaN.
    is_spoilt = _is_complex_product(ufunc, model.dtype) and where is not True
    if ufunc is np.add and is_number(initial) and calculate(_has_negative_zero, initial):
        is_spoilt = not _is_empty(a, axis)
    if initial is None or is_spoilt or not _folds(ufunc, model.dtype):
        raise NotCompiled

    first = None if initial is UNSET else as_assigned(initial, model.dtype)
    op, axes, working = BY_UFUNC[ufunc].name, reduced_axes(a, axis), accumulator(model.dtype)
    terms = cast(cast(node_of(a), model.dtype), working)
    if where is not True:
        mask = converted(np.broadcast_to(as_traced(where), a.shape), BOOL)
        terms = Map("where", working, mask, terms, Constant(identity(op, working), working))
    start = None if first is None else cast(node_of(first), working)
    node = _fold(op, terms, axes, start)
    return modelled_on(model, with_unit_axes(node, axes) if keepdims else node)


def _fold(op: str, terms: Node, axes: Axes, start: Node | None) -> Node:
    """`terms` folded over `axes`, which may be none or empty."""
    dtype = terms.dtype
    if not axes:
        terms, axes = with_unit_axes(terms, (0,)), (0,)
    node: Node = Reduce(op, terms, axes)
    lengths = [terms.shape[axis] for axis in axes]
    if has_surely(lengths, 0) or (op == "add" and start and 0 in lengths):  # a start of -0.0 then keeps its sign
        nothing = Constant(0 if op == "add" else identity(op, dtype), dtype)
        return broadcast(nothing if start is None else start, node.shape)
    if start is None:
        return node
    return _product_from(start, terms, axes) if op == "multiply" else Map(op, dtype, start, node)


def _product_from(start: Node, terms: Node, axes: Axes) -> Node:
    """`start` times `terms` over `axes`, in the written order."""
    factors: Any = wrap(terms)
    if prod(terms.shape[axis] for axis in axes) <= LIFE_OF_INFINITY:
        rows = np.moveaxis(factors, axes, range(len(axes)))
        return node_of(prod((rows[(*k, ...)] for k in np.ndindex(rows.shape[: len(axes)])), start=wrap(start)))
    factors[tuple(slice(1 if axis in axes else None) for axis in range(factors.ndim))] *= wrap(start)
    return Reduce("multiply", node_of(factors), axes)


@implements("accumulate")
@takes_out
def accumulate(ufunc: np.ufunc, array: Any, /, axis: Any = 0, dtype: Any = None) -> Any:
    a = real_enough(array, dtype)
    model = ufunc.accumulate(long_stand_in(a), axis, dtype)
    if not _folds(ufunc, model.dtype):
        raise NotCompiled
    op, (axis,) = BY_UFUNC[ufunc].name, reduced_axes(a, axis)
    terms = cast(node_of(a), model.dtype)
    result = modelled_on(model, terms if has_surely(a.shape, 0) else Scan(op, terms, axis))
    if not has_exact_identity(op, model.dtype):
        span(result, axis, 0, 1)[...] = span(wrap(terms), axis, 0, 1)
    if _is_complex_product(ufunc, model.dtype):
        for k in range(1, min(a.shape[axis], LIFE_OF_INFINITY)):
            so_far, z = span(result, axis, k - 1, k), span(wrap(terms), axis, k, k + 1)
            # NumPy's running product rounds each real product, although its `multiply` fuses two of them.
            parts = so_far.real * z.real - so_far.imag * z.imag, so_far.real * z.imag + so_far.imag * z.real
            span(result, axis, k, k + 1)[...] = wrap(Map("complex", model.dtype, *map(node_of, parts)))
    return result


@implements("outer")
def outer(ufunc: np.ufunc, left: Any, right: Any, /, **options: Any) -> Any:
    if ufunc.nin != 2:
        raise ValueError("outer product only supported for binary functions")
    left, right = map(operand if releases.outer_keeps_numbers_weak() else as_traced, (left, right))
    return ufunc(left if is_weak(left) else left[(..., *[None] * len(shape_of(right)))], right, **options)


def _without_nan(a: Any, replacement: float | None) -> Any:
    """`a` with each NaN replaced, if there is a replacement."""
    array = as_traced(a)
    if replacement is None or array.dtype.kind not in "fc":
        return array
    return as_traced(np.where(np.isnan(array), replacement, array))


def _register_total(function: Any, ufunc: np.ufunc, nan: float | None = None) -> None:
    @implements(function)
    @takes_out
    def total(
        a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, initial: Any = UNSET, where: Any = True
    ) -> Any:
        return reduce(ufunc, _without_nan(a, nan), axis, dtype, keepdims=keepdims, initial=initial, where=where)


def _register_extreme(function: Any, ufunc: np.ufunc) -> None:
    @implements(function)
    @takes_out
    def extreme(a: Any, axis: Any = None, *, keepdims: Any = False, initial: Any = UNSET, where: Any = True) -> Any:
        if ufunc in (np.fmax, np.fmin) and (initial is not UNSET or where is not True):
            a = an_array(a)  # on a list, NumPy gives these two another meaning
        result = reduce(ufunc, a, axis, keepdims=keepdims, initial=initial, where=where)
        if ufunc in (np.fmax, np.fmin) and result.dtype.kind in "fc":
            what = "slice" if isinstance(a, np.ndarray) else "axis"
            warn(f"All-NaN {what} encountered", when=np.isnan(result).any(), is_cupys=True)
        return result


def _register_truth(function: Any, ufunc: np.ufunc) -> None:
    @implements(function)
    @takes_out
    def truth(a: Any, axis: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
        return reduce(ufunc, a, axis, bool, keepdims=keepdims, where=where)


def _register_running(function: Any, ufunc: np.ufunc, nan: float | None = None) -> None:
    @implements(function)
    @takes_out
    def running(a: Any, axis: Any = None, dtype: Any = None) -> Any:
        array = _without_nan(a, nan)
        if axis is None or array.ndim == 0:
            array, axis = flat(array), 0 if axis is None else axis
        return accumulate(ufunc, array, operator.index(axis), optional_dtype(dtype))


def _register_cumulative(function: Any, ufunc: np.ufunc) -> None:
    @implements(function)
    @takes_out
    def cumulative(x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False) -> Any:
        x = np.atleast_1d(real_enough(x, dtype))
        function(stand_in(x), axis=axis, dtype=dtype)
        axis = normalize_axis_index(axis or 0, x.ndim)
        result = accumulate(ufunc, x, axis, dtype)
        if not include_initial:
            return result
        first = np.full_like(result, ufunc.identity, shape=resized(x.shape, axis, 1))
        return np.concatenate([first, result], axis)


def _register_position(function: Any, op: str, nan: float | None = None) -> None:
    @implements(function)
    @takes_out
    def position(a: Any, axis: Any = None, *, keepdims: Any = False) -> Traced:
        array = as_traced(a)
        model = function(long_stand_in(array), axis, keepdims=bool(keepdims))
        if _is_empty(array, axis):
            function(stand_in(array), axis)
        if nan is not None and array.dtype.kind in "fc":
            fails_if(np.isnan(array).all(axis).any())
        axes = reduced_axes(array, axis)
        node = Reduce(op, node_of(_without_nan(array, nan)), axes) if axes else Constant(0, model.dtype)
        return modelled_on(model, with_unit_axes(node, axes) if keepdims else node)


_register_total(np.sum, np.add)
_register_total(np.prod, np.multiply)
_register_total(np.nansum, np.add, nan=0)
_register_total(np.nanprod, np.multiply, nan=1)
_register_extreme(np.max, np.maximum)
_register_extreme(np.amax, np.maximum)
_register_extreme(np.min, np.minimum)
_register_extreme(np.amin, np.minimum)
_register_extreme(np.nanmax, np.fmax)
_register_extreme(np.nanmin, np.fmin)
_register_truth(np.any, np.logical_or)
_register_truth(np.all, np.logical_and)
_register_running(np.cumsum, np.add)
_register_running(np.cumprod, np.multiply)
_register_running(np.nancumsum, np.add, nan=0)
_register_running(np.nancumprod, np.multiply, nan=1)
_register_cumulative(np.cumulative_sum, np.add)
_register_cumulative(np.cumulative_prod, np.multiply)
_register_position(np.argmax, "argmax")
_register_position(np.argmin, "argmin")
_register_position(np.nanargmax, "argmax", nan=-np.inf)
_register_position(np.nanargmin, "argmin", nan=np.inf)


@implements(np.ptp)
@takes_out
def ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.subtract(*(reduce(end, a, axis, keepdims=keepdims) for end in (np.maximum, np.minimum)))


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    model = np.count_nonzero(long_stand_in(a), axis, keepdims=bool(keepdims))
    count = reduce(np.add, as_traced(a, bool), axis, np.intp, keepdims=keepdims)
    return count.item() if type(model) is int else count  # as NumPy before 2.3 answers


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return np.all(np.isclose(a, b, rtol, atol, equal_nan)).item()


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    a1, a2 = as_traced(a1), as_traced(a2)
    return a1.shape == a2.shape and np.all(a1 == a2).item()
