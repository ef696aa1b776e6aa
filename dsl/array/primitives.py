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

from ...kernels.ir.graph import Axes, Constant, DType, Node, cast
from ...kernels.ir.lengths import Length
from ...kernels.ir.ranges import value_range
from . import routing, scalars
from .arrays import Traced
from .routing import compiled_dtype as compiled_dtype
from .routing import native as native
from .selecting import BasicKey, rearranged
from .storage import new_storage
from .symbols import NotCompiled, Symbol, as_length, holds_symbol, plain
from .trace import Check, SourceLine, current_trace
from .windows import Array, Window, axis_order, dense, has_lengths, layout_of, result_layout, through

EMPTY_MEAN = "Mean of empty slice"
NO_FREEDOM = "Degrees of freedom <= 0 for slice"

_IGNORED: ContextVar[type[Warning] | None] = ContextVar("numfuse.ignored_warnings", default=None)
_SHOWN: defaultdict[str, dict[Any, Any]] = defaultdict(dict)  # by file: where `warnings` notes what it has shown


def drops_imaginary(source: DType, target: DType) -> bool:
    return source.kind == "c" and target.kind not in "bc"


def is_traced(value: Any) -> bool:
    """Whether `value` stands for an array or a number whose contents the trace does not know."""
    return isinstance(value, Symbol | Length)


def as_traced(x: Any, dtype: Any = None) -> Traced:
    """Like `np.asarray`. Raises `NotCompiled` for what kernels cannot hold. `dtype`'s byte order is ignored."""
    trace = current_trace()
    dtype = None if dtype is None else compiled_dtype(native(dtype))
    x = plain(x, dtype)
    if dtype is not None and isinstance(x, np.ndarray | np.generic) and drops_imaginary(x.dtype, dtype):
        warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning)
        x = snapshot(as_traced(x).real)
    if type(x) is Traced:
        if dtype is not None and x.dtype != dtype:
            return wrap(cast(node_of(x), dtype), memory_order(x))
        return snapshot(x) if x._scalar else x
    if type(x) is scalars.Number:
        if dtype is None and x.__class__ is int and np.asarray(x._ref.value).dtype != int:
            return as_traced(x._value())
        return wrap(x._node(dtype or compiled_dtype(x.__class__)))
    if type(x) is Length:
        return wrap(scalars.length_node(x, dtype or compiled_dtype(int)))
    if type(x) in (list, tuple) and holds_symbol(x):
        stacked: Traced = routing.compile_call(np.asarray, (x, dtype), {})
        return stacked
    if routing.is_opaque(x) or isinstance(x, Symbol):
        raise NotCompiled
    array = np.array(x, dtype)  # a copy, since nothing tells the trace of later changes
    given, dtype = array.dtype, compiled_dtype(native(array.dtype))
    if array.ndim == 0:
        return wrap(Constant(array[()], dtype), dtype=given)
    array = array.astype(dtype, copy=False)
    layout = layout_of(array)
    return wrap(trace.input(trace.tape.constant(array), dtype, layout), axis_order(layout), dtype=given)


def as_assigned(value: Any, dtype: DType) -> Traced:
    """`value` as `array[...] = value` converts it: a NumPy scalar that a signed integer cannot hold raises."""
    value = plain(value, dtype)
    if dtype.kind != "i" or not isinstance(value, np.number) or np.can_cast(value.dtype, dtype):
        return as_traced(value, dtype)
    result, limits = as_traced(value, dtype), np.iinfo(dtype)
    if not isinstance(value, Symbol):
        dtype.type(int(value.real))
    elif value.dtype.kind in "fc" or not all(limits.min <= n <= limits.max for n in range_of(as_traced(value))):
        whole = np.trunc(value.real.astype(np.float64)) if value.dtype.kind in "fc" else value
        fails_if(~((whole >= limits.min) & (whole < limits.max + 1)))
    return result


def range_of(x: Traced) -> tuple[int, int]:
    return value_range(node_of(x), current_trace().measures.holds)


def node_of(x: Traced) -> Node:
    """The array's present value."""
    return x._storage.read(x._window)


