"""Which arrays of a routine are never stored, but computed where they are read."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from math import inf
from typing import NamedTuple

from ..ir.graph import Empty, Map, Node, Section, View, walk
from ..ir.lengths import is_surely
from ..ir.ops import OPS
from .routine import (
    Aliases,
    Block,
    Checkpoint,
    Define,
    Jump,
    Loop,
    Memory,
    Read,
    Routine,
    Statement,
    Store,
    values_of,
)

CHEAP = 1  # the cost of an element that is sooner worked out twice than stored


class Enclosed(NamedTuple):
    statement: Statement
    loops: tuple[int, ...]  # the places of the loops around it


def inlined_arrays(routine: Routine, aliases: Aliases) -> dict[Memory, Define]:
    """Those that are cheap or read once, while their sources are unchanged. A checkpoint makes a copy for itself."""
    placed: list[Enclosed] = []
    _flatten(routine.body, (), placed)
    uses: defaultdict[Node, list[tuple[int, Node]]] = defaultdict(list)
    for place, (statement, _) in enumerate(placed):
        for node in walk(values_of(statement)[type(statement) is Define :]):
            uses[node.memory if type(node) is Read else node].append((place, node))
    stores = [(place, each.target.memory) for place, (each, _) in enumerate(placed) if type(each) is Store]
    written = {memory for _, memory in stores}

    inlined: dict[Memory, Define] = {}
    sources: dict[Memory, set[Memory]] = {}
    costs: dict[Memory, float] = {}
    for place, (statement, loops) in enumerate(placed):
        if type(statement) is not Define or (memory := statement.target.memory) in written:
            continue
        nodes = walk([statement.value])
        read = set().union(*(sources.get(node.memory, {node.memory}) for node in nodes if type(node) is Read))
        hot = [(at, node) for at, node in uses[memory] if type(placed[at].statement) is not Checkpoint]
        last = max((at for at, _ in uses[memory]), default=place)
        until = max(
            last, *(_end_of(placed, inner) for at, _ in uses[memory] for inner in placed[at].loops[len(loops) :]), place
        )
        is_clobbered = any(
            place < at < until and (target is source if routine.is_linear else aliases.may_overlap(target, source))
            for at, target in stores
            for source in read
        )
        cost = sum(costs.get(node.memory, 0) if type(node) is Read else _cost(node) for node in nodes)
        is_repeated = (
            cost > CHEAP and not all(_are_exclusive(placed, a, b) for (a, _), (b, _) in pairwise(hot))
        ) or any(len(placed[at].loops) > len(loops) for at, _ in hot)
        is_free = not read and len(nodes) <= 2
        leaves_loop = any(placed[at].loops[: len(loops)] != loops for at, _ in uses[memory])
        if is_clobbered or leaves_loop or (is_repeated and not is_free) or any(isinstance(n, Empty) for n in nodes):
            continue
        if all(type(node) is Read and region_within(statement.target, node) for _, node in hot):
            inlined[memory], sources[memory], costs[memory] = statement, read, cost
    return inlined


def _cost(node: Node) -> float:
    """Of working one element out again."""
    if type(node) is Map:
        return OPS[node.op].cost if node.shape else 0
    return inf if node.operands and type(node) is not View else 0


def _are_exclusive(placed: list[Enclosed], first: int, second: int) -> bool:
    """Whether the path from one statement jumps over another, and all that lies between."""
    between = [each.statement for each in placed[first:second]]
    jump = next((each for each in between if type(each) is Jump), None)
    return jump is not None and jump.condition is None and not any(each is jump.label for each in between)


def _end_of(placed: list[Enclosed], loop: int) -> int:
    return 1 + max(at for at, each in enumerate(placed) if loop in each.loops)


def _flatten(block: Block, loops: tuple[int, ...], placed: list[Enclosed]) -> None:
    for statement in block:
        placed.append(Enclosed(statement, loops))
        if type(statement) is Loop:
            _flatten(statement.body, (*loops, len(placed) - 1), placed)


def region_within(whole: Read, part: Read) -> Section | None:
    """The elements of a dense array that `part` reads, if it is a vector or each axis of `part` is one of its own."""
    axes = [axis for axis, n in enumerate(whole.shape) if not is_surely(n, 1)]
    steps = [[0] * len(part.shape) for _ in whole.shape]
    starts = [0] * len(whole.shape)
    if len(axes) == 1:
        starts[axes[0]], steps[axes[0]] = part.offset, list(part.strides)
    elif is_surely(part.offset, 0):
        for k, (n, stride) in enumerate(zip(part.shape, part.strides, strict=True)):
            if not (is_surely(n, 1) or is_surely(stride, 0)):
                same = [a for a in axes if is_surely(whole.shape[a], n) and is_surely(whole.strides[a], stride)]
                if not same:
                    return None
                steps[same[0]][k] = 1
                axes.remove(same[0])
    else:
        return None
    return Section(part.shape, tuple(starts), tuple(map(tuple, steps)))
