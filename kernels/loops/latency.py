"""Regroups minima and maxima of integers, so that what a step gets from the last one goes through only one of them.

In `min(above, left, diagonal)`, the two that come from memory can be compared while `left` is still being worked out.
"""

from __future__ import annotations

from collections import Counter

from ..ir.graph import Map, Node
from .routine import (
    Block,
    Loop,
    Routine,
    SetVariable,
    Variable,
    assigned_in,
    reads_of,
    statements,
    target_of,
    values_of,
    with_loops,
)


def shorten_chains(routine: Routine) -> Routine:
    everything = list(statements(routine.body, checkpoints=True))
    uses = Counter(variable for each in everything for variable in reads_of(values_of(each)))
    assignments = Counter(map(target_of, everything))
    settled = {variable for variable in uses if assignments[variable] <= 1}

    def shortened(loop: Loop) -> Loop:
        body = with_loops(loop.body, shortened)
        return loop._replace(body=_regrouped(body, settled, uses) if loop.role == "serial" else body)

    return routine._replace(body=with_loops(routine.body, shortened))


def _regrouped(body: Block, settled: set[Variable], uses: Counter[Variable]) -> Block:
    found, late = list(body), assigned_in(body)  # until the step assigns a variable, its value is the last step's
    for place, each in enumerate(body):
        if place and type(each) is SetVariable and type(inner := found[place - 1]) is SetVariable:
            is_private = inner.target in settled and uses[inner.target] == 1
            if is_private and (pair := _swapped(inner, each, late)):
                found[place - 1], found[place] = pair
        if type(each) is SetVariable and late.isdisjoint(reads_of([each.value])):
            late.discard(each.target)
    return tuple(found)


def _swapped(inner: SetVariable, outer: SetVariable, late: set[Variable]) -> tuple[SetVariable, SetVariable] | None:
    """`op(op(early, late), other)` as `op(op(early, other), late)`."""
    first, second = inner.value, outer.value
    if type(first) is not Map or type(second) is not Map or first.op != second.op:
        return None
    if first.op not in ("minimum", "maximum") or first.dtype.kind not in "iu":
        return None

    def is_late(operand: Node) -> bool:
        return not late.isdisjoint(reads_of([operand]))

    early, waiting = sorted(first.operands, key=is_late)
    other, result = sorted(second.operands, key=lambda operand: operand is inner.target)
    if result is not inner.target or inner.target in reads_of([other]):
        return None
    if is_late(early) or is_late(other) or not is_late(waiting):
        return None
    return (
        SetVariable(inner.target, Map(first.op, first.dtype, early, other)),
        SetVariable(outer.target, Map(first.op, first.dtype, inner.target, waiting)),
    )
