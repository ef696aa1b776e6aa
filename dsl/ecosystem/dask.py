"""Dask arrays. A twin is the array that plain Dask makes: it knows shape, chunks and dtype, and is never computed."""

from __future__ import annotations

from collections.abc import Hashable
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np

from ..tracing import NotCompiled, Traced, lowering, primitives, proxies, routing
from ..tracing.tape import Ref
from ..tracing.trace import Trace
from . import blocks, partials
from .blocks import Lazy
from .wrappers import Method, Wrapper, is_elementwise, wrapper_of

_REDUCTIONS = {spelling: name for name in partials.REDUCTIONS for spelling in (getattr(np, name), Method(name))}
_REDUCTIONS |= {np.amax: "max", np.amin: "min"}
_MAPS = {np.where: 3, np.clip: 3, Method("astype"): 2, Method("clip"): 3}  # elementwise, with so many operands
_VIEWS = (getitem, np.transpose, Method("transpose"))


class Dask(Wrapper):
    def __init__(self, trace: Trace, ref: Ref | None, lazy: Lazy | None = None) -> None:
        super().__init__(trace, ref, lazy and lazy.twin)
        self._lazy = lazy
        if ref is not None:  # if this call proves too small to trace, a larger one is still to be tried
            trace.tape.check_value(self.read(_extent))

    def lazy(self) -> Lazy:
        self.refresh()
        if self._lazy is None:
            self._lazy = _leaf(self.value)
        return self._lazy

    def forget(self) -> None:
        super().forget()
        if self.ref is not None:
            self._lazy = None

    def lower(self, lower: lowering.Lowering) -> Ref:
        if self.ref is None:
            self.ref = Ref(0, blocks.computed(self.lazy()).copy(), late=True)
            self.trace.objects[id(self.ref.value)] = self.proxy
        return self.trace.expose(self.ref)

    def _leave_the_tape(self) -> None:
        """Building Dask's graph is most of the call, and every call must do it."""
        self.trace.fall_back("a Dask array", forces=True, strictly=False)

    def attribute(self, name: str) -> Any:
        if name == "T":
            return super().attribute("transpose")()
        if name not in ("chunks", "dtype", "ndim", "numblocks", "shape", "size"):
            return super().attribute(name)
        self._leave_the_tape()
        return getattr(self.value, name)

    def fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function = _in_numpy(function)
        if is_elementwise(function, len(args)) or _MAPS.get(function) == len(args):
            if kwargs:
                raise NotCompiled
            self._leave_the_tape()
            lazy = blocks.mapped(function, list(map(self._operand, args)))
        elif args and args[0] is self.proxy and (function in _REDUCTIONS or function in _VIEWS):
            self._leave_the_tape()
            lazy = _of_one_array(function, self.lazy(), _settings(args[1:]), dict(_settings(list(kwargs.items()))))
        else:
            raise NotCompiled
        self.trace.engine.work += max(lazy.twin.size, self.value.size)
        return Dask(self.trace, None, lazy).new_proxy()

    def _operand(self, operand: Any) -> Any:
        mirror = wrapper_of(operand)
        if type(mirror) is Dask:
            return mirror.lazy()
        if proxies.is_proxy(operand) or routing.is_opaque(operand) or type(operand) in (list, tuple, range):
            raise NotCompiled
        if type(operand) is Traced and operand._storage.node is not None:
            self.trace.flush()
        value = lowering.real(operand)
        return _leaf(da.asanyarray(value.copy())) if type(value) is np.ndarray else value


def _extent(array: Any) -> str:
    return str(array.shape)  # an unknown length is NaN


def _leaf(array: Any) -> Lazy:
    """Blocks must be NumPy's own arrays, of known sizes. Assignment changes a Dask array, so this keeps a copy."""
    is_known = all(length > 0 for lengths in array.chunks for length in lengths)
    if not is_known or not isinstance(array._meta, np.ndarray | np.generic) or np.ma.isMaskedArray(array._meta):
        raise NotCompiled
    if not primitives.is_compiled(array.dtype):
        raise NotCompiled
    return Lazy(array.copy())


def _in_numpy(function: Hashable) -> Any:
    """`da.exp` means what `np.exp` means."""
    name = getattr(function, "__name__", "")
    return getattr(np, name, function) if vars(da).get(name) is function else function


def _settings(values: Any) -> Any:
    if any(proxies.is_proxy(leaf) or type(leaf) in (Traced, np.ndarray) for leaf in routing.leaves(values)):
        raise NotCompiled
    return lowering.real(values)


def _of_one_array(function: Any, array: Lazy, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Lazy:
    if function in _VIEWS:
        entries = routing.leaves(args) if function is getitem else ()
        if not all(entry in (None, ..., slice(None)) for entry in entries) or list in map(type, args):
            raise NotCompiled
        return blocks.rearranged(lambda x: function(x, *args, **kwargs), array)
    options = {name: value for name, value in kwargs.items() if value is not None}
    if len(args) > 1 or not options.keys() <= {"axis", "keepdims", "ddof"}:
        raise NotCompiled
    return partials.reduced(_REDUCTIONS[function], array, *args, **options)


MIRRORS = {da.Array: Dask}
