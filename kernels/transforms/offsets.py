"""Finds the offsets that cancel, such as the maximum that a stable softmax subtracts. They need no cotangent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from ..ir.graph import Map, Node, Reduce, View
from ..ir.lengths import is_surely
from ..ir.regions import arrangement, beneath, view
from .algebra import repeated_axes, spread
from .tangents import varying_operands


class _Effect(NamedTuple):
    """What adding `c` to the offset does to a node: it adds `weight * c`, or multiplies by the exponential of that."""

    is_factor: bool
    weight: int
    where: Node  # the element of the offset that each element feels, as a view of the offset


_SIGNS = {"add": (1, 1), "subtract": (1, -1), "negative": (-1,), "exp": (1,), "cast": (1,)}
_POWERS = {"multiply": (1, 1), "divide": (1, -1), "log": (1,), "cast": (1,)}


def idle_offsets(order: Sequence[Node], roots: Collection[Node]) -> set[Node]:
    """The nodes that are subtracted inside an `exp`, and whose value makes no difference to `roots`."""
    users: defaultdict[Node, list[int]] = defaultdict(list)
    offsets = set()
    for place, node in enumerate(order):
        for operand in varying_operands(node):
            users[operand].append(place)
        match node:
            case Map(op="exp", operands=(Map(op="subtract", operands=(_, offset)),)):
                offsets.add(beneath(offset))
    return {offset for offset in offsets if _cancels(offset, order, users, roots)}


def _cancels(offset: Node, order: Sequence[Node], users: Mapping[Node, list[int]], roots: Collection[Node]) -> bool:
    effects, pending = {offset: _Effect(False, 1, offset)}, sorted(users[offset])
    while pending:
        if (node := order[heappop(pending)]) in effects:
            continue
        if (effect := _effect_on(node, effects)) is None:
            return False
        if effect.weight:
            effects[node] = effect
            for place in users[node]:
                heappush(pending, place)
    return effects.keys().isdisjoint(roots)


def _effect_on(node: Node, effects: Mapping[Node, _Effect]) -> _Effect | None:
    """None if it is of no simple kind."""
    felt = [(k, effects[operand]) for k, operand in enumerate(node.operands) if operand in effects]
    if not felt:
        return None
    is_factor, weight, where = felt[0][1]
    if isinstance(node, View):
        return _Effect(is_factor, weight, view(where, node.region))
    if isinstance(node, Reduce) and node.op == "add" and is_factor:
        still = repeated_axes(where.region) if isinstance(where, View) else ()
        if not all(axis in still or is_surely(where.shape[axis], 1) for axis in node.axes):
            return None
        kept = [axis for axis in range(len(where.shape)) if axis not in node.axes]
        axes = [kept.index(axis) if axis in kept else None for axis in range(len(where.shape))]
        return _Effect(True, weight, view(where, arrangement(node.shape, axes)))
    if (
        not isinstance(node, Map)
        or node.op not in (rules := _POWERS if is_factor else _SIGNS)
        or node.dtype.kind != "f"
    ):
        return None
    where = spread(where, node.shape)
    if any(each.is_factor != is_factor or spread(each.where, node.shape) is not where for _, each in felt):
        return None
    weight = sum(rules[node.op][k] * each.weight for k, each in felt)
    return _Effect(is_factor != (node.op in ("exp", "log")), weight, where)
