"""What a matrix product asks of the group that it is computed in."""

from __future__ import annotations

from math import prod

from ..ir.affine import Index, along, broadcast_from, covers, loops_of
from ..ir.graph import Matmul, Node, Panels, Update
from ..ir.nest import Loops
from ..ir.products import TILE_ROWS, is_far, matrix_bytes
from ..ir.regions import beneath
from .group import Group, Use
from .traits import FORBIDDING_COST, Traits

LARGE = 1 << 15  # elements
FEW_ROWS = 48
LONG_SIDE = 256  # with this many multiplications for each element, a trip through memory costs little
LONGEST_ROW = 1 << 20  # bytes; a few such rows are the most that a task's scratch should hold
LARGEST_STAGED = 2 << 20  # bytes
FEWEST_TASKS = 8


def why_no_product(node: Matmul, use: Use, around: Loops) -> str | None:
    """A product is made a tile at a time, so tasks must be free to take its rows in blocks."""
    (group, index), right = use, node.operands[1]
    batch, rows, columns = loops_of(index[:-2]), loops_of(index[-2:-1]), loops_of(index[-1:])
    free = batch | rows | columns
    if not covers(index, node.shape, group.extents) or free & group.unrolled or around - free - group.unrolled:
        return "the product is not read tile by tile"
    if any(not rows <= outer for outer, _ in group.folds) and not group.can_cut_folds(rows):
        return "what follows needs all the rows of the product"
    if any(columns & own for _, own in group.folds):
        if node.shape[-1] * node.dtype.itemsize > LONGEST_ROW:
            return "the rows of the product are too long to keep in cache"
        if is_far(right) and right.shape[-2] >= LONG_SIDE:
            return "what follows takes a few whole rows at a time, and each few would fetch the right operand again"
    if not group.try_order(batch, rows | columns):
        return "the product is not read tile by tile"
    group.pinned |= free
    group.product_rows |= rows
    return None


def read_whole_by(node: Matmul, group: Group, left: Traits) -> tuple[Node, ...]:
    """The operands that must be in memory. If tasks share out the columns, each wants the same rows on the left."""
    if _stages_right(node, group):
        return ()
    rows, right = node.shape[-2], node.operands[1]
    is_packed = bool(group.roots) and isinstance(group.roots[0].node, Panels)
    is_chained = is_packed and left.cost >= FORBIDDING_COST
    is_wide = is_far(right) and node.shape[-1] >= LONG_SIDE
    return node.operands if is_wide or (right.size > LARGE and (rows < FEW_ROWS or is_chained)) else (right,)


def _stages_right(node: Matmul, group: Group) -> bool:
    """Whether each task is to take one whole product of a stack, and compute its right operand into scratch."""
    stack, right = node.shape[:-2], node.operands[1]
    if group.roots or not isinstance(right, Panels) or right.shape[:-2] != stack or prod(stack) < FEWEST_TASKS:
        return False
    return node.shape[-2] <= TILE_ROWS and all(matrix_bytes(x) <= LARGEST_STAGED for x in (node, *node.operands))


def enter_product(node: Matmul, use: Use) -> tuple[list[tuple[Node, Index]], Loops]:
    group, (*batch, row, column) = use
    left, right = node.operands
    depth = along(group.new_loop(left.shape[-1]))
    index = (*broadcast_from(left.shape[:-2], tuple(batch)), row, depth)
    stack, rows, own = loops_of(tuple(batch)), loops_of((row,)), loops_of((depth,))
    group.try_order(stack, rows, own)
    group.folds.append((stack | rows, own))
    group.uncuttable |= own
    group.pinned |= own
    staged = [(right, (*batch, depth, column))] if _stages_right(node, group) else []
    return [(left, index), *staged], stack | rows | own


def writes_product(node: Node) -> bool:
    """Such writes, as of attention's heads, gain nothing from one kernel. Apart, those that are alike share code."""
    return isinstance(node, Update) and isinstance(beneath(node.operands[1]), Matmul)
