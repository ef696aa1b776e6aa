"""What composites are written on, beside NumPy's own functions and operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...kernels.ir.graph import Axes, DType, Node, cast
from ...kernels.ir.ops import DTYPES
from . import arrays, fallbacks, routing, scalars
from .storage import Storage
from .trace import NotCompiled, Symbol, current_trace
from .windows import Array, axis_order, dense, layout_of, result_layout, through

_COMPILED = {dtype: dtype for dtype in DTYPES}


def compiled_dtype(dtype: Any) -> DType:
    """The dtype that kernels use for `dtype`. Raises `NotCompiled` if there is none."""
    known = _COMPILED.get(np.dtype(dtype))
    if known is None:
        raise NotCompiled
    return known


def is_compiled(dtype: DType) -> bool:
    return dtype in _COMPILED or (not dtype.isnative and dtype.newbyteorder("=") in _COMPILED)


def as_traced(x: Any, dtype: Any = None) -> arrays.Traced:
    """Like `np.asarray`. Raises `NotCompiled` for what kernels cannot hold."""
    trace = current_trace()
    dtype = None if dtype is None else compiled_dtype(dtype)
    x = routing.plain(x)
    if type(x) is arrays.Traced:
        if dtype is not None and x.dtype != dtype:
            return wrap(cast(node_of(x), dtype), memory_order(x))
        return arrays.Traced(x._storage, x._window) if x._scalar else x
    if type(x) is scalars.Number:
        if dtype is None and x.__class__ is int and np.asarray(x._ref.value).dtype != int:
            return as_traced(x._pin())
        return wrap(x._node(dtype or compiled_dtype(x.__class__)))
    if type(x) in (list, tuple) and any(isinstance(leaf, Symbol) for leaf in routing.leaves(x)):
        stacked: arrays.Traced = routing.compile_call(trace, np.asarray, (x, dtype), {})
        return stacked
    if routing.is_opaque(x):
        raise NotCompiled
    array = np.array(x, dtype)  # a copy, since nothing tells the trace of later changes
    dtype = compiled_dtype(array.dtype.newbyteorder("="))
    if array.ndim == 0:
        return wrap(trace.literal(array[()], dtype))
    array = array.astype(dtype, copy=False)
    layout = layout_of(array)
    return wrap(trace.input(trace.tape.constant(array), dtype, layout), axis_order(layout))


def node_of(x: arrays.Traced) -> Node:
    """The array's present value. A node is not to be kept across a library call or a write, which may flush."""
    return x._storage.read(x._window)


def wrap(node: Node, order: Axes | None = None, like: Iterable[Any] = (), scalar: bool = False) -> arrays.Traced:
    """A new array, in the given memory `order` or in that of a ufunc's result on the arrays in `like`."""
    if order is None:
        layout = result_layout(node.shape, tuple(x._window for x in like if type(x) is arrays.Traced))
    else:
        layout = dense(node.shape, tuple(order))
    return arrays.Traced(Storage(current_trace(), layout, node.dtype, node), layout, scalar and not node.shape)


def snapshot(x: arrays.Traced, scalar: bool = False) -> arrays.Traced:
    """The present value of `x`, which later writes to `x` do not reach."""
    return wrap(node_of(x), memory_order(x), scalar=scalar)


def is_writeable(x: arrays.Traced) -> bool:
    return x._window.writeable and not x._scalar


def memory_order(x: arrays.Traced) -> Axes:
    return axis_order(x._window)


def restride(x: arrays.Traced, view_function: Callable[[Array], Array]) -> arrays.Traced:
    """The view of `x` that `view_function` makes. It must return a view, and never look at an element."""
    if x._scalar:
        x = snapshot(x)
    storage, window = x._storage, through(x._window, view_function)
    if not storage.can_follow(window):
        storage.direct = True
        if storage.node is not None:
            storage.trace.flush()
    return arrays.Traced(storage, window)


def concrete(x: Any) -> Any:
    """The value of a traced Python number, which becomes a guard. Anything else is returned as it is."""
    return x._pin() if type(x) is scalars.Number else x


def require(check: Callable[..., Any], *values: Any) -> None:
    """`check(*real values)` runs once they are computed, before any later write lands, and may raise."""
    trace = current_trace()
    trace.require(check, tuple(snapshot(value, value._scalar) for value in values))
    if trace.may_fail() or trace.is_wary:
        trace.flush()


def library_call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A pure call whose results' shapes and dtypes follow from those of its arguments: a step of the tape."""
    return fallbacks.call_library(current_trace(), function, args, kwargs, writes="out" in kwargs)


def library_write(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The same for a call that changes the arrays it is given, such as `np.put`."""
    return fallbacks.call_library(current_trace(), function, args, kwargs, writes=True)
