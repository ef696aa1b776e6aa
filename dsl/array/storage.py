"""Storage: one block of memory as the trace sees it, read and written through windows."""

from __future__ import annotations

from functools import partial
from math import prod
from operator import methodcaller

import numpy as np

from ...backends.cuda.device import is_device_array
from ...backends.cuda.memory import downloaded, may_overlap
from ...kernels.ir import regions
from ...kernels.ir.graph import DType, Input, Map, Node, Reshape, Section, Update, View, walk
from ...kernels.ir.lengths import is_surely, is_symbolic, memoized
from ..tape.recorder import Ref
from .symbols import Exit, Overlap
from .trace import Trace, current_trace
from .windows import (
    Array,
    Window,
    axis_order,
    dense,
    flat_region,
    has_repeats,
    is_dense,
    is_same,
    pinned,
    real_view,
    region_of,
)


class Storage:
    """A block that the region makes, or one of the caller's, which has a `ref`.

    `node` is its present value; it is None while the caller's block is unchanged. `dtype` is that of the nodes, so it
    is native. A `swapped` storage shows the other byte order to everyone else.
    """

    __slots__ = (
        "base", "dtype", "is_awkward", "is_hosts", "kind", "latest", "layout", "node", "ref", "result", "swapped",
        "trace", "version",
    )  # fmt: skip

    def __init__(self, trace: Trace, layout: Window, dtype: DType, node: Node | None) -> None:
        self.trace, self.layout, self.dtype, self.node = trace, layout, dtype, node
        self.ref: Ref | None = None
        self.result: Ref | None = None  # where the tape is to put a block that the region makes, if it is wanted
        self.base: Ref | None = None  # the array as others see it
        self.kind: type = np.ndarray
        self.is_awkward = False  # kernels cannot write it, so NumPy does
        self.is_hosts: bool | None = None  # it is NumPy's or CuPy's, as the caller's array or its operands are
        self.swapped = False
        self.version = 0
        self.latest: tuple[Window, Node] | None = None  # the last write
        trace.storages.append(self)
        trace.trail.note(node)

    def adopt(self, ref: Ref, source: Ref) -> None:
        """Makes this the caller's array `source`, which `ref` holds as a plain ndarray."""
        if any(other.version and may_overlap(other.ref.value, ref.value) for other in self.trace.outside):
            raise Overlap("an array that overlaps one which has been written")
        self.ref, self.base, self.is_awkward, self.swapped = (
            ref,
            source,
            is_awkward(ref.value),
            not ref.value.dtype.isnative,
        )
        self.kind = np.ndarray if source is ref else type(source.value)
        self.is_hosts = not is_device_array(ref.value)
        self.trace.outside.append(self)

    def is_on_host(self) -> bool:
        """In a region on a device: whether it is one of the caller's NumPy arrays, or is made from those alone."""
        trace = self.trace
        if self.ref is not None or self.node is None or trace.options.backend == "cuda":
            return self.ref is not None and bool(self.is_hosts)
        sides = {storage.ref: storage.is_hosts for storage in trace.outside}
        if not any(sides.values()):
            return False
        nodes = walk([self.node])
        found = {sides.get(trace.slots[node.slot]) for node in nodes if isinstance(node, Input)} | {self.is_hosts}
        return True in found and False not in found and (self.is_hosts or trace.uploads.isdisjoint(nodes))

    def whole(self) -> Node:
        if self.node is not None:
            return self.node
        assert self.ref is not None
        if is_awkward(self.ref.value):
            return self._converted(self.layout)
        return self.trace.input(self.ref, self.dtype, self.layout)

    def read(self, window: Window) -> Node:
        self.trace.note_work(prod(window.shape))
        if window is self.layout:
            return self.node or self.whole()
        if window.part:
            return Map(window.part, np.finfo(self.dtype).dtype, self.read(window._replace(part=None)))
        if self.latest is not None and is_same(self.latest[0], window):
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

    def check_writable(self, window: Window) -> None:
        """Exits unless a kernel may do this write."""
        if self.is_awkward or has_repeats(window) or (self.ref is not None and has_repeats(self.layout)):
            raise Exit("a write to an unaligned, byte-swapped or overlapping view")
        if self.ref is not None and not self.version:
            others = (other.ref.value for other in self.trace.outside if other is not self)
            if any(may_overlap(other, self.ref.value) for other in others):
                raise Overlap("a write to an array that overlaps another")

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
        self.trace.trail.note(self.node)
        self.latest = window, value
        self.version += 1

    def admit(self, window: Window) -> None:
        """A window whose steps cross the axes of an array with gaps can be read from real memory only."""
        if region_of(self.layout, window) is None and not is_dense(self.layout):
            if self.node is not None:
                raise Exit("a view across the gaps of an array that has been written")
            self.is_awkward = True

    def handed_over(self, window: Window) -> tuple[Storage, Window]:
        """Where `window` is to be, now that the region ends and Python wants it."""
        return self, window

    def real(self, window: Window) -> Ref | None:
        """Has the tape build the real array of `window`. Only `layout` itself gives the base array."""
        tape = self.trace.tape
        if self.base is None:
            self.base = self.result = tape.register()
            if self.trace.on_device and self.is_on_host():
                self.base = tape.effect(downloaded, self.base)
            if self.swapped:
                self.base = tape.effect(methodcaller("astype", self.dtype.newbyteorder()), self.base)
            if self.kind is not np.ndarray:
                self.base = tape.effect(methodcaller("view", self.kind), self.base)
        if window is self.layout:
            return self.base
        if self.kind is not np.ndarray:  # only the subclass knows how to make its views
            return None
        if is_same(window, self.layout):
            return tape.effect(methodcaller("view"), self.base)
        if not is_symbolic(window[:3]):
            return tape.effect(partial(real_view, window._replace(region=None)), self.base)
        numbers = tape.values_of((window.offset, *window.shape, *window.strides))
        return tape.effect(partial(_view_with_numbers, window.writeable, window.part), numbers, self.base)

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
            assert self.ref is not None
            tape = self.trace.tape
            copy = tape.add(tape.trials, partial(_native_copy, pinned(window)), self.ref)
            self.trace.inputs[key] = self.trace.input(copy, self.dtype, dense(window.shape))
        return self.trace.inputs[key]


