"""How much of each loop one task takes. These are run-time numbers: no choice here changes the code."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ..ir.lengths import example, greatest, is_surely, least, rounded_up, steps_in
from ..ir.nest import SCRATCH, Access, Nest, Term, TermKind, replaced
from ..ir.products import TILE_ROWS
from ..ir.statements import KernelFunction
from ..ir.target import PRODUCT_ROWS, WARP, Target
from .roles import Role, blockable
from .splitting import can_split, chunk_length

TASK_CYCLES = 6000  # at least; enough to forget the cost of taking a task
MOST_TASKS = 256
PRODUCT_TILE_BYTES = TILE_ROWS << 10
PRODUCT_TILE_PANELS = 4
PRODUCT_TASKS = 6  # at least, while each still gets a few register tiles
TRANSPOSE_TILE = 256
GPU_THREADS = 1 << 20  # enough to fill a device several times, so that the last round counts for little
PRODUCT_SLICES = 2 * 8 * 36  # the elements through which csrc/cuda/product.h passes its operands


def with_product_tiles(nest: Nest, target: Target) -> Nest:
    """Fixes the tiles that products and staged values are made in, so that they are still in cache when used."""
    fillers = [term for term in nest.terms if term.kind in (TermKind.STAGE, TermKind.PRODUCT)]
    if not fillers:
        return nest
    shared, tiles = blockable(nest), nest.tiles
    for term in fillers:
        if term.kind is TermKind.PRODUCT and (columns := term.loops[1]) in shared and not tiles[columns]:
            width = max(target.panel_width(each.dtype) for each in fillers if each.kind is TermKind.PRODUCT)
            # Narrow tiles cost less than short ones, each of which would pack the same panels again.
            others = prod(steps_in(nest.extents[k], TILE_ROWS if k == term.loops[0] else 1) for k in shared - {columns})
            panels = least(greatest(nest.extents[columns] * others // (PRODUCT_TASKS * width), 1), PRODUCT_TILE_PANELS)
            tiles = replaced(tiles, columns, _even_share(nest.extents[columns], panels * width, width))
    for rows in {term.loops[0] for term in fillers}:
        if tiles[rows] or not (rows in shared or can_split(nest, rows)):
            continue
        across = [term for term in fillers if term.loops[0] == rows and len(term.loops) > 1]
        row_bytes = sum((tiles[term.loops[1]] or nest.extents[term.loops[1]]) * term.dtype.itemsize for term in across)
        if not across:
            tiles = replaced(tiles, rows, chunk_length(nest, rows))
            continue
        others = prod(steps_in(nest.extents[loop], tiles[loop] or 1) for loop in shared - {rows})
        share = greatest(nest.extents[rows] * others // PRODUCT_TASKS, 4 * PRODUCT_ROWS)
        most = least(least(PRODUCT_TILE_BYTES // row_bytes, share), TILE_ROWS)
        tiles = replaced(tiles, rows, _even_share(nest.extents[rows], greatest(most, 2 * PRODUCT_ROWS), PRODUCT_ROWS))
    return nest._replace(tiles=tiles)


def with_scratch(nest: Nest, target: Target) -> tuple[Nest, int]:
    """Lays out the tiles that live in a task's scratch. Gives the bytes that they take, too."""
    places: dict[int, tuple[Access, int]] = {}  # with the stride from row to row
    sizes = [term.dtype.itemsize for term in nest.terms if term.kind is TermKind.PRODUCT and target.is_gpu]
    total = PRODUCT_SLICES * max(sizes, default=0)
    for term in nest.terms:
        if term.kind in (TermKind.STAGE, TermKind.PRODUCT):
            tile, size = _scratch_tile(nest, term, total // term.dtype.itemsize, target)
            places[term.accesses[-1].offset] = tile, tile.strides[term.loops[0]]
            total += rounded_up(size * term.dtype.itemsize, 64)
    if not places:
        return nest, 0

    def placed(access: Access) -> Access:
        """A tile may be read along other loops than it was filled along."""
        if access.buffer != SCRATCH:
            return access
        tile, pitch = places[access.offset]
        return tile._replace(strides=tuple(s if is_surely(s, 0) or is_surely(s, 1) else pitch for s in access.strides))

    terms = tuple(term._replace(accesses=tuple(map(placed, term.accesses))) for term in nest.terms)
    return nest._replace(terms=terms), total


def _scratch_tile(nest: Nest, term: Term, offset: int, target: Target) -> tuple[Access, int]:
    strides = [0] * len(nest.extents)
    size = 1
    for loop in reversed(term.loops[:2]):
        strides[loop] = size
        length = nest.tiles[loop] or nest.extents[loop]
        line = 64 // term.dtype.itemsize
        # A row's length is odd, in lines or in elements, so that the rows do not all compete for one set or bank.
        if target.is_gpu:
            size *= length // 2 * 2 + 1 if size == 1 else length
        else:
            size *= (steps_in(length, line) // 2 * 2 + 1) * line if size == 1 else rounded_up(length, PRODUCT_ROWS)
    rewind = tuple(-stride * tile for stride, tile in zip(strides, nest.tiles, strict=True))
    return Access(SCRATCH, offset, tuple(strides), rewind), size


def task_tiles(nest: Nest, roles: Sequence[Role], function: KernelFunction, cycles: float, target: Target) -> list[int]:
    """Cuts the block loops, outermost first, into tasks. A tile is a multiple of its loop's step."""
    tiles = [fixed or extent for fixed, extent in zip(nest.tiles, nest.extents, strict=True)]
    free = [loop for loop, role in enumerate(roles) if Role.BLOCK in role and not nest.tiles[loop]]
    if function.lanes == 1:  # neighbouring threads then take neighbouring elements
        return [1 if loop in free else tile for loop, tile in enumerate(tiles)]
    # The loops that some operand is transposed over are both kept short, for the cache.
    for loop in set(free).intersection(function.transposed):
        tiles[loop] = _even_share(tiles[loop], WARP if target.is_gpu else TRANSPOSE_TILE, 32)
    wanted = GPU_THREADS / function.lanes if target.is_gpu else min(cycles / TASK_CYCLES, MOST_TASKS)
    for loop in free:
        pieces = int(wanted / example(task_count(nest, tiles)))
        if pieces > 1 and not (target.is_gpu and loop in function.transposed):
            tiles[loop] = rounded_up(steps_in(tiles[loop], pieces), function.steps[loop])
    return tiles


def task_count(nest: Nest, tiles: Sequence[int]) -> int:
    count = 1
    for extent, tile in zip(nest.extents, tiles, strict=True):
        count *= 1 if tile is extent else steps_in(extent, tile)
    return count


def _even_share(length: int, most: int, step: int) -> int:
    return rounded_up(steps_in(length, steps_in(length, most)), step)
