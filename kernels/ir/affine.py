"""Positions in an array as affine functions of a kernel's loops. This is how views fuse with no copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from .graph import Section, Shape
from .nest import Loops


class Affine(NamedTuple):
    start: int
    steps: tuple[tuple[int, int], ...] = ()  # (loop, step), sorted, none of them 0

    @property
    def loop(self) -> int | None:
        """The loop, if this is one loop's own position and nothing else."""
        return self.steps[0][0] if self.start == 0 and len(self.steps) == 1 and self.steps[0][1] == 1 else None


Index: TypeAlias = tuple[Affine, ...]

ZERO = Affine(0)


def along(loop: int | None) -> Affine:
    return ZERO if loop is None else Affine(0, ((loop, 1),))


def combine(start: int, weights: Sequence[int], index: Index) -> Affine:
    """`start + weights · index`."""
    steps: dict[int, int] = {}
    for weight, position in zip(weights, index, strict=True):
        if weight:
            start += weight * position.start
            for loop, step in position.steps:
                steps[loop] = steps.get(loop, 0) + weight * step
    return Affine(start, tuple(sorted(pair for pair in steps.items() if pair[1])))


def through(region: Section, index: Index) -> Index:
    """Where a position of `region` lies in the region's base."""
    return tuple(combine(start, steps, index) for start, steps in zip(region.starts, region.steps, strict=True))


def broadcast_from(shape: Shape, index: Index) -> Index:
    """The position in an operand of `shape` that broadcasting sends to `index`."""
    tail = index[len(index) - len(shape) :]
    return tuple(ZERO if n == 1 else position for n, position in zip(shape, tail, strict=True)) if 1 in shape else tail


def loops_of(index: Index) -> Loops:
    return frozenset([loop for position in index for loop, _ in position.steps])


def covers(index: Index, shape: Shape, extents: Sequence[int]) -> bool:
    """Whether `index` visits each element of `shape` once, with a loop for each axis."""
    long_axes = [(position.loop, n) for position, n in zip(index, shape, strict=True) if n != 1]
    distinct = len({loop for loop, _ in long_axes}) == len(long_axes)
    return distinct and all(loop is not None and extents[loop] == n for loop, n in long_axes)
