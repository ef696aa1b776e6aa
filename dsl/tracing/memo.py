"""Remembers what operations gave. The chunks of a loop repeat node for node, so most of its operations are lookups."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import arrays, scalars
from .storage import Storage
from .trace import Trace

_AS_THEY_ARE = (int, bool, str, type(None), type, np.ufunc, *(type(np.dtype(code)) for code in "?bhilBHILefdFD"))


def remembered(trace: Trace, operation: Any, operands: Sequence[Any], compute: Callable[..., Any], *args: Any) -> Any:
    """`compute(*args)`, which does `operation` on `operands`. Only a new array that nothing else affected is kept."""
    parts = [operation]
    if not trace.is_looping or not _describe(trace, operands, parts):
        return compute(*args)
    key = tuple(parts)
    found = trace.memo.get(key)
    if found is not None:
        node, layout, window, is_scalar = found
        return arrays.Traced(Storage(trace, layout, node.dtype, node), window, is_scalar)
    events, born = trace.events, len(trace.storages)
    result = compute(*args)
    if type(result) is arrays.Traced and trace.events == events:
        storage = result._storage
        if not storage.swapped and any(weak() is storage for weak in trace.storages[born:]):
            trace.memo[key] = storage.node, storage.layout, result._window, result._scalar
    return result


def _describe(trace: Trace, operands: Sequence[Any], parts: list[Any]) -> bool:
    """Adds to `parts` all that a result can depend on. False if an operand has no such description."""
    for operand in operands:
        kind = type(operand)
        if kind is arrays.Traced:
            storage, window = operand._storage, operand._window
            if storage.trace is not trace or storage.swapped:
                return False
            layout = storage.layout
            parts += storage.node or storage.whole(), window, layout is window or layout, operand._scalar
        elif kind is float or kind is np.float64:
            parts += kind, operand or repr(operand)
        elif kind in _AS_THEY_ARE:
            parts += kind, operand
        elif kind is scalars.Number and trace.tape.has_value_check(operand._ref):
            parts += operand.__class__, repr(operand._ref.value)
        elif kind is scalars.Number and operand._ref in trace.inputs and isinstance(operand._ref.value, float):
            parts += operand.__class__, trace.inputs[operand._ref]
        elif kind is tuple or kind is list:
            parts += kind, len(operand)
            if not _describe(trace, operand, parts):
                return False
        else:
            return False
    return True
