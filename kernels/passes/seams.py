"""Fuses arrays that are put together from pieces, as by `concatenate`, `roll` and `pad`, with what reads them.

The work that reads such an array is cut along the seams. Within each cell every read falls in one piece, so it
goes straight to that piece's source, and the assembled array is never stored.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from math import prod
from typing import TypeAlias

from ..ir.graph import Constant, Empty, Graph, Map, Node, Recurrence, Scan, Section, Update, View, walk
from ..ir.regions import Span, are_disjoint, as_box, beneath, box, broadcast, compose, view, whole
from ..ir.rewriting import rewrite_from

SMALLEST = 1 << 15  # elements; for less, storing the array is cheaper than compiling the cells
MOST_CELLS = 27

Seams: TypeAlias = frozenset[tuple[int, int]]  # an axis, and the position on it at which a new piece starts


def cut_along_seams(graph: Graph) -> Graph:
    order = walk(graph.roots)
    if not any(isinstance(node, Update) and node.size >= SMALLEST for node in order):
        return graph
    users: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in order:
        for operand in node.operands:
            users[operand].append(node)
    stored, scanned = set(graph.roots), set[Node]()
    for node in reversed(order):
        # A scan runs across the seams, so cutting the work before it would only keep that work out of its kernel.
        if any(isinstance(x, Scan | Recurrence) or (x in scanned and isinstance(x, Map | View)) for x in users[node]):
            scanned.add(node)
        # What is read at several offsets will be stored. Its seams end there, or each time step would add more.
        is_shifted = len(users[node]) > 1 and any(isinstance(user, View) for user in users[node])
        is_fusable = any(isinstance(user, (Map, View, Update)) for user in users[node])
        if not is_fusable or (is_shifted and not _only_moves(node)) or (node in scanned and isinstance(node, Update)):
            stored.add(node)
        if isinstance(node, Update) and node in stored:
            stored.add(node.operands[0])
    cutter = _Cutter()

    def rule(old: Node, node: Node) -> Node:
        if isinstance(node, Update) and old not in stored:
            node = _with_plain_box(node)
        if isinstance(node, Update) and old in stored and _is_fresh(node):
            node = cutter.by_cells(node)
        if (isinstance(old, Update) and old in stored) or not cutter.find_seams(node):
            node = node.with_operands(tuple(map(cutter.assembled, node.operands)))
        return cutter.assembled(node) if old in stored and not isinstance(old, Update) else node

    return graph.with_roots(rewrite_from(graph.roots, rule))


def _only_moves(node: Node) -> bool:
    """Whether the node is a view, or is put together from views, of what is in memory anyway."""
    while isinstance(node, Update) and not isinstance(beneath(node.operands[1]), Map):
        node = node.operands[0]
    return not isinstance(node, (Map, Update))


def _is_fresh(node: Node) -> bool:
    """Whether the node is a new array that is being filled, so that no write can reach what its values read."""
    while isinstance(node, Update):
        node = node.operands[0]
    return isinstance(node, Empty)


class _Cutter:
    def __init__(self) -> None:
        self.seams: dict[Node, Seams] = {}

    def find_seams(self, node: Node) -> bool:
        """Notes the node's seams. False if it has nothing to do with pieces, or would have too many cells."""
        below = [self.seams.get(operand) for operand in node.operands]
        seams: set[tuple[int, int]] = set()
        match node:
            case Map() if any(each is not None for each in below):
                for operand, each in zip(node.operands, below, strict=True):
                    seams.update((axis + len(node.shape) - len(operand.shape), at) for axis, at in each or ())
            case View() if below[0] is not None and _is_aligned(node.region):
                seams.update(_seen_through(node.region, below[0]))
            case Update() if node.size >= SMALLEST and (ranges := as_box(node.region)) and node.region == box(ranges):
                if below[0] is None and not isinstance(beneath(node.operands[0]), (Empty, Constant)):
                    return False
                extra = len(node.shape) - len(node.operands[1].shape)
                seams.update(below[0] or ())
                seams.update((axis + extra, at + ranges[axis + extra].start) for axis, at in below[1] or ())
                seams.update((axis, at) for axis, span in enumerate(ranges) for at in (span.start, span.stop))
            case _:
                return False
        inner = frozenset((axis, at) for axis, at in seams if 0 < at < node.shape[axis])
        if prod(map(len, _runs(node, inner))) > MOST_CELLS:
            return False
        self.seams[node] = inner
        return True

    def assembled(self, node: Node) -> Node:
        """The node as it is best stored: a cell at a time."""
        if node not in self.seams:
            return node
        if len(cells := self.cells(node)) == 1:
            return self.within(node, cells[0])
        result: Node = Empty(node.dtype, node.shape)
        for cell in cells:
            if not isinstance(value := self.within(node, cell), Empty):
                result = Update(result, cell, value)
        self.seams.pop(result, None)
        return result

    def by_cells(self, update: Update) -> Node:
        """The same update, with no array in between if its value has seams."""
        result, value = update.operands
        if value not in self.seams or value.shape != update.region.shape:
            return update
        result = self.assembled(result)
        for cell in self.cells(value):
            result = Update(result, compose(update.region, cell), self.within(value, cell))
        return result

    def cells(self, node: Node) -> list[Section]:
        return [box(ranges) for ranges in product(*_runs(node, self.seams[node]))]

    def within(self, top: Node, cell: Section) -> Node:
        """The part `cell` of a node, which crosses none of its seams."""
        parts: dict[tuple[Node, Section], Node] = {}
        for node, region in walk([(top, cell)], lambda part: self.sources(*part)):
            below = [parts[source] for source in self.sources(node, region)]
            if isinstance(node, Empty):
                parts[node, region] = Empty(node.dtype, region.shape)
            elif not below:
                parts[node, region] = view(node, region)
            else:
                parts[node, region] = Map(node.op, node.dtype, *below) if isinstance(node, Map) else below[0]
        return broadcast(parts[top, cell], cell.shape)

    def sources(self, node: Node, region: Section) -> list[tuple[Node, Section]]:
        if node not in self.seams:
            return []
        if isinstance(node, View):
            return [(node.operands[0], compose(node.region, region))]
        if not isinstance(node, Update):
            return [(operand, _broadcast_part(operand, region)) for operand in node.operands]
        if are_disjoint(node.region, region):
            return [(node.operands[0], region)]
        starts = tuple(start - corner for start, corner in zip(region.starts, node.region.starts, strict=True))
        return [(node.operands[1], _broadcast_part(node.operands[1], region._replace(starts=starts)))]


