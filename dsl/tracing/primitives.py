"""What composites are written on, beside NumPy's own functions and operators."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from ...kernels.ir.graph import Axes, DType, Node, cast
from ...kernels.ir.ops import DTYPES
from ...kernels.ir.ranges import value_range
from . import arrays, fallbacks, places, routing, scalars
from .storage import Storage
from .trace import NotCompiled, Symbol, current_trace
from .windows import Array, axis_order, dense, layout_of, result_layout, through

EMPTY_MEAN = "Mean of empty slice"
NO_FREEDOM = "Degrees of freedom <= 0 for slice"

_COMPILED = {dtype: dtype for dtype in DTYPES}
_IGNORED: ContextVar[type[Warning] | None] = ContextVar("numfuse.ignored_warnings", default=None)
_SHOWN: defaultdict[str, dict[Any, Any]] = defaultdict(dict)  # by file: where `warnings` notes what it has shown


def compiled_dtype(dtype: Any) -> DType:
    """The dtype that kernels use for `dtype`. Raises `NotCompiled` if there is none."""
    known = _COMPILED.get(np.dtype(dtype))
    if known is None:
        raise NotCompiled
    return known


def native(dtype: Any) -> DType:
    """`dtype` in the machine's byte order."""
    given: DType = np.dtype(dtype)
    return given if given.isnative else given.newbyteorder()


def is_compiled(dtype: DType) -> bool:
    return native(dtype) in _COMPILED


def drops_imaginary(source: DType, target: DType) -> bool:
    return source.kind == "c" and target.kind not in "bc"


def is_traced(value: Any) -> bool:
    """Whether `value` stands for an array or a number whose contents the trace does not know."""
    return isinstance(value, Symbol)


def as_traced(x: Any, dtype: Any = None) -> arrays.Traced:
    """Like `np.asarray`. Raises `NotCompiled` for what kernels cannot hold. `dtype`'s byte order is ignored."""
    trace = current_trace()
    dtype = None if dtype is None else compiled_dtype(native(dtype))
    x = routing.plain(x)
    if dtype is not None and isinstance(x, np.ndarray | np.generic) and drops_imaginary(x.dtype, dtype):
        warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning)
        x = snapshot(as_traced(x).real)
    if type(x) is arrays.Traced:
        if dtype is not None and x.dtype != dtype:
            return wrap(cast(node_of(x), dtype), memory_order(x))
        return snapshot(x) if x._scalar else x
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
    given, dtype = array.dtype, compiled_dtype(native(array.dtype))
    if array.ndim == 0:
        return wrap(trace.literal(array[()], dtype), dtype=given)
    array = array.astype(dtype, copy=False)
    layout = layout_of(array)
    return wrap(trace.input(trace.tape.constant(array), dtype, layout), axis_order(layout), dtype=given)


def as_assigned(value: Any, dtype: DType) -> arrays.Traced:
    """`value` as `array[...] = value` converts it: a NumPy scalar that a signed integer cannot hold raises."""
    value = routing.plain(value)
    if dtype.kind != "i" or not isinstance(value, np.number) or np.can_cast(value.dtype, dtype):
        return as_traced(value, dtype)
    result, limits = as_traced(value, dtype), np.iinfo(dtype)
    if not isinstance(value, Symbol):
        _check_fits(dtype, value)
    elif value.dtype.kind in "fc" or not all(
        limits.min <= n <= limits.max for n in value_range(node_of(as_traced(value)))
    ):
        require(partial(_check_fits, dtype), as_traced(value))
    return result


def _check_fits(dtype: DType, value: Any) -> None:
    dtype.type(int(value.real))


def node_of(x: arrays.Traced) -> Node:
    """The array's present value. A node is not to be kept across a library call or a write, which may flush."""
    return x._storage.read(x._window)


def wrap(
    node: Node, order: Axes | None = None, like: Iterable[Any] = (), scalar: bool = False, dtype: DType | None = None
) -> arrays.Traced:
    """A new array, in the given memory `order` or in that of a ufunc's result on the arrays in `like`.

    `dtype` is the node's, in the byte order that the array is to have.
    """
    if order is None:
        layout = result_layout(node.shape, tuple(x._window for x in like if type(x) is arrays.Traced))
    else:
        layout = dense(node.shape, tuple(order))
    storage, scalar = Storage(current_trace(), layout, node.dtype, node), scalar and not node.shape
    storage.swapped = not (scalar or dtype is None or dtype.isnative)
    return arrays.Traced(storage, layout, scalar)


def snapshot(x: arrays.Traced, scalar: bool = False) -> arrays.Traced:
    """The present value of `x`, which later writes to `x` do not reach."""
    return wrap(node_of(x), memory_order(x), scalar=scalar, dtype=x.dtype)


def is_writeable(x: arrays.Traced) -> bool:
    return x._window.writeable and not x._scalar


def memory_order(x: arrays.Traced) -> Axes:
    return axis_order(x._window)


def restride(x: arrays.Traced, view_function: Callable[[Array], Array]) -> arrays.Traced:
    """The view of `x` that `view_function` makes. It must return a view, and never look at an element."""
    storage, window = x._storage, through(x._window, view_function)
    if window is x._window:
        return x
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


def warn(message: str, category: type[Warning] = RuntimeWarning, when: Any = True) -> None:
    """Warns from the user's line at every call, or at those in which the traced truth value `when` holds."""
    if category is _IGNORED.get():
        return
    check = partial(_warn_at, places.user_place(), message, category)
    if type(when) is arrays.Traced:
        require(check, when)
    elif when:
        require(check)


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """For a library that hides NumPy's warnings. Its own filter would be gone by the time that ours are emitted."""
    token = _IGNORED.set(category)
    try:
        yield
    finally:
        _IGNORED.reset(token)


def _warn_at(place: places.Place, message: str, category: type[Warning], found: Any = True) -> None:
    if found:
        warnings.warn_explicit(message, category, place.filename, place.line, registry=_SHOWN[place.filename])


def library_call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A pure call whose results' shapes and dtypes follow from those of its arguments: a step of the tape."""
    return fallbacks.call_library(current_trace(), function, args, kwargs, writes="out" in kwargs)


def library_write(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The same for a call that changes the arrays it is given, such as `np.put`."""
    return fallbacks.call_library(current_trace(), function, args, kwargs, writes=True)
