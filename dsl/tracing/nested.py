"""A spec or jit function called inside a trace. If all it does is compute values, it becomes a call node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...kernels.ir.graph import Constant, Input, Result
from ...kernels.ir.regions import beneath
from ...kernels.passes.subgraphs import call_of
from .arrays import Traced
from .routing import leaves
from .trace import Trace
from .windows import axis_order


def call_nested(trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arrays = [leaf._storage for leaf in leaves((args, kwargs)) if type(leaf) is Traced]
    arguments = [storage.node for storage in arrays if storage.node is not None]
    flushes, older = trace.engine.flushes, len(trace.storages)
    last_older = trace.storages[-1:]
    result = function(*args, **kwargs)
    if trace.engine.flushes != flushes or trace.storages[older - 1 : older] != last_older:
        return result  # the graph was cut in the middle of the call
    born = {weak() for weak in trace.storages[older:]}
    made = dict.fromkeys(leaf._storage for leaf in leaves(result) if type(leaf) is Traced and leaf._storage in born)
    outputs = {
        storage: Result(node, axis_order(storage.layout))
        for storage in made
        if (node := storage.node) and not isinstance(beneath(node), (Constant, Input))
    }
    for storage, pick in zip(outputs, call_of(list(outputs.values()), arguments), strict=True):
        storage.node, storage.latest = pick, None
    return result
