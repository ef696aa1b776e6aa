"""Traced arrays: ndarray's face on a window of a storage."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from operator import getitem
from typing import Any

import numpy as np

from ...backends.cuda.device import is_device_array
from ...kernels.ir.graph import DType, Shape
from ..tape.recorder import Ref
from .operands import ArrayFace
from .routing import compiled_dtype, is_compiled, native, route
from .storage import Storage, is_awkward
from .symbols import Exit, Lower, NeedsValue, Symbol
from .trace import current_trace
from .windows import Window, is_contiguous, stride_unit


class Traced(ArrayFace):
    """An array, or with `scalar` a NumPy scalar, whose value is a node of the graph."""

    __slots__ = ("__weakref__", "_scalar", "_storage", "_window")

    def __init__(self, storage: Storage, window: Window, scalar: bool = False) -> None:
        self._storage, self._window, self._scalar = storage, window, scalar

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type if self._scalar else self._storage.kind

    def _is_hosts(self) -> bool | None:
        return self._storage.is_hosts

    @property
    def dtype(self) -> DType:
        dtype = np.finfo(self._storage.dtype).dtype if self._window.part else self._storage.dtype
        return dtype.newbyteorder() if self._storage.swapped else dtype

    @property
    def shape(self) -> Shape:
        return self._window.shape

    @property
    def ndim(self) -> int:
        return len(self._window.shape)

    @property
    def size(self) -> int:
        return prod(self._window.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        ref = self._storage.ref
        unit = self._storage.dtype.itemsize if ref is None else stride_unit(ref.value)
        return tuple(stride * unit for stride in self._window.strides)

    @property
    def real(self) -> Any:
        return route(np.real, (self,), {})

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        return route(np.imag, (self,), {})

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        self.imag[...] = value

    @property
    def flags(self) -> Flags:
        if self._window.part or self._storage.is_awkward or self._scalar:
            raise Exit("ndarray.flags")
        return Flags(self._window)

    def __len__(self) -> int:  # type: ignore[override]
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        known, version = self._known() if self.ndim == 1 else None, self._storage.version
        # `for k in np.arange(n)` gives plain numbers, for as long as nobody writes to the array.
        return (self[k] if known is None or self._storage.version != version else known[k] for k in range(len(self)))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return super().__index__()

    def __bool__(self) -> bool:  # type: ignore[override]
        return loop.truth(self) if (loop := current_trace().loop) else super().__bool__()

    def _length(self) -> Any:
        return loop.length(self) if (loop := current_trace().loop) else super()._length()

    def _lower(self, lower: Lower) -> Ref | None:
        self._storage, self._window = self._storage.handed_over(self._window)
        ref = self._storage.real(self._window)
        return current_trace().tape.effect(getitem, ref, lower(())) if ref and self._scalar else ref

    def _known(self) -> Any:
        """The value, if it depends on no input."""
        value = current_trace().known(self._storage.read(self._window)) if self._storage.ref is None else None
        if value is None:
            return None
        return value[()] if self._scalar else value.astype(self.dtype, copy=False)

    def _value(self) -> Any:
        if (loop := current_trace().loop) and not self.shape:
            return loop.value(self)
        if (known := self._known()) is None:
            raise NeedsValue("a computed value that Python needs")
        return known


class Flags(Symbol):
    """`x.flags`, as far as a window knows them."""

    __slots__ = ("_window",)

    def __init__(self, window: Window) -> None:
        self._window = window

    def __getitem__(self, key: str) -> bool:
        if key in ("C", "F", "C_CONTIGUOUS", "F_CONTIGUOUS"):
            return is_contiguous(self._window, key)
        if key not in ("W", "WRITEABLE"):
            raise Exit("ndarray.flags")
        return self._window.writeable

    def __getattr__(self, name: str) -> bool:
        getattr(np.empty(0).flags, name)
        return self[name.upper()]


def is_array(value: Any) -> bool:
    """Whether kernels take this as an array. Every other kind of array goes through its own library."""
    return (type(value) in (np.ndarray, np.memmap) or is_device_array(value)) and is_compiled(value.dtype)


def outside_array(source: Ref) -> Traced:
    """What stands for an array of the caller's. Its layout is guarded."""
    trace = current_trace()
    tape, ref = trace.tape, source
    if trace.loop:
        return trace.loop.array(source)  # type: ignore[no-any-return]
    if type(ref.value) is not np.ndarray:
        tape.check_type(ref)
        if is_device_array(ref.value):
            trace.on_device = True
        else:
            ref = tape.read(np.asarray, ref)
    window = trace.measures.window_of(ref, may_vary=not is_awkward(ref.value))
    storage = Storage(trace, window, compiled_dtype(native(ref.value.dtype)), None)
    storage.adopt(ref, source)
    return Traced(storage, storage.layout)
