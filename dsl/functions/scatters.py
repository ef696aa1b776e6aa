"""Writing and folding through arrays of indices."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from ...kernels.ir.graph import (
    BOOL,
    INDEX,
    Constant,
    DType,
    Gather,
    Iota,
    Map,
    Node,
    Scatter,
    Section,
    Shape,
    View,
    cast,
)
from ...kernels.ir.ops import BY_UFUNC, can_fold, can_regroup, identity
from ...kernels.ir.regions import beneath, broadcast, compose, view, whole
from ...kernels.ir.scatters import can_be_atomic
from ..array import NotCompiled, Traced, implements
from ..array.assignment import fitted
from ..array.indexing import SCATTER
from ..array.primitives import as_assigned, as_traced, fails_if, is_writeable, node_of, wrap
from ..array.scalars import calculate
from ..array.staging import staged_length
from ..array.storage import reshaped
from ..array.trace import current_trace
from ..array.windows import region_of
from .common import along, an_array, integer, is_weak, kernel_dtype, long_stand_in, modelled_on, positions
from .indexing import as_basic, key_along, located

# On integers, these give the same low bits in a wider type.
_MODULAR = (np.add, np.subtract, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
MOST_PADDING = 4  # how many times its elements `reduceat` may read, with every segment as long as the longest


def scattered(op: str, base: Any, value: Any, *indices: Any) -> Traced:
    """A new array: `base` after `op.at(base, indices, value)`. An index outside its axis is skipped."""
    base = as_traced(base)
    operands = as_traced(value, base.dtype), *(as_traced(index, INDEX) for index in indices)
    return wrap(_scatter(op, node_of(base), *map(node_of, operands)))


def _scatter(op: str, base: Node, value: Node, *indices: Node) -> Scatter:
    trace = current_trace()
    if trace.loop or (trace.is_for_gpu and not can_be_atomic(op, base.dtype)):
        raise NotCompiled
    node = Scatter(op, base, value, *indices)
    may_collide = op == "copy" and node.domain and trace.is_for_gpu and not trace.on_device
    return _with_last_writes(node) if may_collide else node


def _with_last_writes(node: Scatter) -> Scatter:
    """On a GPU any write to an element may win, as in CuPy. For NumPy's arrays, all but the last are skipped."""
    base, value, *indices = node.operands
    turns, nobody = reshaped(Iota(prod(node.domain)), node.domain), Constant(-1, INDEX)
    last = Scatter("maximum", broadcast(nobody, base.shape), turns, *indices)
    inside = (node_of(as_traced(np.clip(wrap(index), 0, n - 1))) for index, n in zip(indices, base.shape, strict=True))
    first = Map("where", INDEX, Map("equal", BOOL, Gather(last, *inside), turns), indices[0], nobody)
    return Scatter("copy", base, value, first, *indices[1:])


def _write(op: str, x: Any, key: Any, value: Traced) -> None:
    if not (type(x) is Traced and is_writeable(x) and x.ndim) or current_trace().loop:
        raise NotCompiled
    table, indices, shape, _ = located(x, key)
    value = fitted(value, shape)
    if not indices:
        return
    storage, window = table._storage, table._window
    storage.check_writable(window)
    # The scatter goes into the whole array, since one into a copy of the view would cost as much as the view is large.
    if not window.part and (region := region_of(storage.layout, window)) is not None:
        window, indices = storage.layout, _in_base(region, storage.layout.shape, indices)
    storage.write(window, _scatter(op, storage.read(window), broadcast(node_of(value), shape), *map(node_of, indices)))


def _in_base(region: Section, shape: Shape, indices: list[Any]) -> list[Any]:
    """Indices into a region of an array of `shape`, as indices into that array."""
    found = []
    for length, start, steps in zip(shape, region.starts, region.steps, strict=True):
        terms = [(step, index) for step, index in zip(steps, indices, strict=True) if step]
        if len(terms) == 1 and isinstance(beneath(node := node_of(terms[0][1])), Iota):  # it stays a slice
            counts = node.region if isinstance(node, View) else whole(node.shape)
            found.append(wrap(view(Iota(length), compose(Section((length,), (start,), ((terms[0][0],),)), counts))))
        else:
            moves = [index if step == 1 else index * step for step, index in terms]
            found.append(moves[0] if len(moves) == 1 and start == 0 else sum(moves, as_traced(start, INDEX)))
    return found