def new_storage(layout: Window, node: Node) -> Storage:
    trace = current_trace()
    made: Storage = (
        trace.loop.storage(layout, node.dtype, node) if trace.loop else Storage(trace, layout, node.dtype, node)
    )
    return made


def is_awkward(array: Array) -> bool:
    """Whether kernels need a converted copy of the array."""
    size = array.itemsize
    is_aligned = array.data.ptr % size == 0 if is_device_array(array) else array.flags.aligned  # type: ignore[attr-defined]
    return not (is_aligned and array.dtype.isnative) or any(stride % size for stride in array.strides)


def _view_with_numbers(writeable: bool, part: str | None, numbers: tuple[int, ...], base: Array) -> Array:
    """`numbers` are the offset, the shape and the strides."""
    middle = len(numbers) // 2 + 1
    return real_view(Window(numbers[0], numbers[1:middle], numbers[middle:], writeable, part), base)


def _native_copy(window: Window, array: Array) -> Array:
    return real_view(window, array).astype(array.dtype.newbyteorder("="), order="C")


def _spread(node: Node, shape: tuple[int, ...]) -> Node:
    return node if is_surely(node.shape, shape) else regions.broadcast(node, shape)


def reshaped(node: Node, shape: tuple[int, ...]) -> Node:
    if isinstance(node, Reshape):
        node = node.operands[0]
    return node if is_surely(node.shape, shape) else Reshape(node, shape)


def _updated(base: Node, region: Section, value: Node) -> Node:
    order = tuple(range(len(region.shape)))
    if is_surely((prod(region.shape), region.steps[0]), (base.size, regions.dense_strides(region.shape, order))):
        return reshaped(regions.broadcast(value, region.shape), base.shape)
    return Update(base, region, value)


_is_whole = memoized(4096)(regions.is_whole)


def _view(base: Node, region: Section) -> Node:
    """`regions.view`, quicker for the regions of windows: they have no idle steps."""
    if isinstance(base, View):
        return regions.view(base, region)
    return base if _is_whole(region, base.shape) else View(base, region)
