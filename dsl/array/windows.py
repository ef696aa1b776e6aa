"""Windows: where a view's elements lie in its storage's memory, and the region of the graph that this names.

NumPy itself works out every view, on a phantom: an array with the window's strides and no memory behind it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import gcd, prod
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...backends.cuda.device import array_at, is_device_array
from ...kernels.ir.graph import Axes, DType, Region, Shape
from ...kernels.ir.regions import dense_strides

Array: TypeAlias = np.ndarray[Any, Any]

_ORIGIN = 1 << 46  # a phantom's address: any will do, since it is never read
_BYTE = np.dtype(np.uint8)


class Window(NamedTuple):
    """Offset and strides count elements. `part` is "real" or "imag" for that view of complex memory."""

    offset: int
    shape: Shape
    strides: tuple[int, ...]
    writeable: bool = True
    part: str | None = None


@lru_cache(maxsize=1024)
def dense(shape: Shape, order: Axes | None = None) -> Window:
    return Window(0, shape, dense_strides(shape, range(len(shape)) if order is None else order))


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
    try:
        view = view_function(phantom := _array_at(_ORIGIN, _BYTE, window, 1))
    except Exception as error:
        # A debugger that printed the phantom from one of these frames would crash the process.
        error.__context__ = phantom = None
        raise error.with_traceback(None) from None
    if view is phantom:
        return window
    address, read_only = view.__array_interface__["data"]
    return Window(address - _ORIGIN, view.shape, view.strides, not read_only, window.part)


@lru_cache(maxsize=1024)
def is_contiguous(window: Window, order: str) -> bool:
    return bool(_array_at(_ORIGIN, _BYTE, window, 1).flags[order])  # type: ignore[index]


@lru_cache(maxsize=1024)
def axis_order(window: Window) -> Axes:
    """The axes from the outermost in memory to the innermost."""
    axes = range(len(window.shape))
    if is_contiguous(window, "C"):
        return tuple(axes)
    if is_contiguous(window, "F"):
        return tuple(reversed(axes))
    return tuple(sorted(axes, key=lambda axis: -abs(window.strides[axis])))


@lru_cache(maxsize=4096)
def result_layout(shape: Shape, operands: tuple[Window, ...]) -> Window:
    """The layout that a ufunc gives its result: NumPy's iterator decides it, on phantoms cut down to two a side."""
    if len(shape) < 2 or all(is_contiguous(window, "C") for window in operands):
        return dense(shape)
    small = [window._replace(shape=tuple(min(n, 2) for n in window.shape)) for window in dict.fromkeys(operands)]
    phantoms = [_array_at(_ORIGIN, _BYTE, window, 1) for window in small[:30]]
    phantoms.append(np.broadcast_to(_BYTE.type(0), [min(n, 2) for n in shape]))
    result = np.nditer([*phantoms, None], ["zerosize_ok"]).operands[-1]
    return dense(shape, axis_order(layout_of(result)))


@lru_cache(maxsize=1024)
def has_repeats(window: Window) -> bool:
    """Whether two positions may name the same element."""
    reach = 0
    for stride, length in sorted(zip(map(abs, window.strides), window.shape, strict=True)):
        if length > 1 and stride <= reach:
            return 0 not in window.shape
        reach += stride * (length - 1)
    return False


def is_dense(layout: Window) -> bool:
    expected = dense_strides(layout.shape, axis_order(layout))
    return all(n < 2 or a == b for n, a, b in zip(layout.shape, layout.strides, expected, strict=True))


def flat_region(window: Window) -> Region:
    """`window` as a region of its dense storage, flattened in memory order."""
    return Region(window.shape, (window.offset,), (window.strides,))


@lru_cache(maxsize=8192)
def region_of(layout: Window, window: Window) -> Region | None:
    """`window` as a region of the array that has `layout`, or None if its steps cross that array's axes."""
    if prod(window.shape) == 0:
        return Region(window.shape, (0,) * len(layout.shape), ((0,) * len(window.shape),) * len(layout.shape))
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
    return Region(window.shape, starts, steps)


def _position(layout: Window, offset: int) -> tuple[int, ...] | None:
    """The index of the element at `offset`, found from the longest stride down."""
    axes = [axis for axis, length in enumerate(layout.shape) if length > 1 and layout.strides[axis]]
    offset -= sum(min(layout.strides[axis], 0) * (layout.shape[axis] - 1) for axis in axes)
    position = [0] * len(layout.shape)
    for axis in sorted(axes, key=lambda axis: -abs(layout.strides[axis])):
        index, offset = divmod(offset, abs(layout.strides[axis]))
        position[axis] = index if layout.strides[axis] > 0 else layout.shape[axis] - 1 - index
    return None if offset else tuple(position)
