"""The sizes of a GPU's chunks and product tiles. They follow from the shape alone."""

from __future__ import annotations

from ...ir.nest import Access, Nest, TermKind, free_loops, replaced, size_class
from ...ir.target import WARP
from ..roles import blockable
from ..splitting import can_split
from .costs import LOADS_IN_FLIGHT, THREADS

SHALLOWEST = 16  # the terms of a chunk that one thread takes; with fewer, the partial results weigh too much


def chunk_length(nest: Nest, loop: int) -> int:
    """Long enough that the chunks about fill the device."""
    nest = nest._replace(extents=tuple(map(size_class, nest.extents)))
    elements = max(nest.size(free) for free in [{loop}, *free_loops(nest.terms)] if loop in free)
    depth = max(elements // THREADS // LOADS_IN_FLIGHT * LOADS_IN_FLIGHT, SHALLOWEST)
    # The lanes will lie along the loop, unless there are enough elements between its steps for them to lie across it.
    places = (term.accesses[0] for term in nest.terms if term.kind is TermKind.LOAD)
    between = max((_elements_between(nest, place, loop) for place in places), default=1)
    return min(depth if between >= WARP // 2 else depth * WARP, -(-nest.extents[loop] // 2))


def _elements_between(nest: Nest, place: Access, loop: int) -> int:
    return nest.size(other for other, stride in enumerate(place.strides) if 0 < abs(stride) < abs(place.strides[loop]))


def with_product_tiles(nest: Nest) -> Nest:
    """A warp makes a square of a product at a time."""
    fillers = [term for term in nest.terms if term.kind in (TermKind.STAGE, TermKind.PRODUCT)]
    if not fillers:
        return nest
    shared, tiles = blockable(nest), nest.tiles
    for term in fillers:
        rows, *others = term.loops
        if term.kind is TermKind.PRODUCT and others[0] in shared and not tiles[others[0]]:
            tiles = replaced(tiles, others[0], WARP)
        if not tiles[rows] and (rows in shared or can_split(nest, rows)):
            tiles = replaced(tiles, rows, WARP if others else chunk_length(nest, rows))
    return nest._replace(tiles=tiles)
