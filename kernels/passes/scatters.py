"""Gives a scatter of many values into few elements private bins, so that threads can share it.

The domain is cut into chunks, each with a copy of the bins, and a fold then merges the copies. The chunks follow from
the size classes alone, so the bits do not depend on the threads. On a GPU, where any threads can share a scatter, the
copies keep them from all waiting for the same few elements.
"""

from __future__ import annotations

from collections import Counter
from math import prod

from ..ir.affine import along
from ..ir.graph import Constant, Graph, Map, Node, Reduce, Scatter, walk
from ..ir.lengths import rounded_up, steps_in
from ..ir.nest import size_class
from ..ir.ops import can_regroup, identity
from ..ir.regions import broadcast
from ..ir.rewriting import rewrite_from
from ..ir.scatters import collisions
from ..ir.target import Target
from .simplify import is_zeros

MOST_CHUNKS, MOST_GPU_CHUNKS = 64, 8192
FEWEST_VALUES, FEWEST_GPU_VALUES = 1 << 14, 1 << 9  # in a chunk
FEW_GPU_BINS = 1 << 12  # among more, threads seldom meet
VALUES_PER_BIN = 4  # in a chunk, at least: its bins must be filled first and merged afterwards
CHUNK_STEP = 32


def privatise_bins(graph: Graph, target: Target) -> Graph:
    uses = Counter([*graph.roots, *(operand for node in walk(graph.roots) for operand in node.operands)])
    private: dict[Node, tuple[Node, Scatter]] = {}  # each scatter's base, and the scatter into its bins

    def rule(old: Node, node: Node) -> Node:
        if not isinstance(node, Scatter) or (bins := _into_bins(node, target)) is None:
            return node
        base, before = node.operands[0], old.operands[0]
        if before in private and uses[before] == 1 and _can_share(private[before][1], bins):
            base, earlier = private[before]
            bins = bins.with_operands((earlier, *bins.operands[1:]))
        private[old] = base, bins
        return _merged(base, bins)

    return graph.with_roots(rewrite_from(graph.roots, rule))


def _can_share(one: Scatter, other: Scatter) -> bool:
    """Whether they can take turns on the same bins. With one axis of collisions, unrolling cannot change the order."""
    everywhere = tuple(along(None if length == 1 else axis) for axis, length in enumerate(one.domain))
    is_alike = (one.op, one.domain, one.chunk) == (other.op, other.domain, other.chunk)
    return is_alike and all(len(collisions(each, everywhere)) == 1 for each in (one, other))


def _into_bins(node: Scatter, target: Target) -> Scatter | None:
    op, dtype = node.op, node.dtype
    if not can_regroup(op, dtype) or prod(node.domain) < 2 * FEWEST_VALUES:
        return None
    values, bins = (prod(map(size_class, shape)) for shape in (node.domain, node.shape))
    fewest, most = (FEWEST_GPU_VALUES, MOST_GPU_CHUNKS) if target.is_gpu else (FEWEST_VALUES, MOST_CHUNKS)
    chunks = min(values // max(VALUES_PER_BIN * bins, fewest), most)
    axis = next((k for k, length in enumerate(node.domain) if size_class(length) >= 2 * CHUNK_STEP), None)
    # On a GPU a chunk is one team's work, so there must be enough of them to fill the device.
    if (
        chunks < 2
        or axis is None
        or (target.is_gpu and (bins > FEW_GPU_BINS or chunks < min(values // fewest, most) // 4))
    ):
        return None
    chunks = min(chunks, size_class(node.domain[axis]) // CHUNK_STEP)
    length = rounded_up(steps_in(node.domain[axis], chunks), CHUNK_STEP)
    empty = broadcast(Constant(identity(op, dtype), dtype), (chunks, *node.shape))
    return Scatter(op, empty, *node.operands[1:], chunk=(axis, length))


def _merged(base: Node, bins: Scatter) -> Node:
    op, dtype, total = bins.op, bins.dtype, Reduce(bins.op, bins, (0,))
    if op != "add" or dtype.kind not in "fc":
        return Map(op, dtype, base, total)
    # An empty sum is 0.0, and adding that would turn an untouched -0.0 into 0.0.
    return total if is_zeros(base) else Map("subtract", dtype, base, Map("subtract", dtype, Constant(0, dtype), total))
