"""What the stages that plan a matrix product agree on."""

from __future__ import annotations

from math import prod

from .graph import Node

TILE_ROWS = 264  # the most that one task takes
CACHED_BYTES = 1 << 20


def matrix_bytes(stack: Node) -> int:
    return prod(stack.shape[-2:]) * stack.dtype.itemsize


def is_far(right: Node) -> bool:
    """Whether each task that multiplies by it must fetch it from beyond its core's own cache."""
    return matrix_bytes(right) > CACHED_BYTES
