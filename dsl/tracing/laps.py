"""Skips the tracing of a counted loop. A lap of steps that leaves Python as it found it is simply run again.

This holds for `for _ in range(n)`, whose body cannot tell one step from the next.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import CellType, FrameType, FunctionType, MethodType
from typing import Any

import numpy as np

from . import arrays, callees, lifting, mirrors, places, proxies, scalars
from .storage import Storage
from .tape import Ref
from .trace import Trace

LAP = 200  # operations, at least
ROTATION = 6  # steps; a lap is a multiple of this, so that two or three buffers that take turns are back in place
FEWEST_LAPS = 8
ATTEMPTS = 2


def counted(trace: Trace, *args: Any) -> Any:
    """`range`."""
    steps = range(*args)
    if not trace.tape.recording or not steps[ROTATION * FEWEST_LAPS :] or (frame := places.user_frame()) is None:
        return steps
    counter = places.unread_counter(frame.f_code, frame.f_lasti)
    return steps if counter is None else _steps(trace, frame, counter, len(steps))


def _steps(trace: Trace, frame: FrameType, counter: str, count: int) -> Iterator[int]:
    yield 0
    before = trace.count_operations()
    yield 1
    left = count - 2
    length = ROTATION * -(-LAP // (ROTATION * max(trace.count_operations() - before, 1)))
    if left >= FEWEST_LAPS * length and trace.tape.recording:
        yield from range(left % length)
        left -= left % length
        for _ in range(ATTEMPTS):
            start = _State.of(trace, frame, counter)
            if start is None:
                break
            yield from range(length)
            left -= length
            end = _State.of(trace, frame, counter)
            if end is not None and _repeat(trace, start, end, left // length):
                return
    yield from range(left)


class _State:
    """All that the rest of the loop can depend on, with nothing pending."""

    def __init__(self, trace: Trace) -> None:
        self.description: list[Any] = []
        self.holders: list[Storage | scalars.Number] = []  # of computed values
        self.refs: list[Ref] = []
        self.objects: list[Ref] = []
        self.effects, self.work = len(trace.tape.effects), trace.engine.work

    @staticmethod
    def of(trace: Trace, frame: FrameType, counter: str) -> _State | None:
        if trace.tape.recording:
            trace.flush(chunk=not (trace.assignments or trace.assigned_scopes()))
        if not trace.tape.recording or trace.assignments:
            return None
        state = _State(trace)
        numbers: dict[int, tuple[int, Any]] = {}  # by id; each value is kept, so that its id stays its own
        stack: list[Any] = [
            {name: value for name, value in frame.f_locals.items() if name != counter},
            [symbol for symbol, _ in trace.lifted.values()],
            [namespace.current() for namespace in trace.namespaces.values()],
            [cell.copy for cell in trace.cells.values()],
        ]
        while stack:
            value = stack.pop()
            kind = type(value)
            state.description.append(kind)
            if issubclass(kind, lifting.CONSTANT):
                state.description.append(repr(value) if isinstance(value, float | complex | np.generic) else value)
            elif id(value) in numbers:
                state.description.append([numbers[id(value)][0]])
            elif (contents := state._visit(value)) is not None:
                numbers[id(value)] = len(numbers), value
                state.description.append(len(contents))
                stack += contents
            else:
                return None
        return state

    def _visit(self, value: Any) -> list[Any] | None:
        """Describes `value`, and gives what it holds. None if it may have a state that cannot be seen."""
        kind = type(value)
        if kind is arrays.Traced:
            self.description += value._window, value._scalar
            return [value._storage]
        if kind is Storage or kind is scalars.Number:
            ref = value.ref if kind is Storage else value._ref
            self.description.append(ref.late or ref)
            self.description += (value.layout, value.dtype, value.direct) if kind is Storage else [type(ref.value)]
            self.holders.append(value)
            self.refs.append(ref)
            return []
        if proxies.is_proxy(value):
            mirror = proxies.mirror_of(value)
            self.description.append(type(mirror.value) if mirror.ref is None else id(mirror.value))
            self.objects += [] if mirror.ref is None else [mirror.ref]
            return [] if type(mirror) in (mirrors.Module, mirrors.Fixed) else [mirror.known]
        if kind is dict:
            return [*value, *value.values()]
        if kind is list or lifting.is_plain_tuple(kind):
            return list(value)
        if kind is slice:
            return [value.start, value.stop, value.step]
        if kind is MethodType:
            return [value.__func__, value.__self__]
        if kind is CellType:
            return [] if value == CellType() else [value.cell_contents]
        if kind is FunctionType:
            self.description.append(value.__code__)
            return [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        if callees.is_transparent(value):
            self.description.append(value)
            return []
        return None


def _repeat(trace: Trace, start: _State, end: _State, laps: int) -> bool:
    """Runs the lap from `start` to `end` that many times more, if it can."""
    if start.description != end.description:
        return False
    moved = [k for k, ref in enumerate(end.refs) if ref is not start.refs[k]]
    trace.engine.catch_up(recording=True)
    pairs = [(start.refs[k], end.refs[k]) for k in moved]
    carried = trace.tape.repeat(start.effects, pairs, end.refs + end.objects, laps)
    if carried is None:
        return False
    for k, ref in zip(moved, carried, strict=True):
        holder = end.holders[k]
        trace.objects.pop(id(end.refs[k].value), None)
        if isinstance(holder, Storage):
            holder.ref = ref
        else:
            holder._ref = ref
    trace.engine.work += laps * (end.work - start.work)
    return True
