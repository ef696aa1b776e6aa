"""Asks for the memory of a large array some time before a kernel loads it.

A core's own prefetcher keeps too few lines in flight to use all the bandwidth, and it is idle while a task goes over a
block for the second time.
"""

from __future__ import annotations

from ..ir.nest import TermKind
from ..ir.statements import Parameter, Primitive
from .builder import At, Builder, loop_name

LINE = 64
FAR_BYTES = 8 << 20  # a smaller array may well be in cache
AHEAD_IN_A_ROW = 8192  # bytes
AHEAD_IN_EACH_ROW = 512  # where a strip of columns is taken from the top down
CACHED_TILE = 1 << 18  # bytes; the cache holds two such tiles


def prefetch(builder: Builder, position: int, at: At) -> None:
    """For one copy of a dense load."""
    nest, term, free, lane = builder.nest, builder.nest.terms[position], builder.free[position], builder.lane
    assert lane is not None and term.kind is TermKind.LOAD
    size = term.dtype.itemsize
    if not builder.is_full or nest.size(free) * size < FAR_BYTES:
        return
    inner = max(free - builder.unrolled)
    if inner == lane:
        ahead = str(AHEAD_IN_A_ROW // size)
    elif 0 < nest.tiles[inner] * nest.extents[lane] * size <= CACHED_TILE:
        rows = builder.integer(f"{loop_name(inner)}_step", Parameter("tile", loop=inner))
        ahead = f"{rows} * {builder.stride(position, inner)}"
    else:
        ahead = str(AHEAD_IN_EACH_ROW // size)
    if at[lane] * builder.lanes * size % LINE == 0:
        builder.block.append(Primitive("prefetch", term.dtype, (builder.address(position, at), ahead)))
