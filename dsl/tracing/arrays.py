"""Traced arrays: ndarray's face on a window of a storage. The work is in the modules that its methods call."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from ...backends.cuda.device import is_device_array
from ...backends.cuda.memory import to_host
from ...kernels.ir.graph import DType, Shape
from . import fallbacks, indexing, routing
from .operands import ArrayFace
from .storage import Storage
from .tape import Ref
from .trace import Trace, active
from .windows import Window, is_contiguous


class Traced(ArrayFace):
    """An array, or with `scalar` a NumPy scalar, whose value may not have been computed yet."""

    __slots__ = ("__weakref__", "_scalar", "_storage", "_window")

    def __init__(self, storage: Storage, window: Window, scalar: bool = False) -> None:
        self._storage, self._window, self._scalar = storage, window, scalar

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type if self._scalar else np.ndarray

    @property
    def _trace(self) -> Trace:  # type: ignore[override]
        return self._storage.trace

    @property
    def dtype(self) -> DType:
        dtype = np.finfo(self._storage.dtype).dtype if self._window.part else self._storage.dtype
        return dtype.newbyteorder() if self._storage.swapped else dtype

    @property
    def shape(self) -> Shape:
        return self._window.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        if self._storage.shared and self._window is self._storage.layout:
            fallbacks.call_foreign(setattr, (self, "shape", shape), {}, "assigning ndarray.shape")
            return
        view = self.reshape(shape)
        if view._storage is not self._storage:
            raise AttributeError("Incompatible shape for in-place modification. Use `.reshape()` to make a copy.")
        self._window = view._window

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
        return tuple(stride * self._storage.dtype.itemsize for stride in self._window.strides)

    @property
    def real(self) -> Any:
        return routing.route(np.real, (self,), {})

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        return routing.route(np.imag, (self,), {})

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        self.imag[...] = value

    @property
    def flat(self) -> Any:
        return fallbacks.call_foreign(getattr, (self, "flat"), {}, "ndarray.flat")

    @flat.setter
    def flat(self, value: Any) -> None:
        fallbacks.call_foreign(setattr, (self, "flat", value), {}, "ndarray.flat")

    @property
    def flags(self) -> Flags:
        return Flags(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        known = self._known() if self.ndim == 1 else None
        version = self._storage.version
        # `for k in np.arange(n)` gives plain numbers, for as long as nobody writes to the array.
        return (self[k] if known is None or self._storage.version != version else known[k] for k in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return indexing.read(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.write(self, key, value)

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return super().__index__()

    def _lower(self) -> Ref:
        ref = self._storage.real(self._window)
        if ref is self._storage.ref and not self._scalar and not self._trace.tape.recording:
            self._trace.objects[id(ref.value)] = self  # foreign code may hand it back
        return self._trace.tape.do(_only_element, ref) if self._scalar else ref

    def _known(self, guarded: bool = False) -> Any:
        """The value, if it depends on no input."""
        if (self._storage.ref is not None and not guarded) or self._trace.eager or active.get() is not self._trace:
            return None
        value = self._trace.evaluate(self._storage.read(self._window), guarded)
        if value is None:
            return None
        return value[()] if self._scalar else value.astype(self.dtype, copy=False)

    def _value(self, need: str) -> Any:
        known = self._known(guarded=self.dtype.kind in "iu")
        if known is not None:
            return known
        if (
            active.get() is self._trace
            and self._scalar
            and self.dtype.kind in "biu"
            and self._trace.guesses.are_allowed(self._trace)
        ):
            self._trace.flush([self._storage])
            self._trace.guesses.make(self._trace, self._lower(), need)
        elif active.get() is self._trace or self._storage.node is not None:
            self._trace.force(need, [self._storage])
        value = self._lower().value
        return to_host(value)[()] if self._scalar and is_device_array(value) else value


class Flags:
    """`x.flags`. The window knows the flags that code commonly asks for, and must learn of those that it sets."""

    __slots__ = ("_array",)
    _array: Traced

    def __init__(self, array: Traced) -> None:
        object.__setattr__(self, "_array", array)

    def __getitem__(self, key: str) -> Any:
        x = self._array
        if key in ("C", "F", "C_CONTIGUOUS", "F_CONTIGUOUS") and not x._window.part and not x._storage.direct:
            return is_contiguous(x._window, key)
        return fallbacks.call_foreign(lambda array: array.flags[key], (x,), {}, "ndarray.flags")

    def __setitem__(self, key: str, value: bool) -> None:
        x = self._array
        fallbacks.call_foreign(lambda array: array.flags.__setitem__(key, value), (x,), {}, "ndarray.flags")
        if key in ("W", "WRITEABLE") and x._window.writeable != value:  # it is a view
            x._window = x._window._replace(writeable=bool(value))

    def __getattr__(self, name: str) -> Any:
        getattr(np.empty(0).flags, name)
        return self[name.upper()]

    def __setattr__(self, name: str, value: bool) -> None:
        self[name.upper()] = value

    def __repr__(self) -> str:
        return repr(self._array._value("repr").flags)


_only_element = operator.itemgetter(())
