"""Chooses how each matrix product runs: as a reduction, or on register tiles, packed or in place."""

from __future__ import annotations

import operator
from math import prod

import numpy as np

from ..ir.graph import (
    Constant,
    Empty,
    Graph,
    Input,
    Map,
    Matmul,
    Node,
    Panels,
    Reduce,
    Section,
    Update,
    View,
    cast,
    walk,
)
from ..ir.lengths import greatest, least, steps_in
from ..ir.products import CACHED_BYTES, TILE_ROWS, is_far, matrix_bytes
from ..ir.regions import (
    Span,
    arrangement,
    beneath,
    box,
    broadcast,
    dense_strides,
    flipped,
    strides_through,
    upto,
    view,
    whole,
    with_new_axis,
)
from ..ir.rewriting import rewrite
from ..ir.target import Target
from .reshapes import reshape

THIN = 4  # an axis this short would leave most of a register tile idle
FEW_ROWS = 32
SMALL_BYTES = 1 << 18  # a matrix this small is transposed sooner than a kernel is launched for that
DEPTH_SHARE = 512
STRIP = 128
DEEP_INTEGERS = 32  # from this depth, CuPy's tiled kernel for integers beats a reduction
FLOAT32 = np.dtype(np.float32)


def lower_products(graph: Graph, target: Target) -> Graph:
    def rule(node: Node) -> Node:
        if not isinstance(node, Matmul):
            return node
        left, right = node.operands
        return _gram(left, target) if right is flipped(left) and not target.is_gpu else _product(left, right, target)

    has_products = any(isinstance(node, Matmul) for node in walk(graph.roots))
    return graph.with_roots(rewrite(graph.roots, rule)) if has_products else graph


def _product(left: Node, right: Node, target: Target) -> Node:
    plain = Matmul(left, right)
    dtype, (*batch, rows, columns), depth = plain.dtype, plain.shape, left.shape[-1]
    if not depth:
        return broadcast(Constant(0, dtype), plain.shape)
    # A stack of short matrices is one tall matrix. CuPy has tensor cores only for a product that is no stack.
    is_gpu_half = target.is_gpu and dtype == np.float16
    if batch and len(right.shape) == 2 and (is_gpu_half or rows < FEW_ROWS) and depth > THIN:
        tall = _product(reshape(left, (prod(left.shape[:-1]), depth)), right, target)
        row_steps = (*dense_strides((*batch, rows), range(len(batch) + 1)), 0)
        return view(tall, Section(plain.shape, (0, 0), (row_steps, whole(plain.shape).steps[-1])))
    row_stride = _row_stride(right)
    is_thin = (
        depth <= THIN
        or rows <= (1 if row_stride else THIN)
        or (columns <= THIN and (columns <= 1 or depth <= 4 * THIN))
    )
    if dtype == np.float16 and (is_thin or not target.is_gpu):
        return cast(_product(cast(left, FLOAT32), cast(right, FLOAT32), target), dtype)
    is_for_cupy = target.is_gpu and dtype.kind in "iu" and not batch and depth >= DEEP_INTEGERS
    if is_thin or not (dtype.kind in "fc" or is_for_cupy):
        return _as_reduction(left, right)
    if target.is_gpu:  # cuBLAS takes every type and shape as it is
        return plain
    if dtype.kind == "c":
        return _in_real_parts(left, right, target)
    if depth >= 8 * DEPTH_SHARE and prod(batch) * rows * columns <= 256 * 256:
        return _shared_by_depth(left, right, target)
    rows_for_each = prod(plain.shape[:-1]) // prod(right.shape[:-2])
    return plain if _is_used_in_place(right, rows_for_each) else _packed(left, right, target)


def _is_used_in_place(right: Node, rows: int) -> bool:
    """Each task packs the panels that it meets as it goes. Only a transpose is better done once for many tasks."""
    if _row_stride(right):
        return True
    is_seldom = matrix_bytes(right) <= SMALL_BYTES or rows <= 2 * (TILE_ROWS if is_far(right) else FEW_ROWS)
    return is_seldom and bool(_row_stride(flipped(right)))


def _packed(left: Node, right: Node, target: Target) -> Matmul:
    return Matmul(left, Panels(right, target.panel_width(left.dtype)))


def _row_stride(matrix: Node) -> int | None:
    """If the matrix is in memory with dense rows, how far apart they are."""
    source = beneath(matrix)
    if not isinstance(source, Input):
        return None
    strides = strides_through(matrix.region, source.strides) if isinstance(matrix, View) else source.strides
    return abs(strides[-2]) if strides[-1] == 1 else None


