"""Storage: one block of memory as the trace sees it, read and written through windows."""

from __future__ import annotations

from functools import lru_cache, partial
from math import prod
from operator import methodcaller
from typing import TYPE_CHECKING
from weakref import ref as weak

import numpy as np

from ...backends.cuda.device import is_device_array
from ...kernels.ir import regions
from ...kernels.ir.graph import DType, Input, Map, Node, Region, Reshape, Update, View
from .tape import Ref
from .windows import Array, Window, axis_order, dense, flat_region, is_dense, real_view, region_of

if TYPE_CHECKING:
    from .trace import Trace


class Storage:
    """`node` is the value that a flush has yet to compute; it is None while the real array in `ref` is up to date.

    `dtype` is that of the nodes, so it is native. A `swapped` storage shows the other byte order to everyone else.
    """

    __slots__ = (
        "__weakref__", "direct", "dtype", "latest", "layout", "node", "ref", "shared", "swapped", "trace", "version",
    )  # fmt: skip

    def __init__(self, trace: Trace, layout: Window, dtype: DType, node: Node | None, ref: Ref | None = None) -> None:
        self.trace, self.layout, self.dtype, self.node, self.ref = trace, layout, dtype, node, ref
        self.shared = ref is not None  # someone outside the trace may look at the real array
        self.direct = ref is not None and is_awkward(ref.value)  # kernels cannot write it, so NumPy does
        self.swapped = ref is not None and not ref.value.dtype.isnative
        self.version = 0
        self.latest: tuple[Window, Node] | None = None  # the last write, while it is pending
        trace.storages.append(weak(self))

    def whole(self) -> Node:
        if self.node is not None:
            return self.node
        assert self.ref is not None
        if is_awkward(self.ref.value):
            return self._converted(self.layout)
        return self.trace.input(self.ref, self.dtype, self.layout)

    def read(self, window: Window) -> Node:
        if window is self.layout:
            return self.node or self.whole()
        if window.part:
            return Map(window.part, np.finfo(self.dtype).dtype, self.read(window._replace(part=None)))
        if self.latest is not None and self.latest[0] == window:
            return _spread(self.latest[1], window.shape)
        region = region_of(self.layout, window)
        if region is not None:
            return _view(self.whole(), region)
        if self.node is not None:
            return regions.view(self._flat(), flat_region(window))
        assert self.ref is not None
        if is_awkward(self.ref.value):
            return self._converted(window)
        slot = self.trace.input(self.ref, self.dtype, self.layout).slot
        return Input(slot, self.dtype, window.shape, window.strides, window.offset)

    def write(self, window: Window, value: Node) -> None:
        """`value` has this dtype and broadcasts to `window`, which names no element twice."""
        if window.part:
            both = window._replace(part=None)
            other = self.read(window._replace(part="imag" if window.part == "real" else "real"))
            parts = (value, other) if window.part == "real" else (other, value)
            return self.write(both, Map("complex", self.dtype, *parts))
        shape = self.layout.shape
        region = region_of(self.layout, window)
        if region is None:
            self.node = self._unflattened(_updated(self._flat(), flat_region(window), value))
        elif _is_whole(region, shape):
            self.node = _spread(value, shape)
        else:
            self.node = Update(self.whole(), region, value)
        self.latest = window, value
        self.version += 1

    def can_follow(self, window: Window) -> bool:
        """Whether `window` can be read from a pending value, and not only from real memory."""
        return region_of(self.layout, window) is not None or is_dense(self.layout)

    def real(self, window: Window) -> Ref:
        """The real array of `window`. The storage must be up to date. Only `layout` itself gives the base array."""
        assert self.ref is not None and self.node is None
        if self.swapped and self.ref.value.dtype.isnative:  # a kernel made it
            self.ref, self.direct = (
                self.trace.tape.do(methodcaller("astype", self.dtype.newbyteorder()), self.ref),
                True,
            )
        ref, self.shared = self.trace.expose(self.ref), True
        if window is self.layout:
            return ref
        return self.trace.tape.make(methodcaller("view") if window == self.layout else partial(real_view, window), ref)

    def _flat(self) -> Node:
        node = regions.transpose(self.whole(), axis_order(self.layout))
        return reshaped(node, (prod(node.shape),))

    def _unflattened(self, flat: Node) -> Node:
        order = axis_order(self.layout)
        node = reshaped(flat, tuple(self.layout.shape[axis] for axis in order))
        return regions.transpose(node, tuple(order.index(axis) for axis in range(len(order))))

    def _converted(self, window: Window) -> Input:
        key = self.ref, window
        if key not in self.trace.inputs:
            copy = self.trace.tape.do(_native_copy, self.real(window))
            self.trace.inputs[key] = self.trace.input(copy, self.dtype, dense(window.shape))
        return self.trace.inputs[key]


def is_awkward(array: Array) -> bool:
    """Whether kernels need a converted copy of the array."""
    size = array.itemsize
    is_aligned = array.data.ptr % size == 0 if is_device_array(array) else array.flags.aligned  # type: ignore[attr-defined]
    return not (is_aligned and array.dtype.isnative) or any(stride % size for stride in array.strides)


def _native_copy(array: Array) -> Array:
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _spread(node: Node, shape: tuple[int, ...]) -> Node:
    return node if node.shape == shape else regions.broadcast(node, shape)


def reshaped(node: Node, shape: tuple[int, ...]) -> Node:
    if isinstance(node, Reshape):
        node = node.operands[0]
    return node if node.shape == shape else Reshape(node, shape)


def _updated(base: Node, region: Region, value: Node) -> Node:
    order = tuple(range(len(region.shape)))
    if prod(region.shape) == base.size and region.steps[0] == regions.dense_strides(region.shape, order):
        return reshaped(regions.broadcast(value, region.shape), base.shape)
    return Update(base, region, value)


_is_whole = lru_cache(maxsize=4096)(regions.is_whole)


def _view(base: Node, region: Region) -> Node:
    """`regions.view`, quicker for the regions of windows: they have no idle steps."""
    if isinstance(base, View):
        return regions.view(base, region)
    return base if _is_whole(region, base.shape) else View(base, region)
