"""A fused group while it grows: its loops, the order that they must keep, and what is computed on them."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from ..ir.affine import Index, along, loops_of
from ..ir.graph import Axes, Node, Scatter, Shape
from ..ir.nest import Loops

SHORT = 4  # a loop this short can be written out, and then needs no place in the order
MOST_COPIES = 16  # of one term, from writing loops out


class Use(NamedTuple):
    """A node wanted at one position of one group."""

    group: Group
    at: Index


class Root(NamedTuple):
    """A node that the group stores. For an `Overwrite`, `at` runs over its domain."""

    node: Node
    at: Index


class Group:
    def __init__(self, shape: Shape, order: Axes, position: int, reason: str) -> None:
        self.shape, self.order, self.position, self.reason = shape, order, position, reason
        self.extents: list[int] = []
        loops = {axis: self.new_loop(shape[axis]) for axis in order}
        self.index: Index = tuple(along(loops[axis]) for axis in range(len(shape)))
        self.roots: list[Root] = []
        self.sources = 0
        self.computed: dict[tuple[Node, Index], list[tuple[Node, Index]]] = {}  # with where each reads its operands
        self.staged: set[tuple[Node, Index]] = set()  # computed for a whole tile at once, into scratch
        self.in_order: set[Node] = set()  # folds and scans that are also computed elsewhere, and must agree with that
        self.sorts: dict[tuple[Node, Index], Index] = {}  # for each row that is sorted, where it reads its operands
        self.reads: dict[Node, list[Index | None]] = {}  # from memory; None is anywhere
        self.outside: set[tuple[int, int]] = set()  # (a, b): loop a must enclose loop b
        self.operands: set[tuple[Node, Index | None]] = set()  # what it wants and does not compute, so far
        self.unrolled: Loops = frozenset()
        self.pinned: Loops = frozenset()  # loops that a tile is cut from, which cannot be written out
        self.product_rows: Loops = frozenset()
        self.scattered: Loops = frozenset()  # loops that a scatter runs through
        self.uncuttable: Loops = frozenset()  # loops whose fold cannot be made from partial results
        self.folds: list[tuple[Loops, Loops]] = []  # for each reduction or scan: its free loops, and its own
        self._fold_loops: dict[tuple[Loops, Shape], list[int | None]] = {}

    @property
    def scatters(self) -> bool:
        return bool(self.roots) and isinstance(self.roots[0].node, Scatter)

    def width(self, operands: Iterable[tuple[Node, Index | None]], results: int) -> float:
        """Its need of registers, counted in operands of a few axes. A result needs more, and a lone number less."""
        return (sum(1 if node.shape else 1 / 4 for node, _ in operands) + 3 * results) * max(len(self.extents) // 3, 1)

    def new_loop(self, extent: int) -> int | None:
        if extent == 1:
            return None
        self.extents.append(extent)
        return len(self.extents) - 1

    def size(self, loops: Iterable[int]) -> int:
        return prod(self.extents[loop] for loop in loops)

    def fold_loops(self, free: Loops, lengths: Shape, nearby: Loops) -> list[int | None]:
        """Loops for a reduction to run through. Sharing them with its neighbours is what lets passes share work."""
        spare = sorted(nearby - free)
        chosen: list[int | None] = []
        for length in lengths:
            chosen.append(next((loop for loop in spare if self.extents[loop] == length and loop not in chosen), None))
        if self.size(loop for loop in chosen if loop is not None) == prod(lengths):
            return chosen
        if (free, lengths) not in self._fold_loops:
            self._fold_loops[free, lengths] = [self.new_loop(length) for length in lengths]
        return self._fold_loops[free, lengths]

    def can_cut_folds(self, loops: Loops) -> bool:
        """Whether `loops` are folded in one pass only, so that each block can give a partial result."""
        outer = [own for free, own in self.folds if not loops <= free]
        return len(outer) == 1 and loops <= outer[0] - loops_of(self.index) - self.uncuttable

    def lone_loops(self) -> Loops:
        """Those of a scan or a selection that has a single row, and so no work to share among tasks."""
        return frozenset(loop for free, own in self.folds if not free for loop in own & self.uncuttable)

    def try_unroll(self, loops: Loops) -> bool:
        unrolled = self.unrolled | loops
        short = all(self.extents[loop] <= SHORT for loop in loops) and self.size(unrolled) <= MOST_COPIES
        if short and not loops & self.pinned:
            self.unrolled = unrolled
        return loops <= self.unrolled

    def try_order(self, *levels: Loops) -> bool:
        """Puts each set of loops outside all the later ones, unless that contradicts what is promised already."""
        edges = {(a, b) for k, outer in enumerate(levels) for inner in levels[k + 1 :] for a in outer for b in inner}
        if not edges <= self.outside:
            if not is_acyclic({edge for edge in edges | self.outside if self.unrolled.isdisjoint(edge)}):
                return False
            self.outside |= edges
        return True


def is_acyclic(edges: set[tuple[int, int]]) -> bool:
    while edges:
        inner = {b for _, b in edges}
        remaining = {(a, b) for a, b in edges if a in inner}
        if len(remaining) == len(edges):
            return False
        edges = remaining
    return True
