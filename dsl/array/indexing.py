"""Reading and assigning through an index."""

from __future__ import annotations

import operator
from typing import Any

from ...kernels.ir.graph import BOOL
from ...kernels.ir.lengths import is_symbolic, memoized
from . import primitives, selections
from .arrays import Traced
from .assignment import assign
from .primitives import basic_key
from .routing import compile_call, implements
from .selecting import BasicKey, indexed
from .symbols import NotCompiled
from .trace import current_trace
from .windows import Window, has_lengths, through, within

# The composites' keys in the table.
GATHER, SCATTER = "indexing by arrays", "assigning through arrays"


@implements(operator.getitem)
def read(x: Any, key: Any, /) -> Any:
    x = x if type(x) is Traced else primitives.as_traced(x)
    if (basic := _basic_key(x, key)) is not None:
        window, is_element = _indexed(x._storage.layout, x._window, basic)
        view = Traced(x._storage, window)
        return primitives.snapshot(view, is_element) if is_element or x._scalar else view
    if (masked := _masked(x, key)) is not None:
        return selections.select(*masked)
    return compile_call(GATHER, (x, key), {})


@implements(operator.setitem)
def write(x: Any, key: Any, value: Any, /) -> None:
    if type(x) is not Traced or x._scalar:
        raise TypeError(f"{x.__class__.__name__!r} object does not support item assignment")
    if not x._window.writeable:
        raise ValueError("assignment destination is read-only")
    if (basic := _basic_key(x, key)) is not None:
        window, is_element = _indexed(x._storage.layout, x._window, basic)
        value = value if type(value) is Traced and not value._scalar else primitives.as_assigned(value, x.dtype)
        if is_element and value.ndim:
            raise NotCompiled
        assign(Traced(x._storage, window), value)
    elif (masked := _masked(x, key)) is not None:
        selections.assign_where(*masked, value)
    else:
        compile_call(SCATTER, (x, key, value), {})


def _basic_key(x: Traced, key: Any) -> BasicKey | None:
    return loop.key(x, key) if (loop := current_trace().loop) else basic_key(key)


@memoized(8192)
def _indexed(layout: Window, window: Window, key: BasicKey) -> tuple[Window, bool]:
    """The window that the key picks, and whether NumPy would give a scalar for it."""
    has_ellipsis = any(part is Ellipsis for part in key)
    if has_lengths(window) or is_symbolic(key):
        picked = within(layout, window, indexed(window.shape, key))
    else:
        parts = tuple(slice(*part) if type(part) is tuple else part for part in key)
        picked = through(window, operator.itemgetter(parts if has_ellipsis else (*parts, ...)))
    return picked, not picked.shape and not has_ellipsis


def _masked(x: Traced, key: Any) -> tuple[Traced, Traced] | None:
    """For a key of one mask followed by a basic index: the view of `x` that the mask picks from, and the mask."""
    mask, *rest = key if type(key) is tuple and key else (key,)
    if type(mask) is not Traced or mask.dtype != BOOL or not mask.ndim or basic_key(tuple(rest)) is None:
        return None
    if mask.shape != x.shape[: mask.ndim] and mask.size:
        raise IndexError("boolean index did not match indexed array")
    if mask.shape != x.shape[: mask.ndim] or any(part is Ellipsis or part is None for part in rest):
        return None
    return x[(slice(None),) * mask.ndim + tuple(rest)], mask
