"""What fusion needs to know of the work beneath a node, gathered in one walk from the leaves up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

from ..ir.graph import (
    Axes,
    Carried,
    Constant,
    Empty,
    Gather,
    Input,
    Iota,
    LengthValue,
    Map,
    Matmul,
    Node,
    Overwrite,
    Pick,
    Recurrence,
    Reduce,
    Scan,
    View,
)
from ..ir.lengths import greatest
from ..ir.nest import op_cost
from ..ir.regions import dense_strides, order_of, strides_through
from ..ir.sorts import Ranked

LOAD_COST = 2
COSTLY_FOLD = 8  # terms: how many more a fold has changes no decision
FORBIDDING_COST = 10**9


class Traits(NamedTuple):
    cost: int  # instructions to compute one element again, from what is in memory anyway
    folded: int  # how many elements the nearest reduction beneath folds into each of its own; 0 with no reduction
    sources: int  # a bit for each slot beneath that holds more than a scalar
    source_size: int  # the elements of the largest array in memory beneath
    strides: tuple[int, ...]  # how the data beneath lies along each axis
    clobbered_by: Overwrite | None  # the first write to memory that the node reads

    @property
    def order(self) -> Axes:
        return order_of(self.strides)


def find_traits(order: Sequence[Node]) -> dict[Node, Traits]:
    position = {node: k for k, node in enumerate(order)}
    overwrites = {memory_of(node.operands[0]): node for node in reversed(order) if isinstance(node, Overwrite)}
    traits: dict[Node, Traits] = {}
    for node in order:
        below = [traits[operand] for operand in node.operands]
        strides = _strides(node, below)
        sources = 1 << node.slot if isinstance(node, Input) and node.shape else 0
        for operand in below:
            sources |= operand.sources
        if isinstance(node, (Input, Overwrite, Pick)):
            traits[node] = Traits(LOAD_COST, 0, sources, node.size, strides, overwrites.get(memory_of(node)))
            continue
        clobbered_by = min((t.clobbered_by for t in below if t.clobbered_by), key=position.__getitem__, default=None)
        source_size = reduce(greatest, (t.source_size for t in below)) if below else 1
        cost, folded = _work(node, traits)
        traits[node] = Traits(min(cost, FORBIDDING_COST), folded, sources, source_size, strides, clobbered_by)
    return traits


def memory_of(node: Node) -> Node | int:
    """What names a stored node's memory: several inputs may be windows on one slot."""
    return node.slot if isinstance(node, Input) else node


def _work(node: Node, traits: Mapping[Node, Traits]) -> tuple[int, int]:
    size = node.size
    match node:
        case Constant() | LengthValue() | Empty() | Iota():
            return 0, 0
        case Map() | View() | Gather():
            # What is broadcast is hoisted or stored on its own merits, so here it counts as a load.
            cost = sum(
                traits[x].cost if x.size >= size else min(traits[x].cost, LOAD_COST * bool(x.shape))
                for x in set(node.operands)
            )
            own = op_cost(node.op, node.dtype) if isinstance(node, Map) else 8 * isinstance(node, Gather)
            return cost + own, max((traits[x].folded for x in node.operands if x.size >= size), default=0)
        case Ranked():
            return (traits[node.operands[0]].cost + 1) * COSTLY_FOLD, node.operands[0].shape[node.axis]
        case Reduce():
            folded = prod(node.operands[0].shape[axis] for axis in node.axes)
            return (traits[node.operands[0]].cost + 1) * int(min(folded, COSTLY_FOLD)), folded
        case Scan() | Carried() | Matmul():
            return FORBIDDING_COST, 0
    return LOAD_COST, 0


def _strides(node: Node, below: Sequence[Traits]) -> tuple[int, ...]:
    match node:
        case Input():
            return node.strides
        case Ranked():
            return below[0].strides
        case View():
            return strides_through(node.region, below[0].strides)
        case Reduce():
            return tuple(stride for axis, stride in enumerate(below[0].strides) if axis not in node.axes)
        case Map() | Scan() | Recurrence() | Carried() | Overwrite():
            for operand, traits in zip(node.operands, below, strict=True):
                if operand.shape == node.shape and all(traits.strides):
                    return traits.strides
    return dense_strides(node.shape, range(len(node.shape)))
