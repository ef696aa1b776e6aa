"""What `nf.explain` says of a loop that is not unrolled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...backends.plan import Plan
from ...kernels.ir.graph import Graph
from ...kernels.ir.options import Options
from ...kernels.loops.routine import Routine
from ..array.trace import active
from .bytecode.flow import states_of
from .bytecode.listing import NULL
from .clone import Clone
from .frames import Frame
from .sites import Fallback, History

_EMPTY = Graph(0, ())


def plan_of_loop(
    frame: Frame, real: Callable[[Any], Any], options: Options, is_own: bool
) -> tuple[Plan, list[Fallback]]:
    """The frame is at the loop's head. If CPython is to run it, the plan has no kernel, and a note says why."""
    from .loops.entering import NativeLoop  # most programs have no loop to compile
    from .loops.writing import Refusal

    slots = states_of(frame.listing)[frame.point].slots
    args = tuple(map(real, (*(frame.variables[slot] for slot in slots), *(x for x in frame.stack if x is not NULL))))
    clone = Clone(frame.listing, frame.globals.ref.value, lambda clone, point: None)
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


def plan_of_routine(routine: Routine) -> Plan:
    from ...backends.loop_plans import plan_routine

    return Plan(_EMPTY, _EMPTY, (plan_routine(routine),), (), 0, 0)
