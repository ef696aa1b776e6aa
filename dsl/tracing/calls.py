"""One traced call from start to finish, and the program that it leaves for later calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from operator import getitem
from typing import Any

import numpy as np

from .. import config
from . import fallbacks, lifting, lowering, places, proxies
from .tape import Kind, Program, Ref, Step, Tape
from .trace import Abandoned, Trace, active

LONGEST_GUARD = 200  # steps, before a call of the original function

_errstate: Any = np._core.umath._extobj_contextvar  # type: ignore[attr-defined]


@lru_cache(maxsize=32)
def _errors_raise(errstate: object) -> bool:
    return fallbacks.errors_raise()


def guard_context(tape: Tape) -> bool:
    """Guards the options and `np.errstate`, and says whether they leave the call to NumPy."""
    options = tape.read(config.scoped.get)
    if options.value is None:
        tape.check_identity(options)
        options = tape.read(getitem, tape.constant(config.default), tape.constant(0))
    tape.check_value(options)
    raises = tape.read(_errors_raise, tape.read(_errstate.get))
    tape.check_identity(raises)
    return bool(raises.value) or options.value.backend == "numpy"


def run(trace: Trace, function: Callable[..., Any], keywords: tuple[str, ...], clone: bool) -> Ref:
    """Calls `function` on the tape's arguments, lifted. Even if it raises, what it did before has landed."""
    tape = trace.tape
    trace.package = str(getattr(function, "__module__", "")).partition(".")[0]
    token = active.set(trace)
    try:
        try:
            lifted = [lifting.lift(trace, ref if clone else _as_operand(tape, ref)) for ref in tape.arguments]
            callee = lifting.lift(trace, tape.constant(function)) if clone else function
            result = lowering.call_named(callee, keywords, *lifted)
        except Abandoned:
            raise
        except BaseException as error:
            tape.stop()
            fallbacks.settle(trace)
            places.end_at_users_line(error)
            raise
        lowered = fallbacks.settle(trace, last=True)(result)
        trace.guard_writes()
        _guard_distinct(trace)
        return lowered
    finally:
        active.reset(token)
        for symbol, _ in trace.lifted.values():
            if proxies.is_proxy(symbol):
                proxies.mirror_of(symbol).forget()
        trace.finish()


def _as_operand(tape: Tape, ref: Ref) -> Ref:
    """A spec takes lists as NumPy does."""
    if type(ref.value) is not list:
        return ref
    tape.check_type(ref)
    return tape.make(np.asarray, ref)


def _guard_distinct(trace: Trace) -> None:
    """Two objects must stay two, if one of them was assigned to or the code can tell with `is`."""
    by_type: dict[type, list[Ref]] = defaultdict(list)
    watched = set()
    for symbol, ref in trace.lifted.values():
        if not callable(ref.value) or not trace.compares_identity:
            by_type[type(ref.value)].append(ref)
        if trace.compares_identity or (proxies.is_proxy(symbol) and proxies.mirror_of(symbol).is_written):
            watched.add(type(ref.value))
    for kind, refs in by_type.items():
        if kind in watched and len(refs) > 1:
            trace.tape.check_identity(trace.tape.read(_are_distinct, *refs))
    scopes = [namespace.ref for namespace in trace.namespaces.values()] + [cell.ref for cell in trace.cells.values()]
    if trace.assigns_names and len(scopes) > 1:
        trace.tape.check_identity(trace.tape.read(_are_distinct, *scopes))


def _are_distinct(*objects: Any) -> bool:
    return len(set(map(id, objects))) == len(objects)


def plain_program(tape: Tape, function: Callable[..., Any], keywords: tuple[str, ...], by_value: bool) -> Program:
    """A program that calls the original function. That is always right, so its guards only say when it is wise."""
    reads = tape.reads[:LONGEST_GUARD]
    if not by_value:
        reads = [
            step for k, step in enumerate(reads) if k < tape.context_steps or step.kind not in (Kind.EQUAL, Kind.SAME)
        ]
    result = 1 + max([tape.count, *(step.target for step in reads)])
    call = Step(
        Kind.CALL,
        partial(lowering.call_named, function, keywords) if keywords else function,
        tuple(range(tape.count)),
        result,
    )
    return Program(tape.count - len(keywords), keywords, result + 1, tape.constants(), tuple(reads), (call,), result)


def signature(tape: Tape) -> int:
    """The same for calls that differ only in values."""
    return hash(tuple(step.payload for step in tape.reads if step.kind in (Kind.TYPE, Kind.LAYOUT)))
