"""Reading and assigning through an index."""

from __future__ import annotations

import operator
from functools import lru_cache
from typing import Any

import numpy as np

from ...kernels.ir import regions
from ...kernels.ir.graph import BOOL, Map, Node, Shape, cast
from . import arrays, elementwise, masks, primitives, routing, scalars
from .trace import NotCompiled, Trace, begin_operation
from .windows import Window, through

BasicKey = tuple[Any, ...]  # integers, None, Ellipsis, and (start, stop, step) for a slice


def read(x: arrays.Traced, key: Any) -> Any:
    trace = begin_operation()
    if trace is None:
        return routing.plainly(operator.getitem, (x, key), {})
    if x._storage.trace is not trace:
        x = routing.plain(x)
    basic = _basic(key)
    if basic is None:
        key = routing.plain(masks.as_mask(x, key))
        basic = _basic(key)
    if basic is not None:
        window, is_element = _indexed(x._window, basic)
        view = arrays.Traced(x._storage, window)
        return primitives.snapshot(view, is_element) if is_element or x._scalar else view
    masked = _masked(x, key)
    if masked is not None:
        return masks.select(*masked)
    return routing.dispatch(trace, operator.getitem, (x, key), {})


def write(x: arrays.Traced, key: Any, value: Any) -> None:
    if x._scalar:
        raise TypeError(f"'numpy.{x.dtype}' object does not support item assignment")
    trace = begin_operation()
    if trace is None:
        routing.plainly(operator.setitem, (x, key, value), {})
        return
    if x._storage.trace is not trace:
        x = routing.plain(x)
    if not x._window.writeable:
        raise ValueError("assignment destination is read-only")
    basic = _basic(key)
    if basic is None:
        key = routing.plain(masks.as_mask(x, key))
        basic = _basic(key)
    try:
        if basic is not None:
            window, is_element = _indexed(x._window, basic)
            value = _source(value, x)
            if is_element and value.ndim:
                raise NotCompiled
            return assign(trace, arrays.Traced(x._storage, window), value)
        masked = _masked(x, key)
        if masked is not None:
            return masks.assign(trace, *masked, value)
    except NotCompiled:
        pass
    routing.dispatch(trace, operator.setitem, (x, key, value), {})


def _source(value: Any, target: arrays.Traced) -> arrays.Traced:
    if type(value) is arrays.Traced and value._trace is target._trace and not value._scalar:
        return value
    return primitives.as_assigned(value, target.dtype)


def assign(trace: Trace, target: arrays.Traced, value: arrays.Traced, mask: arrays.Traced | None = None) -> None:
    """`target[...] = value`, at the places where `mask` holds if there is one. It casts without asking."""
    storage, window = target._storage, target._window
    if value._storage is storage and value._window == window:
        return
    if value.shape != window.shape:
        value = _fitted(value, window.shape)
    if primitives.drops_imaginary(value.dtype, dtype := primitives.native(target.dtype)):
        value = primitives.as_traced(value, dtype)
    if 0 in window.shape:
        return
    if trace.prepare_write(storage, window):
        node: Node = cast(primitives.node_of(value), dtype)
        if mask is not None:
            node = Map("where", dtype, primitives.node_of(mask), node, storage.read(window))
        storage.write(window, node)
    else:
        trace.flush()
        where = trace.tape.constant(True) if mask is None else mask._lower()
        trace.tape.do(_copy_into, target._lower(), value._lower(), where)
        storage.version += 1


def _copy_into(target: Any, value: Any, where: Any) -> None:
    np.copyto(target, value, "unsafe", where)


def _fitted(value: arrays.Traced, shape: Shape) -> arrays.Traced:
    """Assignment drops leading axes of length 1, and otherwise broadcasts."""
    extra = max(value.ndim - len(shape), 0)
    wanted = (1,) * extra + shape
    if any(n not in (1, m) for n, m in zip(reversed(value.shape), reversed(wanted), strict=False)):
        source, target = elementwise.spelled(value.shape), elementwise.spelled(shape)
        raise ValueError(f"could not broadcast input array from shape {source} into shape {target}")
    if not extra:
        return value
    kept = regions.arrangement(value.shape[extra:], [None] * extra + list(range(len(shape))))
    return primitives.wrap(regions.view(primitives.node_of(value), kept))


def is_basic(key: Any) -> bool:
    return _basic(key) is not None


def _basic(key: Any) -> BasicKey | None:
    """The key in a hashable form, or None if it holds more than integers, slices, None and Ellipsis."""
    parts: list[Any] = []
    for part in key if type(key) is tuple else (key,):
        kind = type(part)
        if kind is slice:
            start, stop, step = part.start, part.stop, part.step
            if not (type(start) in _BOUNDS and type(stop) in _BOUNDS and type(step) in _BOUNDS):
                start, stop, step = (None if bound is None else _bound(bound) for bound in (start, stop, step))
            parts.append((start, stop, step))
        elif kind is int or part is None or part is Ellipsis:
            parts.append(part)
        elif (kind is scalars.Number and not part._ref.late) or issubclass(kind, np.integer):
            if not isinstance(part, int | np.integer):
                return None
            parts.append(operator.index(part))
        else:
            return None
    return tuple(parts)


_BOUNDS = (int, type(None))


def _bound(bound: Any) -> int:
    if not isinstance(bound, int | np.integer | np.ndarray):
        raise TypeError("slice indices must be integers or None or have an __index__ method")
    return operator.index(bound)


@lru_cache(maxsize=8192)
def _indexed(window: Window, key: BasicKey) -> tuple[Window, bool]:
    """The window that the key picks, and whether NumPy would give a scalar for it."""
    parts = tuple(slice(*part) if type(part) is tuple else part for part in key)
    has_ellipsis = any(part is Ellipsis for part in parts)
    picked = through(window, operator.itemgetter(parts if has_ellipsis else (*parts, ...)))
    return picked, not picked.shape and not has_ellipsis


def _masked(x: arrays.Traced, key: Any) -> tuple[arrays.Traced, arrays.Traced] | None:
    """For a key of one mask followed by a basic index: the view of `x` that the mask picks from, and the mask."""
    mask, *rest = key if type(key) is tuple and key else (key,)
    if type(mask) is not arrays.Traced or mask.dtype != BOOL or not mask.ndim or _basic(tuple(rest)) is None:
        return None
    for axis, (length, given) in enumerate(zip(x.shape, mask.shape, strict=False)):
        if length != given:
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; "
                f"size of axis is {length} but size of corresponding boolean axis is {given}"
            )
    if mask.ndim > x.ndim or any(part is Ellipsis or part is None for part in rest):
        return None
    return x[(slice(None),) * mask.ndim + tuple(rest)], mask
