"""New arrays. None of them takes memory until a plan has to store it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.ir.graph import INDEX, DType, Empty, Iota, Node, Shape, cast
from ...kernels.ir.lengths import Length, example, greatest, is_surely, is_symbolic
from ..array import NotCompiled, Traced, implements, releases
from ..array.primitives import as_assigned, as_traced, compiled_dtype, concrete, node_of, wrap
from ..array.symbols import Exit, as_length, real
from ..array.windows import cut_down, is_surely_contiguous
from .common import (
    along,
    any_length,
    as_shape,
    converted,
    filled,
    holds_traced,
    integer,
    kernel_dtype,
    long_stand_in,
    modelled_on,
    positions,
    real_enough,
    shape_of,
    stand_in,
)
from .writes import copyto

_LONGEST_AXIS = 2**62


def _new(shape: Any, dtype: Any, order: Any, content: Callable[[DType, Shape], Node]) -> Traced:
    lengths = as_shape(shape)
    model = np.empty(cut_down(lengths), dtype, order)
    np.broadcast_to(model.dtype.type(), tuple(map(example, lengths)))  # refuses a size that no array can have
    return modelled_on(model, content(kernel_dtype(model.dtype), lengths))


def _new_like(a: Any, dtype: Any, order: Any, shape: Any, content: Callable[[DType, Shape], Node]) -> Traced:
    a = as_traced(a)
    lengths = a.shape if shape is None else as_shape(shape)
    model = np.empty_like(long_stand_in(a), dtype, order, shape=cut_down(lengths))
    return modelled_on(model, content(kernel_dtype(model.dtype), lengths))


def _register_uniform(function: Any, like_function: Any, content: Callable[[DType, Shape], Node]) -> None:
    @implements(function)
    def new(shape: Any, dtype: Any = None, order: Any = "C") -> Traced:
        return _new(shape, dtype, order, content)

    @implements(like_function)
    def new_like(a: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None) -> Traced:
        return _new_like(a, dtype, order, shape, content)


_register_uniform(np.zeros, np.zeros_like, lambda dtype, shape: filled(0, dtype, shape))
_register_uniform(np.ones, np.ones_like, lambda dtype, shape: filled(1, dtype, shape))


@implements(np.empty)
def empty(shape: Any, dtype: Any = None, order: Any = "C") -> Traced:
    return _new(shape, dtype, order, Empty)


@implements(np.empty_like)
def empty_like(prototype: Any, /, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None) -> Traced:
    return _new_like(prototype, dtype, order, shape, Empty)


@implements(np.ndarray)
def ndarray(shape: Any, dtype: Any = None, *, order: Any = None) -> Traced:
    if order not in (None, "C", "F"):
        raise NotCompiled
    return empty(shape, dtype, order)


def _repeating(value: Any) -> Callable[[DType, Shape], Node]:
    def content(dtype: DType, shape: Shape) -> Node:
        target = wrap(Empty(dtype, shape))
        copyto(target, value, casting="unsafe")
        return node_of(target)

    return content


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Traced:
    return _new(shape, as_traced(fill_value).dtype if dtype is None else dtype, order, _repeating(fill_value))


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Traced:
    return _new_like(a, dtype, order, shape, _repeating(fill_value))


@implements(np.arange)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Traced:
    if stop is None:
        start, stop = 0, start
    start, step = 0 if start is None else start, concrete(1 if step is None else step)
    if type(step) is int and step and all(map(_is_count, (start, stop))):
        first, last, counted = as_length(start), as_length(stop), np.dtype(INDEX if dtype is None else dtype)
        is_plain = is_surely((first, step), (0, 1)) and counted.kind in "iuf" and counted != np.float16
        if is_symbolic((first, last)) and (is_plain or counted in (INDEX, np.float64)):
            return as_traced(_counting(first, last, step).astype(counted, copy=False))
    start, stop = concrete(start), concrete(stop)
    if any(isinstance(bound, Traced) or np.asarray(bound).dtype.kind not in "iuf" for bound in (start, stop, step)):
        raise NotCompiled
    dtype = compiled_dtype(np.result_type(np.intp, *map(np.asarray, (start, stop, step))) if dtype is None else dtype)
    steps = (stop - start) / step
    if dtype.kind not in "iuf" or not 2 < steps < _LONGEST_AXIS:
        return as_traced(np.arange(start, stop, step, dtype=dtype))

    # NumPy stores the first two elements, and goes on in steps of their difference.
    head = np.empty(2, dtype)
    head[0], head[1] = start, start + step
    head = head.astype(np.float32) if dtype == np.float16 else head
    first, (gap,) = head[0], np.diff(head)
    index = wrap(Iota(math.ceil(steps)))
    values = index.astype(head.dtype, copy=False)
    values = values if gap == 1 else values * gap
    values = values if first == 0 and gap > 0 else first + values
    for position, stored in enumerate(head):
        if (head[:1] + position * gap).tobytes() != stored.tobytes():
            values = np.where(index == position, stored, values)
    return wrap(cast(node_of(values), dtype))


def _is_count(value: Any) -> bool:
    return type(value) is not Traced and value.__class__ in (int, np.int64, Length)


def _counting(start: int, stop: int, step: int) -> Any:
    span = greatest(stop - start if step > 0 else start - stop, 0)
    values: Any = wrap(Iota((span + abs(step) - 1) // abs(step)))
    values = values if step == 1 else values * step
    return values if is_surely(start, 0) else values + start


@implements(np.linspace)
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, retstep: Any = False, dtype: Any = None, axis: Any = 0
) -> Any:
    num = as_length(num)
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    working = compiled_dtype(np.linspace(stand_in(start), stand_in(stop), 0).dtype)
    start, stop = (as_traced(end) if holds_traced(end) or np.ndim(end) else np.asarray(end) for end in (start, stop))
    extent = np.subtract(stop, start, dtype=working)
    if releases.linspace_skips_equal_ends():
        extent = np.where(start == stop, working.type(0), extent).copy("C")
    index = along(wrap(Iota(num)), 0, extent.ndim + 1)
    counts, gaps = index.astype(working), num - 1 if endpoint else num
    if gaps > 0:
        gaps = as_traced(gaps, np.finfo(working).dtype) if is_symbolic(gaps) else gaps
        step = extent / gaps
        offsets, underflows = counts * step, np.any(step == 0)
        if holds_traced(underflows) or underflows:
            offsets = np.where(underflows, counts / gaps * extent, offsets)
    else:
        step, offsets = math.nan, counts * extent
    samples = (offsets + start).astype(working)
    if endpoint and num > 1:
        samples = np.where(index == num - 1, stop.astype(working), samples)
    if dtype is not None:
        samples = (np.floor(samples) if compiled_dtype(dtype).kind in "iu" else samples).astype(dtype)
    samples = np.moveaxis(samples, 0, axis) if axis != 0 else samples
    return (samples, step) if retstep else samples


@implements(np.logspace)
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0, dtype: Any = None) -> Any:
    if shape_of(base):
        raise NotCompiled
    powers = np.power(base, linspace(start, stop, num, endpoint))
    return powers if dtype is None else powers.astype(compiled_dtype(dtype))


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    container = type(np.meshgrid(*[0] * len(xi), copy=copy, sparse=sparse, indexing=indexing))
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = [along(as_traced(x).reshape(-1), axis, len(xi)) for x, axis in zip(xi, axes, strict=True)]
    grids = grids if sparse else list(np.broadcast_arrays(*grids))
    return container(grid.copy() if copy else grid for grid in grids)


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    if dtype is None or np.dtype(dtype).kind == "b":
        raise NotCompiled
    shape, dtype = as_shape(tuple(dimensions)), compiled_dtype(dtype)
    grids = tuple(positions(shape, axis).astype(dtype) for axis in range(len(shape)))
    return grids if sparse else _assembled([np.broadcast_to(grid, shape) for grid in grids], dtype)


@implements(np.ogrid.__getitem__)
def ogrid(key: Any) -> Any:
    grids: Any = np.ogrid[real(key)]
    return as_traced(grids) if type(key) is slice else type(grids)(map(as_traced, grids))


@implements(np.mgrid.__getitem__)
def mgrid(key: Any) -> Any:
    return ogrid(key) if type(key) is slice else _assembled(np.broadcast_arrays(*ogrid(key)), None)


def diagonal_offsets(rows: Any, columns: Any) -> Any:
    """For each element of a matrix, which diagonal it is on: 0 for the main one, and more above it."""
    shape = any_length(rows), any_length(rows if columns is None else columns)
    if any(length < 0 for length in shape):
        raise NotCompiled
    return positions(shape, 1) - positions(shape, 0)


@implements(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: Any = "C") -> Traced:
    ones = diagonal_offsets(N, M) == any_length(k)
    return _new(ones.shape, dtype, order, _repeating(ones))


@implements(np.identity)
def identity(n: Any, dtype: Any = None) -> Traced:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (diagonal_offsets(N, M) <= any_length(k)).astype(compiled_dtype(dtype))


@implements(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", subok: Any = False, ndmin: Any = 0
) -> Any:
    if type(object) is np.ndarray:  # real memory, which NumPy may hand back as it is
        raise NotCompiled
    copy = bool(copy) if isinstance(copy, int | np.integer | np.bool_) else copy
    if isinstance(object, Traced) and isinstance(object, np.ndarray):
        source = object
    elif copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    else:
        source = _assembled(object, dtype)
    source, ndmin = source if copy is False else real_enough(source, dtype), integer(ndmin)
    is_sure = order in (None, "K") or (order in ("C", "F") and is_surely_contiguous(source._window, order))
    small = long_stand_in(source) if is_sure or copy else stand_in(source)
    model = np.array(small, dtype, copy=copy, order=order)
    if source.__class__ is np.memmap and model.flags.owndata == bool(subok):
        raise Exit("a copy of a memory map that is one too, or a view that is none")
    if model.flags.owndata:
        result = modelled_on(model, converted(source, model.dtype))
    else:
        result = source if model is small else source[...]
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


def _assembled(nested: Any, dtype: DType | None) -> Traced:
    """The array of a scalar, or of nested lists that hold traced values."""
    if type(nested) not in (list, tuple) or not holds_traced(nested):
        whole = as_traced(nested, dtype)
        return wrap(node_of(whole), dtype=whole.dtype)
    pieces = [
        _assembled(item, dtype) if dtype is None or type(item) in (list, tuple) else as_assigned(item, np.dtype(dtype))
        for item in nested
    ]
    if any(piece.shape != pieces[0].shape for piece in pieces):
        raise ValueError("setting an array element with a sequence. The requested array has an inhomogeneous shape.")
    common = functools.reduce(np.promote_types, [piece.dtype for piece in pieces])
    result = wrap(Empty(kernel_dtype(common), (len(pieces), *pieces[0].shape)), dtype=common)
    for position, piece in enumerate(pieces):
        result[position] = piece
    return result


@implements(np.asarray)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return array(a, dtype, copy=copy, order=order)


@implements(np.asanyarray)
def asanyarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return array(a, dtype, copy=copy, order=order, subok=True)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return array(a, dtype, copy=None, order="F", ndmin=1)
