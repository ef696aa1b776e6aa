"""Bounds on an integer node's values, which spare an index or an assignment its run-time check."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from itertools import product
from math import prod
from typing import TypeAlias

import numpy as np

from .graph import INDEX, Constant, Gather, Iota, LengthValue, Map, Node, Reduce, Reshape, View
from .lengths import greatest, least, proves
from .sorts import Sort

Range: TypeAlias = tuple[int, int]
Holds: TypeAlias = Callable[[int], bool]  # whether a length may be relied on to be 0 or more

_DEPTH = 6  # how far back to look: giving up only costs a check

# These are monotonic in each operand, so their extremes are at the corners of their operands' ranges.
_MONOTONIC = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "minimum": least,
    "maximum": greatest,
    "clip": lambda value, low, high: least(greatest(value, low), high),
    "cast": lambda value: value,
    "copy": lambda value: value,
}


def value_range(node: Node, holds: Holds = proves, depth: int = _DEPTH) -> Range:
    """The least and the greatest value that a bool or integer `node` can hold."""
    low, high = (0, 1) if node.dtype.kind == "b" else (np.iinfo(node.dtype).min, np.iinfo(node.dtype).max)
    found = _derived_range(node, holds, depth - 1) if depth and node.dtype.kind != "b" else None
    may_wrap = found is None or (isinstance(node, Map) and not (holds(found[0] - low) and holds(high - found[1])))
    return (low, high) if found is None or may_wrap else found


def _derived_range(node: Node, holds: Holds, depth: int) -> Range | None:
    match node:
        case Constant():
            return int(node.value), int(node.value)
        case LengthValue():
            return node.length, node.length
        case Iota():
            return 0, node.size - 1
        case Sort(op="argsort"):
            return 0, node.shape[node.axis] - 1
        case View() | Reshape() | Gather() | Sort():
            return value_range(node.operands[0], holds, depth)
        case Reduce(op="argmax" | "argmin") if node.dtype == INDEX:
            return 0, prod(node.operands[0].shape[axis] for axis in node.axes) - 1
        case Map() if all(operand.dtype.kind in "biu" for operand in node.operands):
            return _map_range(node.op, holds, [value_range(operand, holds, depth) for operand in node.operands])
    return None


def _map_range(op: str, holds: Holds, ranges: list[Range]) -> Range | None:
    if op in _MONOTONIC:
        corners = [_MONOTONIC[op](*corner) for corner in product(*ranges)]  # type: ignore[operator]
    elif op == "floor_divide" and holds(ranges[1][0] - 1) and holds(ranges[1][1] - 1):
        corners = [value // divisor for value, divisor in product(*ranges)]
    elif op == "remainder" and holds(ranges[1][0] - 1):
        corners = [0, ranges[1][1] - 1]
    elif op == "bitwise_and" and any(holds(low) for low, _ in ranges):
        corners = [0, reduce(least, [high for low, high in ranges if holds(low)])]
    elif op == "where":
        corners = [*ranges[1], *ranges[2]]
    else:
        return None
    return reduce(least, corners), reduce(greatest, corners)
