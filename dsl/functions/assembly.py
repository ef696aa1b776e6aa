"""Arrays put together from pieces of others, and taken apart. Each piece is an update of an empty array."""

from __future__ import annotations

import operator
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...kernels.ir.graph import Gather
from ...kernels.ir.lengths import greatest, is_symbolic
from ..array import NotCompiled, Traced, implements, releases
from ..array.primitives import as_traced, concrete, memory_order, node_of, wrap
from ..array.symbols import as_length, real
from ..array.trace import current_trace
from .common import (
    an_array,
    any_length,
    as_shape,
    at,
    blank,
    filled,
    holds_traced,
    integer,
    long_stand_in,
    operand,
    positions,
    resized,
    shape_of,
    span,
    stand_in,
    takes_out,
)
from .creation import diagonal_offsets
from .writes import main_diagonal

MOST_ROWS = 32  # of one array that is joined row by row; each is a write of its own to compile


def _pieces(arrays: Any) -> list[Any]:
    if not hasattr(arrays, "__getitem__"):
        raise TypeError('arrays to join must be passed as a "sequence" type such as list or tuple.')
    if not isinstance(arrays, list | tuple) and len(arrays) > MOST_ROWS:
        raise NotCompiled
    return [as_traced(array) for array in arrays]


@implements(np.concatenate)
@takes_out
def concatenate(arrays: Any, /, axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind") -> Traced:
    pieces = _pieces(arrays)
    if axis is None:
        model = np.concatenate(list(map(stand_in, arrays)), None, dtype=dtype, casting=casting)
        pieces, axis = [np.ravel(piece) for piece in pieces], 0
    else:
        model = np.concatenate(list(map(stand_in, pieces)), axis, dtype=dtype, casting=casting)
    axis = normalize_axis_index(axis, model.ndim)
    if any(resized(piece.shape, axis, 0) != resized(pieces[0].shape, axis, 0) for piece in pieces):
        shapes = ", ".join(str(piece.shape) for piece in pieces)
        raise ValueError(f"all the input array dimensions except for axis {axis} must match exactly, but got {shapes}")
    edges = [0, *accumulate(piece.shape[axis] for piece in pieces)]
    result = blank(model, resized(pieces[0].shape, axis, edges[-1]))
    for piece, (start, stop) in zip(pieces, pairwise(edges), strict=True):
        result[at(axis, slice(start, stop))] = piece
    return result


@implements(np.stack)
@takes_out
def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind") -> Traced:
    pieces = _pieces(arrays)
    if any(piece.shape != pieces[0].shape for piece in pieces):
        raise ValueError(f"all input arrays must have the same shape, but got {[piece.shape for piece in pieces]}")
    return concatenate(
        [np.expand_dims(piece, operator.index(axis)) for piece in pieces], axis, dtype=dtype, casting=casting
    )


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Traced:
    pieces = [np.atleast_1d(piece) for piece in _pieces(tup)]
    return concatenate(pieces, 0 if pieces and pieces[0].ndim == 1 else 1, dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Traced:
    return concatenate([np.atleast_2d(piece) for piece in _pieces(tup)], 0, dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Any) -> Traced:
    return concatenate([np.atleast_3d(piece) for piece in _pieces(tup)], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Traced:
    return concatenate([piece.reshape(piece.size, 1) if piece.ndim < 2 else piece for piece in _pieces(tup)], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Traced:
    joined = concatenate([as_traced(arr), as_traced(values)], axis)
    if releases.is_at_least(2, 6) and joined.dtype != np.result_type(*map(long_stand_in, (arr, values))):
        raise NotCompiled  # NumPy warns that a Python number will become weak here
    return joined


@implements(np.block)
def block(arrays: Any) -> Any:
    def leaves(nested: Any, depth: int) -> list[tuple[Traced, int]]:
        """Each block, with the number of lists around it."""
        if type(nested) is tuple or (type(nested) is list and not nested):
            raise NotCompiled
        if type(nested) is not list:
            return [(as_traced(nested), depth)]
        return [leaf for item in nested for leaf in leaves(item, depth + 1)]

    def joined(nested: Any, axis: int) -> Any:
        if axis < 0:
            return concatenate([joined(item, axis + 1) for item in nested], axis)
        piece = as_traced(nested)
        return piece[(None,) * (ndim - piece.ndim) + (...,)]

    pieces, depths = zip(*leaves(arrays, 0), strict=True)
    if len(set(depths)) > 1:
        raise NotCompiled
    ndim = max(depths[0], *(piece.ndim for piece in pieces))
    return joined(arrays, -depths[0]) if depths[0] else pieces[0].copy()


def _register_concatenator(trick: Any, join: Any) -> None:
    @implements(trick.__getitem__)
    def concatenator(key: Any) -> Any:
        items = key if type(key) is tuple else (key,)
        if not items or any(isinstance(item, str) for item in items):
            raise NotCompiled
        pieces = [operand(np.r_[real(item)] if type(item) is slice else item) for item in items]
        dtype = np.result_type(*pieces)
        return join([np.atleast_1d(as_traced(piece, dtype)) for piece in pieces])


_register_concatenator(np.r_, concatenate)
_register_concatenator(np.c_, lambda pieces: concatenate([p[:, None] if p.ndim == 1 else p for p in pieces], -1))


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    ary = as_traced(ary)
    length, axis = ary.shape[axis], normalize_axis_index(axis, ary.ndim)
    if shape_of(indices_or_sections):
        edges = [0, *map(operator.index, indices_or_sections), length]
    elif (sections := int(indices_or_sections)) > 0:
        edges = [k * (length // sections) + min(k, length % sections) for k in range(sections + 1)]
    else:
        raise ValueError("number sections must be larger than 0.")
    return [span(ary, axis, start, stop) for start, stop in pairwise(edges)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    if not shape_of(indices_or_sections) and an_array(ary).shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def _register_split(function: Any, axis: int) -> None:
    @implements(function)
    def split_along(ary: Any, indices_or_sections: Any) -> list[Any]:
        function(stand_in(an_array(ary)), 1)
        return split(ary, indices_or_sections, min(axis, len(shape_of(ary)) - 1))


_register_split(np.vsplit, 0)
_register_split(np.hsplit, 1)
_register_split(np.dsplit, 2)


def unstack(x: Any, /, *, axis: Any = 0) -> tuple[Any, ...]:
    np.unstack(stand_in(an_array(x)), axis=axis)
    return tuple(np.moveaxis(x, axis, 0))


if hasattr(np, "unstack"):  # from NumPy 2.1
    implements(np.unstack)(unstack)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_traced(a)
    if axis is None:
        return roll(np.ravel(a), shift, 0).reshape(a.shape)
    if not a.ndim and axis in ((), []):
        raise NotCompiled
    if current_trace().loop and is_symbolic(lengths := tuple(map(as_length, shift if shape_of(shift) else [shift]))):
        return _rolled_by_index(a, lengths, normalize_axis_tuple(axis, a.ndim, allow_duplicate=True))
    shifts = [0] * a.ndim
    amounts = [int(amount) for amount in shift] if shape_of(shift) else int(shift)
    for amount, rolled in np.broadcast(amounts, normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)):
        shifts[rolled] += int(amount)

    def moves(amount: int, length: int) -> list[tuple[slice, slice]]:
        """Where each of an axis's parts comes from, and where it goes."""
        amount %= length or 1
        wrapped = [(slice(length - amount, None), slice(amount))] if amount else []
        return [*wrapped, (slice(length - amount), slice(amount, None))]

    result = np.empty_like(a)
    for block in product(*map(moves, shifts, a.shape)):
        result[tuple(target for _, target in block)] = a[tuple(source for source, _ in block)]
    return result


def _rolled_by_index(a: Traced, amounts: tuple[int, ...], axes: tuple[int, ...]) -> Traced:
    """For shifts that change from step to step, so that the parts have no fixed sizes."""
    shifts = [0] * a.ndim
    for k, rolled in np.broadcast(range(len(amounts)), axes):
        shifts[rolled] += amounts[k]
    indices = []
    for axis, (amount, length) in enumerate(zip(shifts, a.shape, strict=True)):
        index = positions(a.shape, axis) - amount % greatest(length, 1)
        indices.append(node_of(np.where(index < 0, index + length, index)))
    return wrap(Gather(node_of(a), *indices), memory_order(a), dtype=a.dtype)


@implements(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None) -> Any:
    return _rolled_by_half(as_traced(x), axes, 1)


@implements(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _rolled_by_half(as_traced(x), axes, -1)


def _rolled_by_half(x: Traced, axes: Any, direction: int) -> Any:
    if not x.ndim:
        raise NotCompiled
    axes = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim, allow_duplicate=True)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


def _merged(spread: Any, lengths: list[int], shape: list[int]) -> Traced:
    """A new array of `shape`, from `spread` broadcast to `lengths`."""
    merged: Any = np.broadcast_to(spread, lengths).reshape(shape)
    return wrap(node_of(merged), dtype=merged.dtype)


@implements(np.tile)
def tile(A: Any, reps: Any) -> Any:
    a, counts = as_traced(A), as_shape(reps)
    ndim = max(a.ndim, len(counts))
    a, counts = a[(None,) * (ndim - a.ndim) + (...,)], (1,) * (ndim - len(counts)) + counts
    if all(count == 1 for count in counts):
        return a.copy(order="K")
    pairs = list(zip(counts, a.shape, strict=True))
    return _merged(a[(None, slice(None)) * ndim], [n for pair in pairs for n in pair], [k * n for k, n in pairs])


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = as_traced(a)
    if axis is None or a.ndim == 0:
        a, axis = np.ravel(a), 0 if axis is None else axis
    axis = normalize_axis_index(axis, a.ndim)
    if holds_traced(repeats := concrete(repeats)):  # the result's length would depend on values
        raise NotCompiled
    if np.ndim(repeats):
        return np.take(a, np.repeat(np.arange(a.shape[axis]), repeats), axis)
    if (count := int(repeats)) < 0:
        raise NotCompiled
    lengths = [*a.shape[: axis + 1], count, *a.shape[axis + 1 :]]
    return _merged(np.expand_dims(a, axis + 1), lengths, list(resized(a.shape, axis, a.shape[axis] * count)))


@implements(np.tril)
def tril(m: Any, k: Any = 0) -> Any:
    return _triangle(as_traced(m), operator.le, k)


@implements(np.triu)
def triu(m: Any, k: Any = 0) -> Any:
    return _triangle(as_traced(m), operator.ge, k)


def _triangle(m: Traced, keeps: Any, k: Any) -> Any:
    if m.ndim == 0:
        raise TypeError("a triangle needs an array with at least one axis")
    offsets = diagonal_offsets(m.shape[-2:][0], m.shape[-1])
    return np.where(keeps(offsets, any_length(k)), m, m.dtype.type(0))


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> Any:
    v, k = as_traced(v), integer(k)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    result = wrap(filled(0, v.dtype, (v.shape[0] + abs(k),) * 2), dtype=v.dtype)
    main_diagonal(result[max(-k, 0) :, max(k, 0) :])[...] = v
    return result
