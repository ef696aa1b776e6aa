"""Moves out of each loop the loads that give the same in every step. A C compiler cannot do that under a mask."""

from __future__ import annotations

from .routine import (
    Aliases,
    Bail,
    Block,
    Jump,
    Loop,
    Read,
    Routine,
    SetVariable,
    Statement,
    Store,
    assigned_in,
    reads_of,
    statements,
)


def hoist_loads(routine: Routine) -> Routine:
    """The outermost loop keeps its own, since it may be waiting for another thread to write an element."""
    aliases = Aliases(routine)
    body = (s._replace(body=_hoisted(s.body, aliases)) if type(s) is Loop else s for s in routine.body)
    return routine._replace(body=tuple(body))


def _hoisted(block: Block, aliases: Aliases) -> Block:
    found: list[Statement] = []
    for each in block:
        if type(each) is Loop:
            each = each._replace(body=_hoisted(each.body, aliases))
            loads = _invariant_loads(each, aliases) if each.counter else []
            found += loads
            each = each._replace(body=tuple(s for s in each.body if not any(s is load for load in loads)))
        found.append(each)
    return tuple(found)


def _invariant_loads(loop: Loop, aliases: Aliases) -> list[Statement]:
    """Only those before the first check or branch, which are safe even if the loop takes no step."""
    changed, found = assigned_in((loop,)), list[Statement]()
    written = {each.target.memory for each in statements(loop.body) if type(each) is Store}
    for each in loop.body:
        if isinstance(each, Bail | Jump) or (type(each) is Loop and _may_leave(each)):
            break
        if type(each) is SetVariable and type(load := each.value) is Read and changed.isdisjoint(reads_of([load])):
            found += [each] * (not any(aliases.may_overlap(load.memory, memory) for memory in written))
    return found


def _may_leave(loop: Loop) -> bool:
    return any(isinstance(each, Bail | Jump) for each in statements(loop.body))