@implements(SCATTER)
def setitem(x: Traced, key: Any, value: Any, /) -> None:
    if (basic := as_basic(x, key)) is not None:
        x[basic] = value
    elif all(isinstance(part, int | np.integer) for part in (key if isinstance(key, tuple) else [key])):
        if np.ndim(value):
            raise NotCompiled
        _write("copy", x, key, as_assigned(value, x.dtype))
    else:
        _write("copy", x, key, as_traced(value, x.dtype))


@implements("at")
def at(ufunc: np.ufunc, a: Any, indices: Any, b: Any, /) -> None:
    a, given = an_array(a), as_traced(b)
    dtype = kernel_dtype(a.dtype)
    working = ufunc.resolve_dtypes((dtype, given.dtype, None))
    is_wrapped = ufunc in _MODULAR and {each.kind for each in (dtype, *working)} <= set("iu")
    if not (working == (dtype,) * 3 or is_wrapped or _rounds_alike(ufunc, dtype, b)) or as_basic(a, indices):
        raise NotCompiled
    value = wrap(cast(node_of(given), dtype))
    if ufunc is np.subtract:
        ufunc, value = np.add, -value
    if ufunc not in BY_UFUNC or not (can_fold(op := BY_UFUNC[ufunc].name, dtype) or ufunc is np.divide):
        raise NotCompiled
    if value.ndim > located(a, indices).model.ndim:
        raise NotCompiled
    _write(op, a, indices, value)


def _rounds_alike(ufunc: np.ufunc, dtype: DType, number: Any) -> bool:
    """NumPy works in float64 here. Rounding that gives float32's own result if the number is a float32."""
    is_basic = ufunc in (np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum)
    return is_basic and dtype == np.float32 and is_weak(number) and bool(calculate(_is_float32, number))


def _is_float32(number: Any) -> bool:
    return type(number) is not complex and float(np.float32(number)) == number


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None or an_array(indices).dtype.kind not in "iu" or an_array(arr).ndim != indices.ndim:
        raise NotCompiled
    setitem(arr, key_along(arr.shape, indices, axis), values)


@implements("reduceat")
def reduceat(ufunc: np.ufunc, array: Any, /, indices: Any, axis: Any = 0, dtype: Any = None) -> Traced:
    """Each segment is a window as long as the longest, which is folded under a mask."""
    a, starts = as_traced(array), as_traced(indices)
    if starts.ndim != 1 or not np.can_cast(starts.dtype, INDEX) or 0 in (a.size, starts.size):
        raise NotCompiled
    model = ufunc.reduceat(long_stand_in(a), long_stand_in(starts), axis, dtype)
    axis, op, result = normalize_axis_index(integer(axis), a.ndim), ufunc.__name__, kernel_dtype(model.dtype)
    if ufunc not in BY_UFUNC or not can_regroup(op, result):
        raise NotCompiled
    length, starts = a.shape[axis], as_traced(starts, INDEX)
    fails_if(np.any((starts < 0) | (starts >= length)))
    starts = as_traced(np.clip(starts, 0, length - 1))
    counts = np.maximum(np.append(starts[1:], length) - starts, 1)
    longest = staged_length(node_of(np.max(counts)))
    if longest * starts.size > MOST_PADDING * length + 1024 or not 0 < longest <= length:
        raise NotCompiled
    first = np.minimum(starts, length - longest)  # a window near the end starts early
    windows: Any = sliding_window_view(as_traced(a, result), longest, axis)
    shape = (*a.shape[:axis], starts.size, *a.shape[axis + 1 :], longest)
    places = [along(first, k, len(shape)) if k == axis else positions(shape, k) for k in range(len(shape))]
    terms = wrap(Gather(node_of(windows), *map(node_of, places)))
    offsets = places[-1] - along(starts - first, axis, len(shape))
    inside = (offsets >= 0) & (offsets < along(counts, axis, len(shape)))
    return modelled_on(model, node_of(ufunc.reduce(np.where(inside, terms, identity(op, result)), -1, result)))
