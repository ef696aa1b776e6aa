"""Hands large matrix products to NumPy's BLAS, on a processor where that outruns our register tiles."""

from __future__ import annotations

from ..ir.graph import Graph, Input, Map, Matmul, Node, View
from ..ir.library import library_call
from ..ir.regions import beneath, flipped, strides_through
from ..ir.rewriting import rewrite
from ..ir.target import Target

SHORTEST_SIDE = 128  # from here on, the work on each element dwarfs the trip through memory that fusion would save


def hand_to_blas(graph: Graph, target: Target) -> Graph:
    def rule(node: Node) -> Node:
        if not isinstance(node, Matmul) or len(node.shape) != 2 or node.dtype.char not in "fdFD":
            return node
        left, right = node.operands
        if not all(side >= SHORTEST_SIDE for side in (*node.shape, left.shape[-1])):
            return node
        # NumPy makes `x @ x.T` exactly symmetric if it sees one array on both sides.
        operands = _dense(left), flipped(_dense(left)) if right is flipped(left) else _dense(right)
        return library_call("matmul", operands)[0]

    return graph.with_roots(rewrite(graph.roots, rule)) if target.has_faster_blas else graph


def _dense(matrix: Node) -> Node:
    """With dense rows or columns that follow one another. On any other layout NumPy may not call BLAS."""
    source = beneath(matrix)
    if isinstance(source, Input):
        strides = strides_through(matrix.region, source.strides) if isinstance(matrix, View) else source.strides
        is_dense = any(strides[axis] == 1 and strides[1 - axis] >= matrix.shape[axis] for axis in (1, 0))
    else:
        is_dense = source is matrix or source is flipped(matrix)
    return matrix if is_dense else Map("copy", matrix.dtype, matrix)
