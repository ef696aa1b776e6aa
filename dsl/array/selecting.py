"""The views of a window that holds `Length`s, worked out as regions of it with as few assumptions as can be."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from itertools import compress
from math import prod
from typing import Any, NamedTuple, TypeAlias

from ...kernels.ir.graph import Section, Shape
from ...kernels.ir.lengths import example, greatest, has_surely, is_surely, least, memoized
from ...kernels.ir.regions import dense_strides, strides_through
from .windows import Array, Window, through, within

BasicKey: TypeAlias = tuple[Any, ...]  # integers, None, Ellipsis, and (start, stop, step) for a slice

_WHOLE_SLICE: Any = (None, None, None)
_BASE = 4  # of the strides of a probe, whose offset and strides then have one digit for each axis


class InRange(NamedTuple):
    """An integer of an index that is known to lie in `0 <= position < length`."""

    position: int


def indexed(shape: Shape, key: BasicKey) -> Section:
    """The region that a basic index picks. An integer is assumed to be in range, and a bound to keep its sign."""
    given = sum(part is not None and part is not ... for part in key)
    if given > len(shape):
        raise IndexError(f"too many indices for array: array is {len(shape)}-dimensional, but {given} were indexed")
    at, *others = [k for k, part in enumerate(key) if part is ...] or [len(key)]
    if others:
        raise IndexError("an index can only have a single ellipsis ('...')")
    lengths: list[int] = []
    moves: list[tuple[int, int, int]] = []  # for each axis of the base: its start, its step, and the axis that takes it
    for part in (*key[:at], *[_WHOLE_SLICE] * (len(shape) - given), *key[at + 1 :]):
        if part is None:
            lengths.append(1)
        elif type(part) is tuple:
            start, step, count = _sliced(shape[len(moves)], *part)
            moves.append((start, step, len(lengths)))
            lengths.append(count)
        else:
            position = part.position if type(part) is InRange else _position(part, len(moves), shape[len(moves)])
            moves.append((position, 0, 0))
    steps = tuple(tuple(step * (k == axis) for k in range(len(lengths))) for _, step, axis in moves)
    return Section(tuple(lengths), tuple(start for start, _, _ in moves), steps)


def _position(index: int, axis: int, length: int) -> int:
    position = index if index >= 0 else index + length
    if not 0 <= position < length:
        raise IndexError(f"index {example(index)} is out of bounds for axis {axis} with size {example(length)}")
    return position


def _sliced(length: int, start: int | None, stop: int | None, step: int | None) -> tuple[int, int, int]:
    """The first position, the step and the count. Where the count is 0, the first position may be out of range."""
    step = 1 if step is None else operator.index(step)
    if not step:
        raise ValueError("slice step cannot be zero")
    low, high = (start, stop) if step > 0 else (stop, start)
    shift = int(step < 0)  # going down, the positions are those in (low, high]
    low = 0 if low is None else low + shift if low >= 0 else greatest(length + low + shift, 0)
    high = length if high is None else least(high + shift, length) if high >= 0 else length + high + shift
    span = high if is_surely(low, 0) and is_surely(high, length) else greatest(high - low, 0)
    return low if step > 0 else high - 1, step, (span + abs(step) - 1) // abs(step)


def rearranged(layout: Window, window: Window, view_function: Callable[[Array], Array]) -> Window:
    """For a function that only moves, adds or flips whole axes, joins equal ones, or drops those of length 1."""
    lengths = tuple(1 if is_surely(n, 1) else 2 for n in window.shape)
    places = tuple(_BASE**axis * (n > 1) for axis, n in enumerate(lengths))
    seen = through(probe := Window(0, lengths, places, window.writeable), view_function)
    if seen is probe:
        return window

    def digits(number: int) -> list[int]:
        return [place and abs(number) // place % _BASE * (1 if number > 0 else -1) for place in places]

    columns = [digits(stride if n > 1 else 0) for n, stride in zip(seen.shape, seen.strides, strict=True)]
    shape = tuple(next(compress(window.shape, column), 1) for column in columns)
    starts = tuple((n - 1) * is_flipped for n, is_flipped in zip(window.shape, digits(seen.offset), strict=True))
    steps = tuple(tuple(column[axis] for column in columns) for axis in range(len(places)))
    return within(layout, window, Section(shape, starts, steps))._replace(writeable=seen.writeable)


def new_shape(size: int, wanted: Sequence[int]) -> Shape:
    """The shape that `reshape` is asked for, with its one negative length worked out."""
    is_open = [length < 0 for length in wanted]
    if sum(is_open) > 1:
        raise ValueError("can only specify one unknown dimension")
    known = prod(length for length, opened in zip(wanted, is_open, strict=True) if not opened)
    if (not known or size % known) if any(is_open) else size != known:
        raise ValueError(f"cannot reshape array of size {example(size)} into shape {tuple(map(example, wanted))}")
    return tuple(size // known if opened else length for length, opened in zip(wanted, is_open, strict=True))


@memoized(1024)
def reshaped_window(layout: Window, window: Window, shape: Shape) -> Window | None:
    """`window` in another shape of the same size, in C order. None where NumPy would copy."""
    if region := _subdivided(window.shape, shape, is_surely):
        return within(layout, window, region)
    for equal in (is_surely, operator.eq):  # the second try assumes whatever it must, to agree with NumPy
        lengths, strides = _runs(window, equal)
        if region := _subdivided(lengths, shape, equal):
            return window._replace(shape=shape, strides=strides_through(region, strides), region=None)
    if 0 in window.shape:
        return window._replace(shape=shape, strides=dense_strides(shape, range(len(shape))), region=None)
    return None


def _runs(window: Window, equal: Callable[[int, int], bool]) -> tuple[Shape, Shape]:
    """The lengths and strides that are left when each axis is joined to the next, wherever one stride can serve."""
    runs: list[tuple[int, int]] = []
    for length, stride in zip(window.shape, window.strides, strict=True):
        if not equal(length, 1):
            joins = runs and equal(runs[-1][1], length * stride)
            runs.append((length * runs.pop()[0] if joins else length, stride))
    return tuple(length for length, _ in runs), tuple(stride for _, stride in runs)


def _subdivided(lengths: Shape, shape: Shape, equal: Callable[[int, int], bool]) -> Section | None:
    """The region that cuts each of `lengths` into neighbouring axes of `shape`, if there is one."""
    if has_surely(lengths, 0):
        return Section(shape, (0,) * len(lengths), ((0,) * len(shape),) * len(lengths))
    waiting = [axis for axis, length in enumerate(lengths) if not is_surely(length, 1)]
    steps = [[0] * len(shape) for _ in lengths]
    taken = 1
    for k in reversed(range(len(shape))) if waiting else ():
        steps[waiting[-1]][k] = taken
        taken *= shape[k]
        if len(waiting) > 1 and equal(taken, lengths[waiting[-1]]):
            waiting, taken = waiting[:-1], 1
    return None if len(waiting) > 1 else Section(shape, (0,) * len(lengths), tuple(map(tuple, steps)))