def _as_reduction(left: Node, right: Node) -> Node:
    """With axes (..., rows, depth, columns)."""
    terms = (with_new_axis(left, -1), with_new_axis(right, -3))
    products = Map("multiply", left.dtype, *terms)
    fold = Reduce("add", products, (len(products.shape) - 2,))
    if left.shape[-1] > 1:
        return fold
    only = view(products, arrangement(fold.shape, [*range(len(fold.shape) - 1), None, len(fold.shape) - 1]))
    return Map("add", left.dtype, Constant(0, left.dtype), only)


def _in_real_parts(left: Node, right: Node, target: Target) -> Node:
    real = np.finfo(left.dtype).dtype
    (a, b), (c, d) = ([Map(part, real, x) for part in ("real", "imag")] for x in (left, right))
    parts = [
        Map("subtract", real, _product(a, c, target), _product(b, d, target)),
        Map("add", real, _product(a, d, target), _product(b, c, target)),
    ]
    return Map("complex", left.dtype, *parts)


def _gram(left: Node, target: Target) -> Node:
    """`x @ x.T`, exactly symmetric: a real product sums all its elements in one order, and real `*` commutes."""
    if left.dtype.kind == "c":  # complex `*` does not, as it uses FMA
        real = np.finfo(left.dtype).dtype
        a, b = (Map(part, real, left) for part in ("real", "imag"))
        squares, cross = (_gram(a, target), _gram(b, target)), _product(a, flipped(b), target)
        return Map("complex", left.dtype, Map("subtract", real, *squares), Map("add", real, cross, flipped(cross)))
    side, depth = left.shape[-2:]
    if depth >= DEPTH_SHARE // 2 and side >= 2 * STRIP:
        return _mirrored(left, target)
    return _product(left, flipped(left), target)


def _mirrored(left: Node, target: Target) -> Node:
    """`x @ x.T` in strips of columns, each down to the diagonal and then mirrored: about half the work."""
    *batch, side, _ = left.shape
    stack, width = list(map(upto, batch)), operator.index(max(side // (8 * STRIP), 1)) * STRIP
    result: Node = Empty(left.dtype, (*batch, side, side))
    for start in range(0, steps_in(side, width) * width, width):
        columns = Span(start, min(start + width, side))
        strip = _product(_sliced(left, -2, upto(columns.stop)), flipped(_sliced(left, -2, columns)), target)
        result = Update(result, box([*stack, upto(columns.stop), columns]), strip)
        if start:
            result = Update(result, box([*stack, columns, upto(start)]), flipped(_sliced(strip, -2, upto(start))))
    return result


def _shared_by_depth(left: Node, right: Node, target: Target) -> Node:
    """A small product of long rows has too few tiles to share out, so it becomes a sum of shallower products."""
    depth, dtype = left.shape[-1], left.dtype
    share = depth // 256
    if not isinstance(beneath(right), Input):  # a task computes its share into scratch, which should stay in cache
        share = least(share, CACHED_BYTES // (2 * right.shape[-1] * dtype.itemsize))
    share = greatest(share, DEPTH_SHARE)
    count = depth // share
    stacks = Matmul(_stacked(left, -1, count, share), _stacked(right, -2, count, share))
    if not _is_used_in_place(stacks.operands[1], 0):
        stacks = _packed(stacks.operands[0], stacks.operands[1], target)
    total = Reduce("add", stacks, (len(stacks.shape) - 3,))
    if count * share == depth:
        return total
    rest = Span(count * share, depth)
    return Map("add", dtype, total, _product(_sliced(left, -1, rest), _sliced(right, -2, rest), target))


def _stacked(matrix: Node, axis: int, count: int, share: int) -> Node:
    """The start of `axis`, cut into a stack of `count` matrices."""
    part = with_new_axis(_sliced(matrix, axis, upto(share)), -3)
    shape = (*part.shape[:-3], count, *part.shape[-2:])
    steps = [list(row) for row in arrangement(shape, [*range(len(shape) - 3), len(shape) - 2, len(shape) - 1]).steps]
    steps[axis][-3] = share
    return view(matrix, Section(shape, (0,) * len(steps), tuple(map(tuple, steps))))


def _sliced(node: Node, axis: int, part: Span) -> Node:
    ranges = list(map(upto, node.shape))
    ranges[axis] = part
    return view(node, box(ranges))
