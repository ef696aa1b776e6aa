"""Turns a branch whose arms only pick values into selections. `if x > best: best = x` is then seen to be a maximum."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from ..ir.graph import Constant, LengthValue, Map, Node
from .routine import Block, Jump, Label, Loop, Memory, Routine, SetVariable, Statement, Variable, reads_of, statements

MOST_PICKED = 2  # variables; a branch that changes more tends to be rare, and is better predicted than computed


def select(routine: Routine) -> Routine:
    jumps = Counter(each.label for each in statements(routine.body) if type(each) is Jump)
    return routine._replace(body=_selected(routine.body, jumps))


def _selected(block: Block, jumps: Counter[Label]) -> Block:
    found: list[Statement] = []
    place = 0
    while place < len(block):
        each = block[place]
        selections, length = _selections(block[place : place + 4 * MOST_PICKED + 4], jumps) or ([each], 1)
        found += [each._replace(body=_selected(each.body, jumps))] if type(each) is Loop else selections
        place += length
    return tuple(found)


def _selections(block: Block, jumps: Counter[Label]) -> tuple[list[Statement], int] | None:
    """For the branch that opens the block, if it is such a one; and the number of statements that they stand for."""
    jump = block[0]
    if type(jump) is not Jump or jump.condition is None:
        return None
    staying, jumping = _picks(block[1:]), dict[Variable, Node]()
    end = 1 + len(staying)
    following = block[end] if end < len(block) else None
    if type(following) is Jump and not following.condition and _is_at(block, end + 1, jump.label):
        jumping = _picks(block[end + 2 :])
        end += 2 + len(jumping)
        if jumps[jump.label] > 1 or not _is_at(block, end, following.label):
            return None
    elif following is not jump.label:
        return None
    targets = staying | jumping
    is_tangled = any(reads_of([x]) & (targets.keys() - {v}) for arm in (staying, jumping) for v, x in arm.items())
    if not 0 < len(targets) <= MOST_PICKED or is_tangled or jump.condition in targets:
        return None
    arms = (jumping, staying) if jump.outcome else (staying, jumping)
    return [
        SetVariable(v, Map("where", v.dtype, jump.condition, *(arm.get(v, v) for arm in arms))) for v in targets
    ], end


def _is_at(block: Block, place: int, label: Label) -> bool:
    return place < len(block) and block[place] is label


def _picks(block: Block) -> dict[Variable, Node]:
    """The assignments of plain values that open the block."""
    seen: dict[Variable, Node] = {}
    for each in takewhile(lambda each: type(each) is SetVariable, block):
        assert type(each) is SetVariable
        is_plain = type(each.value) in (Variable, Constant, LengthValue) and type(each.target) is not Memory
        if not is_plain or each.target in seen:
            break
        seen[each.target] = each.value
    return seen
