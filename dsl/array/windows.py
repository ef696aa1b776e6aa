"""Windows: where a view's elements lie in its storage's memory, and the region of the graph that this names.

NumPy itself works out the views of a window of integers, on a phantom: an array with the window's strides and no
memory behind it. A window with `Length`s gets its views from `selecting`, as regions.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import gcd
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...backends.cuda.device import array_at, is_device_array
from ...kernels.ir.graph import Axes, DType, Section, Shape
from ...kernels.ir.lengths import Length, example, has_surely, is_surely, is_symbolic, memoized, terms_of
from ...kernels.ir.regions import compose, dense_strides, dot, strides_through, whole, without_idle_steps

Array: TypeAlias = np.ndarray[Any, Any]

_ORIGIN = 1 << 46  # a phantom's address: any will do, since it is never read
_BYTE = np.dtype(np.uint8)


class Window(NamedTuple):
    """Offset and strides count elements. `part` is "real" or "imag" for that view of complex memory.

    `region` names the same elements by the storage's axes. It is kept where there are `Length`s, from which
    `region_of` could not work it out.
    """

    offset: int
    shape: Shape
    strides: tuple[int, ...]
    writeable: bool = True
    part: str | None = None
    region: Section | None = None


@memoized(1024)
def dense(shape: Shape, order: Axes | None = None) -> Window:
    return Window(0, shape, dense_strides(shape, range(len(shape)) if order is None else order))


def within(layout: Window, window: Window, region: Section) -> Window:
    """The part `region` of `window`, in a storage that has `layout`."""
    region, outer = without_idle_steps(region), region_of(layout, window)
    offset, strides = window.offset + dot(region.starts, window.strides), strides_through(region, window.strides)
    return Window(offset, region.shape, strides, window.writeable, window.part, outer and compose(outer, region))


def has_lengths(window: Window) -> bool:
    return window.region is not None or Length in map(type, (window.offset, *window.shape, *window.strides))


def is_same(one: Window, other: Window) -> bool:
    """Whether the two are equal in form, and so name the same elements."""
    return is_surely(one[:-1], other[:-1])


def pinned(window: Window) -> Window:
    """The window of the examples, which are thereby assumed."""
    if not has_lengths(window):
        return window
    shape, strides = (tuple(map(operator.index, each)) for each in (window.shape, window.strides))
    return Window(operator.index(window.offset), shape, strides, window.writeable, window.part)


def stride_unit(array: Array) -> int:
    """The bytes that one step of a window stands for: the item size, except in packed records."""
    return gcd(array.itemsize, *(stride for stride, n in zip(array.strides, array.shape, strict=True) if n != 1))


def layout_of(array: Array) -> Window:
    unit = stride_unit(array)
    writeable = is_device_array(array) or array.flags.writeable
    return Window(0, array.shape, tuple(stride // unit for stride in array.strides), writeable)


def _array_at(address: int, dtype: DType, window: Window, unit: int, owner: Array | None = None) -> Array:
    interface = {
        "version": 3,
        "typestr": dtype.str,
        "shape": window.shape,
        "strides": tuple(stride * unit for stride in window.strides),
        "data": (address + window.offset * unit, not window.writeable),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def real_view(window: Window, base: Array) -> Array:
    """The real view that `window` stands for."""
    unit = stride_unit(base)
    strides = tuple(stride * unit for stride in window.strides)
    view: Array
    if is_device_array(base):
        offset = window.offset * unit if base.size else 0  # an empty array has no memory to point into
        view = array_at(base.data + offset, base.dtype, window.shape, strides)  # type: ignore[operator]
    elif base.flags.forc and 0 not in window.shape:
        view = np.ndarray(window.shape, base.dtype, base, window.offset * unit, strides)
        if not window.writeable:
            view.flags.writeable = False
    else:
        view = _array_at(base.__array_interface__["data"][0], base.dtype, window, unit, base)
    return getattr(view, window.part) if window.part else view


def through(window: Window, view_function: Callable[[Array], Array]) -> Window:
    """The window that NumPy's `view_function` makes of `window`. It must never read or copy an element.

    It is `window` itself only if NumPy hands back the very array that it was given.
    """
    numbers = pinned(window)
    try:
        view = view_function(phantom := _array_at(_ORIGIN, _BYTE, numbers, 1))
    except Exception as error:
        # A debugger that printed the phantom from one of these frames would crash the process.
        error.__context__ = phantom = None
        raise error.with_traceback(None) from None
    if view is phantom:
        return window
    address, read_only = view.__array_interface__["data"]
    return Window(address - _ORIGIN, view.shape, view.strides, not read_only, window.part)


@memoized(1024)
def is_contiguous(window: Window, order: str) -> bool:
    """NumPy's flag. It assumes nothing of a window that `is_surely_contiguous`."""
    if is_surely_contiguous(window, order):
        return True
    axes = [(n, stride) for n, stride in zip(window.shape, window.strides, strict=True) if n != 1]
    return 0 in window.shape or _is_packed(axes, order, operator.eq)


@memoized(1024)
def is_surely_contiguous(window: Window, order: str) -> bool:
    axes = [(n, stride) for n, stride in zip(window.shape, window.strides, strict=True) if not is_surely(n, 1)]
    return has_surely(window.shape, 0) or _is_packed(axes, order, is_surely)


