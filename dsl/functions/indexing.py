"""Indexing by arrays of integers or bools."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...kernels.ir.graph import INDEX, Gather, Node, Shape, broadcast_shapes
from ...kernels.ir.lengths import Length, example, has_surely
from ..array import NotCompiled, Traced, implements
from ..array.indexing import GATHER
from ..array.masks import Mask
from ..array.primitives import as_traced, fails_if, node_of, range_of
from ..array.symbols import as_length
from ..array.trace import current_trace
from .common import an_array, at, filled, flat, holds_traced, long_stand_in, modelled_on, positions, stand_in, takes_out


class Located(NamedTuple):
    """The elements that a key picks: `table[indices]`, with an index in range for each axis."""

    table: Traced
    indices: list[Any]  # none if nothing is picked
    shape: Shape
    model: Any  # what NumPy makes of the key, on stand-ins


@implements(GATHER)
def getitem(a: Traced, key: Any, /) -> Any:
    if (basic := as_basic(a, key)) is not None:
        return a[basic]
    table, indices, shape, model = located(a, key)
    return modelled_on(model, _gather(table, indices, shape))


def as_basic(a: Traced, key: Any) -> tuple[Any, ...] | None:
    """For a key of slices and computed integers. It gives a view, and which view is a matter of their values."""
    parts = key if isinstance(key, tuple) else (key,)
    is_element = len(parts) >= a.ndim and all(map(_is_integer, parts))
    if is_element or not all(_is_basic(part) or _is_integer(part) for part in parts):
        return None
    return tuple(part if _is_basic(part) else as_length(part) for part in parts)


def located(a: Traced, key: Any) -> Located:
    parts = [part if _is_basic(part) else _as_index(part) for part in (key if isinstance(key, tuple) else [key])]
    parts = _without_masks(a, parts)
    # Slices and new axes make a view, which leaves one index or one whole slice for each axis.
    table = a[tuple(part if _is_basic(part) else slice(None) for part in parts)]
    rest = [part if part is ... or not _is_basic(part) else slice(None) for part in parts]
    model = long_stand_in(table)[tuple(part if _is_basic(part) else _small_index(part) for part in rest)]
    return Located(table, *_indices(table, rest), model)


def _without_masks(a: Traced, parts: list[Any]) -> list[Any]:
    """A mask is the positions at which it holds, with an index for each of its axes."""
    is_mask = [not _is_basic(part) and part.dtype.kind == "b" for part in parts]
    taken = [part.ndim if is_mask[k] else part is not None and part is not ... for k, part in enumerate(parts)]
    axis, result = 0, list[Any]()
    for part, mask, count in zip(parts, is_mask, taken, strict=True):
        if mask and (not count or part.shape != a.shape[axis : axis + count]):
            raise NotCompiled
        result += Mask(as_traced(part)).positions() if mask else [part]
        axis += a.ndim - sum(taken) if part is ... else count
    return result


def _is_basic(part: Any) -> bool:
    return part is None or part is ... or isinstance(part, slice)


def _is_integer(part: Any) -> bool:
    return isinstance(part, int | np.integer | Length) and not isinstance(part, bool)


def _as_index(part: Any) -> Any:
    """A traced array, or a real one whose values can be checked at once."""
    index = as_traced(part) if holds_traced(part) else np.asarray(part)
    if not isinstance(part, np.ndarray) and index.size == 0:
        return index.astype(INDEX)
    if index.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return index


def _small_index(index: Any) -> Any:
    return long_stand_in(index) if index.ndim else 0


def _gather(table: Traced, indices: list[Any], shape: Shape) -> Node:
    return Gather(node_of(table), *map(node_of, indices)) if indices else filled(0, table.dtype, shape)


def _indices(table: Traced, parts: list[Any]) -> tuple[list[Any], Shape]:
    """Those of `table[parts]`, and its shape, where each part is an index, a whole slice or `...`."""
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
        wraps = current_trace().on_device and not all(map(_is_on_host, (table, *indices.values())))
        indices = {axis: _in_bounds(x, axis, table.shape[axis], wraps)[trailing] for axis, x in indices.items()}
    if is_blank or has_surely(shape, 0):
        return [], shape
    for k, axis in enumerate(whole):
        indices[axis] = positions(shape, k if k < first else k + len(picked))
    return [indices[axis] for axis in range(table.ndim)], shape


def _is_on_host(array: Any) -> bool:
    return type(array) is not Traced or array._storage.is_on_host()


def _in_bounds(index: Any, axis: int, length: int, wraps: bool) -> Any:
    """`index` as int64 values in `0 <= i < length`. Unless it `wraps`, a check raises where NumPy would."""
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
    if not is_proven and wraps:  # as in CuPy, and so nothing waits for a check
        return as_traced(index % length)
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
    return modelled_on(model, _gather(a, *_indices(a, list(at(axis, index)))))


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    np.take_along_axis(stand_in(an_array(arr)), stand_in(an_array(indices)), axis)
    if axis is None:
        arr, axis = np.ravel(arr), 0
    return getitem(as_traced(arr), key_along(arr.shape, indices, axis))


def key_along(shape: Shape, indices: Any, axis: Any) -> tuple[Any, ...]:
    axis = normalize_axis_index(axis, len(shape))
    return tuple(indices if k == axis else positions(shape, k) for k in range(len(shape)))


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    mask, a = as_traced(condition, bool), as_traced(a)
    if axis is None:
        a, axis = flat(a), 0
    axis = normalize_axis_index(axis, a.ndim)
    if mask.shape != (a.shape[axis],):
        raise NotCompiled
    return a[mask] if a.ndim == 1 else np.take(a, Mask(mask).positions()[0], axis)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return compress(flat(condition), arr)
