"""Gives a scatter of many values into few elements private bins, so that threads can share it.

The domain is cut into chunks, each with a copy of the bins, and a fold then merges the copies. The chunks follow from
the size classes alone, so the bits do not depend on the threads.
"""

from __future__ import annotations

from math import prod

from ..ir.graph import Constant, Graph, Map, Node, Reduce, Scatter, rewrite
from ..ir.lengths import rounded_up, steps_in
from ..ir.nest import size_class
from ..ir.ops import can_fold, has_exact_identity, identity
from ..ir.regions import broadcast
from .simplify import is_zeros

MOST_CHUNKS = 64
FEWEST_VALUES = 1 << 14  # in a chunk
VALUES_PER_BIN = 4  # in a chunk, at least: its bins must be filled first and merged afterwards
CHUNK_STEP = 32


def privatise_bins(graph: Graph) -> Graph:
    return graph.with_roots(rewrite(graph.roots, lambda node: _privatised(node) if isinstance(node, Scatter) else node))


def _privatised(node: Scatter) -> Node:
    op, dtype, (base, *operands) = node.op, node.dtype, node.operands
    rounds_each_step = dtype.name == "float16" or (op == "multiply" and dtype.kind in "fc")
    can_regroup = can_fold(op, dtype) and has_exact_identity(op, dtype) and not rounds_each_step
    if not can_regroup or prod(node.domain) < 2 * FEWEST_VALUES:
        return node
    values, bins = (prod(map(size_class, shape)) for shape in (node.domain, node.shape))
    chunks = min(values // max(VALUES_PER_BIN * bins, FEWEST_VALUES), MOST_CHUNKS)
    axis = next((k for k, length in enumerate(node.domain) if size_class(length) >= 2 * CHUNK_STEP), None)
    if chunks < 2 or axis is None:
        return node
    chunks = min(chunks, size_class(node.domain[axis]) // CHUNK_STEP)
    length = rounded_up(steps_in(node.domain[axis], chunks), CHUNK_STEP)
    empty = broadcast(Constant(identity(op, dtype), dtype), (chunks, *node.shape))
    total = Reduce(op, Scatter(op, empty, *operands, chunk=(axis, length)), (0,))
    if op != "add" or dtype.kind not in "fc":
        return Map(op, dtype, base, total)
    # An empty sum is 0.0, and adding that would turn an untouched -0.0 into 0.0.
    return total if is_zeros(base) else Map("subtract", dtype, base, Map("subtract", dtype, Constant(0, dtype), total))