def _is_packed(axes: list[tuple[int, int]], order: str, equal: Callable[[int, int], bool]) -> bool:
    expected = 1
    for length, stride in axes if order.startswith("F") else reversed(axes):
        if not equal(stride, expected):
            return False
        expected *= length
    return True


@memoized(1024)
def axis_order(window: Window) -> Axes:
    """The axes from the outermost in memory to the innermost."""
    axes = range(len(window.shape))
    if is_surely_contiguous(window, "C"):
        return tuple(axes)
    if is_surely_contiguous(window, "F"):
        return tuple(reversed(axes))
    return tuple(sorted(axes, key=lambda axis: _magnitude(window.strides[axis]), reverse=True))


def _magnitude(stride: int) -> tuple[int, ...]:
    """Orders strides whatever their examples: of two in one array, the outer has more lengths among its factors."""
    terms = terms_of(stride)
    return max(map(len, terms)), abs(example(stride)), sum(map(abs, terms.values()))


def cut_down(shape: Shape) -> Shape:
    """At most two a side. A `Length` counts as long."""
    return tuple([2 if type(n) is Length else min(n, 2) for n in shape])


def _miniature(window: Window) -> Window:
    """A small window whose strides are in the same order."""
    sizes = list(map(_magnitude, window.strides))
    strides = tuple(sorted({_magnitude(0), *sizes}).index(size) for size in sizes)
    return Window(0, cut_down(window.shape), strides)


@memoized(4096)
def result_layout(shape: Shape, operands: tuple[Window, ...]) -> Window:
    """The layout that a ufunc gives its result: NumPy's iterator decides it, on phantoms cut down to two a side."""
    if len(shape) < 2 or all(is_surely_contiguous(window, "C") for window in operands):
        return dense(shape)
    small = [_miniature(window) for window in dict.fromkeys(operands)]
    phantoms = [_array_at(_ORIGIN, _BYTE, window, 1) for window in small[:30]]
    phantoms.append(np.broadcast_to(_BYTE.type(0), cut_down(shape)))
    result = np.nditer([*phantoms, None], ["zerosize_ok"]).operands[-1]
    return dense(shape, axis_order(layout_of(result)))


@memoized(1024)
def has_repeats(window: Window) -> bool:
    """Whether two positions may name the same element. One with a `region` is taken to be in a layout with none."""
    if has_lengths(window) and (is_dense(window) or (window.region and _is_one_to_one(window.region))):
        return False
    long = [stride for n, stride in zip(window.shape, window.strides, strict=True) if not is_surely(n, 1)]
    if len(long) == 1 and long[0]:
        return False
    reach = 0
    for stride, length in sorted(zip(map(abs, window.strides), window.shape, strict=True)):
        if length > 1 and stride <= reach:
            return 0 not in window.shape
        reach += stride * (length - 1)
    return False


def _is_one_to_one(region: Section) -> bool:
    """Whether each axis has an axis of the base to itself."""
    moved = [[k for k, step in enumerate(row) if not is_surely(step, 0)] for row in region.steps]
    return all(is_surely(n, 1) or [k] in moved for k, n in enumerate(region.shape))


def is_dense(layout: Window) -> bool:
    expected = dense_strides(layout.shape, axis_order(layout))
    axes = zip(cut_down(layout.shape), layout.strides, expected, strict=True)
    return all(n < 2 or is_surely(a, b) for n, a, b in axes)


def flat_region(window: Window) -> Section:
    """`window` as a region of its dense storage, flattened in memory order."""
    return Section(window.shape, (window.offset,), (window.strides,))


@memoized(8192)
def region_of(layout: Window, window: Window) -> Section | None:
    """`window` as a region of the array that has `layout`, or None if its steps cross that array's axes."""
    if has_surely(window.shape, 0):
        return Section(window.shape, (0,) * len(layout.shape), ((0,) * len(window.shape),) * len(layout.shape))
    if is_symbolic((layout, window)) or window.region:
        return without_idle_steps(whole(layout.shape)) if is_surely(window[:3], layout[:3]) else window.region
    starts = _position(layout, window.offset)
    ends = [
        _position(layout, window.offset + stride) if length > 1 else starts
        for length, stride in zip(window.shape, window.strides, strict=True)
    ]
    if starts is None or None in ends:
        return None
    steps = tuple(tuple(end[axis] - start for end in ends if end is not None) for axis, start in enumerate(starts))
    for start, row, limit in zip(starts, steps, layout.shape, strict=True):
        moves = [step * (length - 1) for step, length in zip(row, window.shape, strict=True)]
        if start + sum(min(move, 0) for move in moves) < 0 or start + sum(max(move, 0) for move in moves) >= limit:
            return None
    return Section(window.shape, starts, steps)


def _position(layout: Window, offset: int) -> tuple[int, ...] | None:
    """The index of the element at `offset`, found from the longest stride down."""
    axes = [axis for axis, length in enumerate(layout.shape) if length > 1 and layout.strides[axis]]
    offset -= sum(min(layout.strides[axis], 0) * (layout.shape[axis] - 1) for axis in axes)
    position = [0] * len(layout.shape)
    for axis in sorted(axes, key=lambda axis: -abs(layout.strides[axis])):
        index, offset = divmod(offset, abs(layout.strides[axis]))
        position[axis] = index if layout.strides[axis] > 0 else layout.shape[axis] - 1 - index
    return None if offset else tuple(position)