def wrap(
    node: Node, order: Axes | None = None, like: Iterable[Any] = (), scalar: bool = False, dtype: DType | None = None
) -> Traced:
    """A new array, in the given memory `order` or in that of a ufunc's result on the arrays in `like`.

    `dtype` is the node's, in the byte order that the array is to have.
    """
    if order is None:
        layout = result_layout(node.shape, tuple(x._window for x in like if type(x) is Traced))
    else:
        layout = dense(node.shape, tuple(order))
    storage, scalar = new_storage(layout, node), scalar and not node.shape
    storage.swapped = not (scalar or dtype is None or dtype.isnative)
    return Traced(storage, layout, scalar)


def snapshot(x: Traced, scalar: bool = False) -> Traced:
    """The present value of `x`, which later writes to `x` do not reach."""
    return wrap(node_of(x), memory_order(x), scalar=scalar, dtype=x.dtype)


def is_writeable(x: Traced) -> bool:
    return x._window.writeable and not x._scalar


def memory_order(x: Traced) -> Axes:
    return axis_order(x._window)


def restride(x: Traced, view_function: Callable[[Array], Array]) -> Traced:
    """The view of `x` that `view_function` makes. It must return a view, and never look at an element."""
    return view_on(x, through(x._window, view_function))


def rearrange(x: Traced, view_function: Callable[[Array], Array]) -> Traced:
    """`restride`, for a function that does the same to axes of any length. It assumes nothing."""
    if not has_lengths(x._window):
        return restride(x, view_function)
    return view_on(x, rearranged(x._storage.layout, x._window, view_function))


def view_on(x: Traced, window: Window) -> Traced:
    if window is x._window:
        return x
    x._storage.admit(window)
    return Traced(x._storage, window)


def basic_key(key: Any) -> BasicKey | None:
    """An index in a hashable form, or None if it holds more than slices, None, Ellipsis and integers.

    An integer or a bound may be a `Length`, or a symbol whose `_opened()` or `_length()` gives one.
    """
    parts: list[Any] = []
    for part in key if type(key) is tuple else (key,):
        if type(part) is slice:
            parts.append(tuple(None if end is None else as_length(end) for end in (part.start, part.stop, part.step)))
        elif part is None or part is Ellipsis:
            parts.append(part)
        elif type(part) is not Traced and isinstance(part, int | np.integer | Length) and not isinstance(part, bool):
            parts.append(as_length(part))
        else:
            return None
    return tuple(parts)


def concrete(x: Any) -> Any:
    """The value of a traced Python number, which becomes a guard. Anything else is returned as it is."""
    return x._value() if type(x) is scalars.Number else x.__index__() if type(x) is Length else x


def fails_if(found: Any) -> None:
    """NumPy would raise where the truth value `found` holds. In such a call nothing lands, and NumPy is left to."""
    if type(found) is Traced or found:
        current_trace().check(Check(node_of(as_traced(found))))


def warn(message: str, category: type[Warning] = RuntimeWarning, when: Any = True, is_cupys: bool = False) -> None:
    """Warns from the user's line at every call, or at those in which the traced truth value `when` holds.

    To look at a value on a device means a wait, so there the second kind is given only if CuPy gives it too.
    """
    trace = current_trace()
    if type(when) is Traced and trace.on_device and not is_cupys:
        return
    if category is not _IGNORED.get() and (type(when) is Traced or when):
        found = node_of(when) if type(when) is Traced else None
        trace.check(Check(found, partial(_warn_at, trace.place, message, category)))


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """For a library that hides NumPy's warnings. Its own filter would be gone by the time that ours are emitted."""
    token = _IGNORED.set(category)
    try:
        yield
    finally:
        _IGNORED.reset(token)


def _warn_at(place: SourceLine | None, message: str, category: type[Warning]) -> None:
    if place is None:  # a spec has no lines, so the warning goes to its caller's
        warnings.warn(message, category, stacklevel=3)
    else:
        warnings.warn_explicit(message, category, place.filename, place.line, registry=_SHOWN[place.filename])
