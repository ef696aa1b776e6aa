"""Calls that are not compiled: library calls, which stay on the tape, and foreign calls, which end it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from . import arrays, clone, lifting, lowering, places, proxies, routing, scalars
from .devices import for_any_array
from .storage import Storage
from .tape import Ref
from .trace import NotCompiled, Trace, active
from .windows import layout_of


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", type(function).__name__)
    module = getattr(function, "__module__", None)
    if isinstance(owner, np.ufunc):
        return f"numpy.{owner.__name__}.{function.__name__}"
    return name if module in (None, "builtins", "_operator", "__main__") else f"{module}.{name}"


def _storages_in(values: Any) -> list[Storage]:
    return [leaf._storage for leaf in routing.leaves(values) if type(leaf) is arrays.Traced]


def call_library(
    trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], writes: bool
) -> Any:
    """A call that is a step of the tape: the layout of what it returns follows from that of what it is given."""
    args, kwargs = routing.plain(args), {name: routing.plain(value) for name, value in kwargs.items()}
    if any(routing.is_opaque(x) or (writes and type(x) is np.ndarray) for x in routing.leaves((args, kwargs))):
        return call_foreign(function, args, kwargs)
    trace.fall_back(name_of(function))
    return call_on_tape(trace, function, args, kwargs, writes)


def call_on_scalars(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`float(x.sum())` and the like: the graph runs, and the number stays on the tape."""
    trace = active.get()
    if trace is None or trace.eager:
        return routing.plainly(function, args, kwargs)
    args = routing.plain(args)
    known = [
        x._known(guarded=function is int and x.dtype.kind in "iu") if type(x) is arrays.Traced else x for x in args
    ]
    if any(value is None and x is not None for x, value in zip(args, known, strict=True)):
        return call_on_tape(trace, function, args, kwargs, writes=False)
    return scalars.calculate(function, *known, **kwargs)


def call_on_tape(
    trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], writes: bool
) -> Any:
    trace.may_fail()
    function = for_any_array(function) if trace.engine.on_device else function
    trace.has_acted |= writes
    storages = _storages_in((args, kwargs))
    if storages:
        trace.flush(None if writes else storages)
    for storage in storages:
        storage.version += writes
    call, operands = lowering.lower_call(trace, function, args, kwargs)
    step = partial(_call_quietly, places.user_place(), call)
    result = trace.tape.do(step, *operands)
    for given, operand in zip((*args, *kwargs.values()), operands, strict=True):
        given = given[0] if type(given) is tuple and len(given) == 1 else given
        if (
            type(given) is arrays.Traced
            and not given._scalar
            and any(result.value is x for x in routing.leaves([operand.value]))
        ):
            return given
    return lifting.lift(trace, result)


_call_quietly = np.errstate(all="ignore")(places.call_at)


def call_foreign(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], name: str | None = None) -> Any:
    """A call that may do anything. Everything pending lands first, and nothing read before is trusted after."""
    trace = active.get()
    if trace is None:
        return routing.plainly(lowering.real(function), args, kwargs)
    for operand in filter(proxies.is_proxy, (*args, *kwargs.values())):
        with suppress(NotCompiled):
            return proxies.mirror_of(operand).offer(function, args, kwargs)
    name = name or name_of(proxies.peek(function))
    if not trace.eager:
        trace.fall_back(name, forces=True)
    handover = settle(trace)
    if handover.lent:
        trace.go_eager("a container that leaves the function")
    handover = lowering.Handover(trace)
    callee, given = handover(function).value, handover(args).value
    named = {key: handover(value).value for key, value in kwargs.items()}
    holders = list(map(sys.getrefcount, handover.lent))
    callee = for_any_array(callee) if trace.engine.on_device else callee
    token = active.set(None)
    try:
        result = callee(*given, **named)
    finally:
        active.reset(token)
        _take_back(trace, handover, holders, name)
    return lifting.lift(trace, Ref(0, result, late=True))


def _take_back(trace: Trace, handover: lowering.Handover, holders: list[int], name: str) -> None:
    """Resumes tracing after a foreign call, unless it kept a container of ours or made NumPy's errors raise."""
    if list(map(sys.getrefcount, handover.lent)) != holders or errors_raise():
        trace.go_eager(name)
    for symbol, ref in handover.done.values():
        if type(symbol) is arrays.Traced and not symbol._scalar and ref is symbol._storage.ref:
            symbol._window = symbol._storage.layout = layout_of(ref.value)  # it may have been reshaped in place
            symbol._storage.version += 1
    ours = {id(container) for container in handover.lent}

    def lifted(item: Any) -> Any:
        return item if id(item) in ours else lifting.lift(trace, Ref(0, item, late=True))

    if not trace.eager:
        for container in handover.lent:
            lowering.replace_contents(container, lifted)
    clone.refresh(trace)


def errors_raise() -> bool:
    """Whether `np.errstate` asks for something that kernels cannot do."""
    return not {"ignore", "warn"}.issuperset(np.geterr().values())


def settle(trace: Trace, last: bool = False) -> lowering.Handover:
    """Lands every pending write and assignment."""
    handover = lowering.Handover(trace)
    trace.flush(last=last)
    trace.has_acted = True
    assignments, trace.assignments = trace.assignments, {}
    for assignment in assignments.values():
        assignment.run(handover)
    clone.store_changes(trace, handover)
    return handover
