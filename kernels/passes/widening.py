"""Computes in float64 the rows whose terms cancel too far for float32, as SciPy does."""

from __future__ import annotations

import numpy as np

from ..ir.graph import Map, Node, cast
from ..ir.ops import IN_DOUBLE

DOUBLE = np.dtype(np.float64)


def is_too_narrow(node: Node) -> bool:
    return isinstance(node, Map) and node.op in IN_DOUBLE and node.dtype != DOUBLE


def widened(node: Map) -> Node:
    return cast(Map(node.op, DOUBLE, *(cast(operand, DOUBLE) for operand in node.operands)), node.dtype)