def _runs(node: Node, seams: Seams) -> list[list[Span]]:
    """For each axis, the stretches between its seams."""
    edges = [sorted({0, length, *(at for k, at in seams if k == axis)}) for axis, length in enumerate(node.shape)]
    return [[Span(start, stop) for start, stop in pairwise(each) if start < stop] for each in edges]


def _with_plain_box(update: Update) -> Update:
    """The same update with a region that has the base's own axes, if it fills a box: `a[:, 0]` as `a[:, :1]`."""
    region, ranges = update.region, as_box(update.region)
    if ranges is None or update.size < SMALLEST or not _is_aligned(region):
        return update
    columns = [tuple(steps[axis] * (n > 1) for steps in region.steps) for axis, n in enumerate(region.shape)]
    starts = tuple(n - 1 if min(steps, default=0) < 0 else 0 for n, steps in zip(region.shape, columns, strict=True))
    value = view(broadcast(update.operands[1], region.shape), Section(box(ranges).shape, starts, tuple(columns)))
    return Update(update.operands[0], box(ranges), value)


def _is_aligned(region: Section) -> bool:
    """Whether each axis of the base follows at most one axis of the view."""
    return all(sum(step != 0 for step in steps) <= 1 for steps in region.steps)


def _seen_through(region: Section, seams: Seams) -> Iterator[tuple[int, int]]:
    for base_axis, at in seams:
        start = region.starts[base_axis]
        for axis, step in enumerate(region.steps[base_axis]):
            if step:
                crossing = -((start - at) // step) if step > 0 else (start - at) // -step + 1
                if 0 < crossing < region.shape[axis]:
                    yield axis, crossing


def _broadcast_part(operand: Node, region: Section) -> Section:
    """The part of an operand that broadcasting sends to `region`. Axes along which it does not vary shrink to 1."""
    if not operand.shape:
        return whole(())
    extra = len(region.starts) - len(operand.shape)
    still = (0,) * len(region.shape)
    pairs = zip(operand.shape, region.starts[extra:], region.steps[extra:], strict=True)
    starts, steps = zip(*((0, still) if length == 1 else (start, row) for length, start, row in pairs), strict=True)
    shape = tuple(n if any(row[axis] for row in steps) else 1 for axis, n in enumerate(region.shape))
    return Section(shape, starts, steps)
