"""Indexing by integer arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...kernels.ir.graph import INDEX, Gather, Node, broadcast_shapes
from ...kernels.ir.lengths import Length, example, has_surely
from ..array import NotCompiled, Traced, implements
from ..array.indexing import GATHER
from ..array.primitives import as_traced, fails_if, node_of, range_of
from ..array.symbols import as_length
from ..array.trace import current_trace
from .common import an_array, at, filled, holds_traced, long_stand_in, modelled_on, positions, stand_in, takes_out


@implements(GATHER)
def getitem(a: Traced, key: Any, /) -> Any:
    parts = list(key) if isinstance(key, tuple) else [key]
    is_element = len(parts) >= a.ndim and all(map(_is_integer, parts))
    if not is_element and all(_is_basic(part) or _is_integer(part) for part in parts):
        # NumPy gives a view here, and which view is a matter of the integers' values.
        return a[tuple(part if _is_basic(part) else as_length(part) for part in parts)]
    parts = [part if _is_basic(part) else _as_index(part) for part in parts]

    # Slices and new axes make a view, which leaves one index or one whole slice for each axis.
    sliced = a[tuple(part if _is_basic(part) else slice(None) for part in parts)]
    rest = [part if part is ... or not _is_basic(part) else slice(None) for part in parts]
    model = long_stand_in(sliced)[tuple(part if _is_basic(part) else _small_index(part) for part in rest)]
    return modelled_on(model, _gather(sliced, rest))


def _is_basic(part: Any) -> bool:
    return part is None or part is ... or isinstance(part, slice)


def _is_integer(part: Any) -> bool:
    return isinstance(part, int | np.integer | Length) and not isinstance(part, bool)


def _as_index(part: Any) -> Any:
    """A traced array, or a real one whose values can be checked at once."""
    index = as_traced(part) if holds_traced(part) else np.asarray(part)
    if not isinstance(part, np.ndarray) and index.size == 0:
        return index.astype(INDEX)
    if index.dtype.kind == "b":
        raise NotCompiled
    if index.dtype.kind not in "iu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return index


def _small_index(index: Any) -> Any:
    return long_stand_in(index) if index.ndim else 0


def _gather(table: Traced, parts: list[Any]) -> Node:
    """`table[parts]`, where each part is an index, a whole slice or `...`."""
    places = [place for place, part in enumerate(parts) if not _is_basic(part)]
    hidden = table.ndim - sum(part is not ... for part in parts)
    indices = {place + (hidden - 1) * any(part is ... for part in parts[:place]): parts[place] for place in places}
    try:
        picked = broadcast_shapes(*(index.shape for index in indices.values()))
    except ValueError:
        shapes = " ".join(str(tuple(map(example, index.shape))) for index in indices.values())
        raise IndexError(
            f"shape mismatch: indexing arrays could not be broadcast together with shapes {shapes}"
        ) from None

    # The indices' axes stand where the indices stood, or first if something came between those.
    first = min(indices) if places[-1] - places[0] == len(places) - 1 else 0
    whole = [axis for axis in range(table.ndim) if axis not in indices]
    lengths = [table.shape[axis] for axis in whole]
    shape = (*lengths[:first], *picked, *lengths[first:])
    is_blank = 0 in (table.shape[axis] for axis in indices)
    if 0 not in picked if is_blank else not has_surely(picked, 0):
        trailing = (..., *[None] * (len(whole) - first))
        indices = {axis: _in_bounds(index, axis, table.shape[axis])[trailing] for axis, index in indices.items()}
    if is_blank or has_surely(shape, 0):
        return filled(0, node_of(table).dtype, shape)
    for k, axis in enumerate(whole):
        indices[axis] = positions(shape, k if k < first else k + len(picked))
    return Gather(node_of(table), *(node_of(indices[axis]) for axis in range(table.ndim)))


def _in_bounds(index: Any, axis: int, length: int) -> Any:
    """`index` as int64 values in `0 <= i < length`, with a check that raises where NumPy would."""
    index = index.astype(INDEX, copy=False)
    if not length:
        raise IndexError(f"index is out of bounds for axis {axis} with size 0")
    if not isinstance(index, Traced):
        _check_bounds(axis, length, int(index.min()), int(index.max()))
        return (
            as_traced(index) % length
            if type(length) is Length and index.min() < 0
            else as_traced(np.where(index < 0, index + example(length), index))
        )
    (low, high), holds = range_of(index), current_trace().measures.holds
    is_proven = holds(low + length) and holds(length - 1 - high)
    if not is_proven:
        fails_if(np.any((index < -length) | (index >= length)))
    if not holds(low):
        index = np.where(index < 0, index + length, index)
    is_checked_first = current_trace().loop is not None  # elsewhere the check is part of the same kernel
    return as_traced(index if is_proven or is_checked_first else np.clip(index, 0, length - 1))


def _check_bounds(axis: int, length: int, *extremes: Any) -> None:
    for index in extremes:
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {example(length)}")


@implements(np.take)
@takes_out
def take(a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Traced:
    a, index = as_traced(a), as_traced(indices) if holds_traced(indices) else np.asarray(indices)
    if index.dtype.kind not in "iu":
        raise NotCompiled
    model = np.take(stand_in(a), long_stand_in(index), axis, mode=mode)
    if axis is None or a.ndim == 0:
        a, axis = np.ravel(a), 0
    axis = normalize_axis_index(axis, a.ndim)
    if mode == "wrap":
        index = index.astype(INDEX) % max(a.shape[axis], 1)
    elif mode == "clip":
        index = np.clip(index.astype(INDEX), 0, a.shape[axis] - 1)
    return modelled_on(model, _gather(a, list(at(axis, index))))


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr = an_array(arr)
    np.take_along_axis(stand_in(arr), stand_in(an_array(indices)), axis)
    if axis is None:
        arr, axis = np.ravel(arr), 0
    axis = normalize_axis_index(axis, arr.ndim)
    return getitem(arr, tuple(indices if k == axis else positions(arr.shape, k) for k in range(arr.ndim)))
