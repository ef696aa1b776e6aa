"""Keeps in a variable the element that one step stores and the next loads, so that it need not go through memory."""

from __future__ import annotations

from itertools import takewhile

from ..ir.graph import BOOL, INDEX, Constant, Map, length_value
from ..ir.lengths import evaluated, is_surely
from .routine import (
    Aliases,
    Bail,
    Block,
    Jump,
    Label,
    Loop,
    Read,
    Routine,
    SetVariable,
    Statement,
    Store,
    Variable,
    assigned_in,
    reads_of,
    statements,
)


def forward_stores(routine: Routine) -> Routine:
    return routine._replace(body=_forwarded(routine.body, Aliases(routine)))


def _forwarded(block: Block, aliases: Aliases) -> Block:
    found: list[Statement] = []
    for each in block:
        if type(each) is Loop:
            each = each._replace(body=_forwarded(each.body, aliases))
            for store in _sole_stores(each, aliases) if each.counter else ():
                before, each = _with_variable(each, store)
                found += before
        found.append(each)
    return tuple(found)


def _sole_stores(loop: Loop, aliases: Aliases) -> list[Store]:
    """Those that every step makes, to memory that nothing else in the loop writes."""
    stores = [each for each in statements(loop.body) if type(each) is Store]
    found, open_jumps = list[Store](), set[Label]()
    for each in loop.body:
        open_jumps |= {jump.label for jump in statements((each,)) if type(jump) is Jump}
        open_jumps -= {each} if type(each) is Label else set()
        if type(each) is Store and not open_jumps:
            found += [each] * (sum(aliases.may_overlap(each.target.memory, s.target.memory) for s in stores) == 1)
    return found


def _with_variable(loop: Loop, store: Store) -> tuple[list[Statement], Loop]:
    """What must come before the loop, and the loop."""
    assert loop.counter is not None
    memory, offset = store.target.memory, store.target.offset
    if not reads_of([store.target]).isdisjoint(assigned_in(loop.body)):
        return [], loop
    earlier = evaluated(offset, {loop.counter: loop.counter.length - 1})
    opening = takewhile(lambda each: each is not store and not isinstance(each, Bail | Jump | Loop), loop.body)
    loads = [
        each
        for each in opening
        if type(each) is SetVariable and type(each.value) is Read and each.value.memory is memory
        if is_surely(each.value.offset, earlier)
    ]
    if not loads:
        return [], loop
    kept, has_steps, skip = Variable(memory.dtype), Variable(BOOL), Label()
    body: list[Statement] = []
    for each in loop.body:
        body.append(next((SetVariable(load.target, kept) for load in loads if load is each), each))
        body += [SetVariable(kept, store.value)] * (each is store)
    first = SetVariable(kept, Read(memory, evaluated(earlier, {loop.counter: 0})))
    test = SetVariable(has_steps, Map("greater", BOOL, length_value(loop.trips), Constant(0, INDEX)))
    before = (
        [first]
        if type(loop.trips) is int and loop.trips > 0
        else [test, Jump(skip, has_steps, outcome=False), first, skip]
    )
    return before, loop._replace(body=tuple(body))  # type: ignore[return-value]
