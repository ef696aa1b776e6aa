"""What a scatter asks of the loops that it runs in."""

from __future__ import annotations

from .affine import Affine, Index, broadcast_from, loops_of, through
from .graph import DType, Iota, Node, Scatter, View
from .ops import can_fold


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


def can_be_atomic(op: str, dtype: DType) -> bool:
    """A GPU swaps 8 bytes at most, but it can add to each part of a complex number by itself."""
    return dtype.itemsize <= 8 or op in ("copy", "pack", "add")


def is_ordered(node: Scatter) -> bool:
    """Whether the order of the values that meet at an element can change the result."""
    return node.dtype.kind in "fc" or not can_fold(node.op, node.dtype)
