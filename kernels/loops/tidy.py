"""Takes out of a routine what nothing needs: values that are never read, and jumps that change nothing."""

from __future__ import annotations

from collections import defaultdict

from ..ir.graph import walk
from .routine import (
    Aliases,
    Allocate,
    Bail,
    Block,
    Checkpoint,
    ForeignCall,
    Jump,
    Label,
    Loop,
    Routine,
    SetVariable,
    Statement,
    Variable,
    reads_of,
    statements,
    target_of,
    values_of,
)


def tidy(routine: Routine) -> Routine:
    body, size = routine.body, None
    while size != (size := sum(1 for _ in statements(body, checkpoints=True))):
        everything = list(statements(body, checkpoints=True))
        bails = {each.checkpoint for each in everything if type(each) is Bail}
        body = _without_idle_jumps(_kept(body, _needed(everything), bails, may_pause=False), _shortcuts(body))
        body = _without_idle_labels(body, {each.label for each in statements(body, True) if type(each) is Jump})
    return routine._replace(body=body)


def _needed(everything: list[Statement]) -> set[Variable]:
    """The variables that an effect or a decision depends on."""
    sources: defaultdict[Variable | None, set[Variable]] = defaultdict(set)
    for each in everything:
        sources[target_of(each) if _is_pure(each) else None] |= reads_of(values_of(each))
    return set(walk(sources[None], sources.__getitem__))


def _is_pure(statement: Statement) -> bool:
    return type(statement) is Allocate or (type(statement) is SetVariable and type(statement.value) is not ForeignCall)


def _kept(block: Block, needed: set[Variable], bails: set[int], may_pause: bool) -> Block:
    kept: list[Statement] = []
    for place, each in enumerate(block):
        if type(each) is Checkpoint and each.number not in bails and not (may_pause and place == 0):
            continue
        if type(each) is Loop or type(each) is Checkpoint:
            each = each._replace(body=_kept(each.body, needed, bails, may_pause=type(each) is Loop))
        is_idle = type(each) is Loop and each.counter and not each.body
        is_idle = is_idle or (type(each) is SetVariable and each.target is each.value)
        if not (is_idle or (_is_pure(each) and target_of(each) not in needed)):
            kept.append(each)
    return tuple(kept)


def _shortcuts(block: Block) -> dict[Label, Label]:
    """Where a jump to each label may go instead, because only a label or a jump follows it."""
    found: dict[Label, Label] = {}
    for each, after in reversed(list(zip(block, (*block[1:], None), strict=False))):
        if type(each) is Loop:
            found |= _shortcuts(each.body)
        elif type(each) is Label and (type(after) is Label or (type(after) is Jump and after.condition is None)):
            onward = after if isinstance(after, Label) else after.label
            found[each] = found.get(onward, onward)
    return found


def _without_idle_jumps(block: Block, shortcuts: dict[Label, Label]) -> Block:
    kept: list[Statement] = []
    for each in block:
        if type(each) is Loop:
            each = each._replace(body=_without_idle_jumps(each.body, shortcuts))
        elif type(each) is Jump:
            each = each._replace(label=shortcuts.get(each.label, each.label))
        while type(each) is Label and kept and type(last := kept[-1]) is Jump and last.label is each:
            kept.pop()
        if type(each) is Label and _jumps_over_a_jump(kept[-2:], each):
            kept[-2:] = [Jump(kept[-1].label, kept[-2].condition, not kept[-2].outcome)]  # type: ignore[union-attr]
        is_reached = not (kept and isinstance(last := kept[-1], Jump | Bail) and last.condition is None)
        if is_reached or type(each) is Label:
            kept.append(each)
    return tuple(kept)


def _jumps_over_a_jump(pair: list[Statement], label: Label) -> bool:
    return [type(each) for each in pair] == [Jump, Jump] and pair[0].label is label and not pair[1].condition  # type: ignore[union-attr]


def _without_idle_labels(block: Block, targets: set[Label]) -> Block:
    return tuple(
        each._replace(body=_without_idle_labels(each.body, targets)) if type(each) is Loop else each
        for each in block
        if type(each) is not Label or each in targets
    )


def holders(routine: Routine) -> dict[Variable, list[Variable]]:
    """For each allocation, the variables that may still point to a block that it gave out before."""
    aliases = Aliases(routine)
    found: defaultdict[Variable, list[Variable]] = defaultdict(list)
    for holder in aliases.sources:
        for block in aliases.blocks(holder):  # type: ignore[arg-type]
            found[block].append(holder)
    return found
