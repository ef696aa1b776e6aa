"""What `nf.explain` says of a loop that is not unrolled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...backends.plan import Plan
from ...kernels.ir.graph import Graph, with_lengths
from ...kernels.ir.lengths import example
from ...kernels.ir.options import Options
from ...kernels.loops.routine import Routine
from ..array.trace import Trace, active
from .bytecode.flow import states_of
from .bytecode.listing import NULL
from .clone import Clone
from .device_loops import Serial, whole_loop
from .evaluator import Evaluator
from .frames import Frame
from .sites import Fallback, History, tracing

_EMPTY = Graph(0, ())


def plan_of_loop(
    frame: Frame, real: Callable[[Any], Any], options: Options, is_own: bool
) -> tuple[Plan, list[Fallback]]:
    """The frame is at the loop's head. If CPython is to run it, the plan has no kernel, and a note says why."""
    from .loops.entering import NativeLoop  # most programs have no loop to compile
    from .loops.writing import Refusal

    clone, args = _entry_at(frame, real)
    token = active.set(None)
    try:
        with NativeLoop(clone, frame.point, is_own).evaluated(args, options, History()) as compilation:
            routine, fallbacks = compilation.routine, compilation.walker.fallbacks
    except Refusal as refusal:
        note = f"Python runs the loop at line {frame.listing.line(frame.point)}, because {refusal.reason}"
        return Plan(_EMPTY, _EMPTY, (), (), 0, 0, (note,)), []
    finally:
        active.reset(token)
    return plan_of_routine(routine), fallbacks


def work_of_device_loop(frame: Frame, real: Callable[[Any], Any], outer: Trace) -> list[Graph | Plan]:
    """The graphs that take all the steps at once, or else a plan whose note says why there are none."""
    clone, args = _entry_at(frame, real)
    with tracing(args, {}, outer.options._replace(backend="cuda"), History()) as trace:
        trace.on_device, trace.runner_of = outer.on_device, outer.runner_of
        try:
            return [with_lengths(graph, example) for graph in whole_loop(Evaluator(trace), clone, frame.point)[2]]
        except Serial as why:
            line = frame.listing.line(frame.point)
            note = f"The steps of the loop at line {line} are launched one after another, because {why}"
            return [Plan(_EMPTY, _EMPTY, (), (), 0, 0, (note, "A step costs a launch or more, however little it does"))]


def _entry_at(frame: Frame, real: Callable[[Any], Any]) -> tuple[Clone, tuple[Any, ...]]:
    slots = states_of(frame.listing)[frame.point].slots
    args = tuple(map(real, (*(frame.variables[slot] for slot in slots), *(x for x in frame.stack if x is not NULL))))
    return Clone(frame.listing, frame.globals.ref.value, lambda clone, point: None), args


def plan_of_routine(routine: Routine) -> Plan:
    from ...backends.loop_plans import plan_routine

    return Plan(_EMPTY, _EMPTY, (plan_routine(routine),), (), 0, 0)
