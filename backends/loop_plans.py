"""The plan of a routine: its code, and the role that each of its loops has been given."""

from __future__ import annotations

from collections.abc import Iterator

from ..kernels.loops.pipeline import optimised
from ..kernels.loops.routine import Block, Loop, Routine
from .codegen.routine_printer import routine_code
from .plan import Kernel
from .planning import host_target

_ROLES = {"serial": "serial", "lanes": "lane", "threads": "block", "both": "block, lane"}


def plan_routine(routine: Routine) -> Kernel:
    target = host_target()
    routine = optimised(routine, target)
    schedule = "\n".join(_drawn(routine.body))
    return Kernel(routine_code(routine, target), (), 1, False, 0, schedule, "the loop is over")


def _drawn(block: Block) -> Iterator[str]:
    for loop in (each for each in block if type(each) is Loop):
        what = f"{'for' if loop.counter else 'while'} at line {loop.line}"
        what = "for each element" if loop.line is None else what if loop.line else "for each step"
        yield f"{what}: {_ROLES[loop.role]}" + f", because {loop.reason}" * bool(loop.reason and loop.line)
        yield from (f"    {line}" for line in _drawn(loop.body))
