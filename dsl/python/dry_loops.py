"""What `nf.explain` says of a loop that is not unrolled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...kernels.ir.lengths import example
from ...kernels.ir.options import Options
from ...kernels.ir.rewriting import with_lengths
from ..array.trace import Trace, active
from .bytecode.flow import states_of
from .bytecode.listing import NULL
from .clone import Clone
from .device_loops import Serial, whole_loop
from .evaluator import Evaluator
from .frames import Frame
from .journal import Journal, Reason, Stop, Why
from .sites import History, tracing
from .spots import spot_of_loop
from .time_loops import TimeLoop


def note_native_loop(
    journal: Journal, frame: Frame, real: Callable[[Any], Any], options: Options, is_own: bool
) -> bool:
    """Whether the loop is compiled. The frame is at its head."""
    from .loops.entering import NativeLoop  # most programs have no loop to compile
    from .loops.writing import Refusal

    clone, args = _entry_at(frame, real)
    loop, token = NativeLoop(clone, frame.point, journal, is_own), active.set(None)
    try:
        if TimeLoop(clone, frame.point, journal).note(args, options):
            return True
        if loop.is_short(args[-1] if args else None):
            loop.note_few_steps()
            return False
        with loop.evaluated(args, options, History()) as compilation:
            compilation.walker.trace.trail.add(compilation.routine, None)
            loop.record(compilation)
            return True
    except Refusal as refusal:
        loop.note(refusal)
        return False
    finally:
        active.reset(token)


def note_device_loop(journal: Journal, frame: Frame, real: Callable[[Any], Any], outer: Trace) -> bool:
    """Whether graphs take all its steps at once."""
    clone, args = _entry_at(frame, real)
    with tracing(args, {}, outer.options._replace(backend="cuda"), History()) as trace:
        trace.on_device, trace.runner_of = outer.on_device, outer.runner_of
        try:
            graphs = whole_loop(Evaluator(trace), clone, frame.point)[2]
        except Serial as why:
            journal.note(False, None, [Stop(spot_of_loop(frame.listing, frame.point), Reason(Why.LAUNCHES, str(why)))])
            return False
        for graph in graphs:
            trace.trail.add(with_lengths(graph, example), None)
        journal.record(trace, False, None)
        return bool(graphs)


def _entry_at(frame: Frame, real: Callable[[Any], Any]) -> tuple[Clone, tuple[Any, ...]]:
    slots = states_of(frame.listing)[frame.point].slots
    args = tuple(map(real, (*(frame.variables[slot] for slot in slots), *(x for x in frame.stack if x is not NULL))))
    return Clone(frame.listing, frame.globals.ref.value, lambda clone, point: None), args
