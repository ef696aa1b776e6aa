"""What a scatter asks of the loops that it runs in."""

from __future__ import annotations

from ..ir.affine import Affine, Index, broadcast_from, loops_of, through
from ..ir.graph import Iota, Node, Scatter, View
from ..ir.ops import can_fold
from .group import Group


def counted(index: Node, at: Index) -> Affine | None:
    """The value of an index that only counts, as one that stands for a slice does."""
    if isinstance(index, View):
        return counted(index.operands[0], through(index.region, at))
    return at[0] if isinstance(index, Iota) else None


def collisions(node: Scatter, at: Index) -> list[int]:
    """The loops along which two values may go to one element, in the domain's order."""
    counts = [counted(index, broadcast_from(index.shape, at)) for index in node.operands[2:]]
    apart = {count.steps[0][0] for count in counts if count and len(count.steps) == 1}
    return [] if node.op == "pack" else [loop for position in at for loop in loops_of((position,)) - apart]


def is_ordered(node: Scatter) -> bool:
    """Whether the order of the values that meet at an element can change the result."""
    return node.dtype.kind in "fc" or not can_fold(node.op, node.dtype)


def can_join(node: Node, group: Group) -> bool:
    """Whether a node is a scatter that can share the loops of a group's, with no loss of threads or of order."""
    first = group.roots[0].node
    if not (isinstance(node, Scatter) and isinstance(first, Scatter)):
        return False
    is_in_order = len(node.domain) < 2 or is_ordered(first) or not is_ordered(node)
    is_alike = (node.domain, node.chunk) == (first.domain, first.chunk)
    return is_in_order and is_alike and collisions(node, group.index) == collisions(first, group.index)
