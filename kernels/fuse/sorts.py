"""How a sort joins a group. It is a fold whose value is a whole row of ranks, from which each use takes its own."""

from __future__ import annotations

from math import prod

from ..ir.affine import ZERO, Index, along, broadcast_from, loops_of
from ..ir.graph import Node
from ..ir.nest import Loops
from ..ir.sorts import Ranked
from .group import Use

FEWEST_SIDE_BY_SIDE = 32  # rows
LONGEST_SIDE_BY_SIDE = 1 << 14


def shared_use(node: Node, use: Use) -> Use:
    """What stands for all the uses that are served by computing the node once."""
    if not isinstance(node, Ranked):
        return use
    return Use(use.group, (*use.at[: node.axis], ZERO, *use.at[node.axis + 1 :]))


def try_ranks_inside(node: Ranked, use: Use) -> bool:
    rows = loops_of(shared_use(node, use).at)
    return use.group.try_order(rows, loops_of(use.at) - rows)


def enter_sort(node: Ranked, use: Use, around: Loops) -> tuple[list[tuple[Node, Index]], Loops]:
    """Where the operands are wanted, and inside which loops."""
    group, row = shared_use(node, use)
    free, length = loops_of(row), node.operands[0].shape[node.axis]
    if (node, row) not in group.sorts:
        # A short row may share its loop with the passes beside it. A long one's might have to be cut into chunks.
        (loop,) = group.fold_loops(free, (length,), around - group.scattered) if node.op.endswith("sort") else [None]
        if loop is None or not group.try_order(free, frozenset([loop])):
            loop = group.new_loop(length)
        own = loops_of((along(loop),))
        group.try_order(free, own)
        group.folds.append((free, own))
        group.uncuttable |= own
        group.sorts[node, row] = (*row[: node.axis], along(loop), *row[node.axis + 1 :])
    index = group.sorts[node, row]
    return [(operand, broadcast_from(operand.shape, index)) for operand in node.operands], loops_of(index)


def has_a_row_to_a_lane(node: Ranked) -> bool:
    """Lanes that share a row each keep ranks of their own, which pays only if rows are few or very long."""
    if node.op.endswith("sort"):
        return True
    rows = prod(length for axis, length in enumerate(node.shape) if axis != node.axis)
    return rows >= FEWEST_SIDE_BY_SIDE and node.operands[0].shape[node.axis] <= LONGEST_SIDE_BY_SIDE
