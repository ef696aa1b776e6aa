"""Moves a product, or a staged operand, out of a kernel and into memory.

Fusion keeps both in a task's scratch. On a GPU that is shared memory, which is small; and a large product is
made sooner by cuBLAS, even with a trip through memory before its epilogue.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import starmap
from math import prod

from ...ir.nest import Nest, Term, TermKind, free_loops, needed, size_class
from ...ir.sorts import SORTS
from ...ir.target import GPU, WARP, scratch_room
from ..parts import Part, separated, temporary, tidied
from ..tiling import with_scratch
from .costs import BYTES_PER_CYCLE, INSTRUCTIONS_PER_CYCLE
from .tiling import with_product_tiles

OWN_EFFICIENCY = 1 / 3  # the share of the peak that our own product is trusted to reach
LIBRARY_CALL_CYCLES = 25_000
STEP_CYCLES = 80  # for one warp to take its tile one step deeper


def library_wins(nest: Nest, position: int) -> bool:
    """Ours is kept only if it would win even if cuBLAS's arithmetic were free: by the call and the bytes it saves."""
    term, extents = nest.terms[position], list(map(size_class, nest.extents))
    if term.dtype.char not in "fd":
        return True
    elements = prod(extents[loop] for loop in free_loops(nest.terms)[position].union(term.loops[:2]))
    depth = extents[term.loops[2]]
    peak = elements * depth * (term.dtype.itemsize // 4) / INSTRUCTIONS_PER_CYCLE
    saved_bytes = 0 if is_bare_product(nest) else 2 * elements * term.dtype.itemsize
    return LIBRARY_CALL_CYCLES + saved_bytes / BYTES_PER_CYCLE < max(peak / OWN_EFFICIENCY, depth * STEP_CYCLES)


def is_bare_product(nest: Nest) -> bool:
    """Whether all that the nest does is to store the product of two arrays in memory, once."""
    if [term.kind for term in nest.terms] != [TermKind.PRODUCT, TermKind.LOAD, TermKind.STORE]:
        return False
    _, loaded, stored = free_loops(nest.terms)
    return loaded == stored


def is_for_library(nest: Nest) -> bool:
    return is_bare_product(nest) and library_wins(nest, 0)


def victim(nest: Nest) -> tuple[int, str] | None:
    """The term that must leave the nest next, if any must, and why."""
    stages = [k for k, term in enumerate(nest.terms) if term.kind is TermKind.STAGE]
    products = [k for k, term in enumerate(nest.terms) if term.kind is TermKind.PRODUCT]
    if not (stages or products) or is_bare_product(nest):
        return None
    for k in products:
        if library_wins(nest, k):
            staged = [arg for arg in nest.terms[k].args if arg in stages]
            return (staged[0], "cuBLAS needs the whole operand") if staged else (k, "cuBLAS makes this product sooner")
    if with_scratch(with_product_tiles(nest), GPU)[1] <= scratch_room(WARP):
        return None
    if folds := _folds_beside(nest, products):
        return folds[-1], "each tile of the product that follows would compute it again"
    return [*stages, *products][0], "what follows needs more of it than shared memory holds"


def _folds_beside(nest: Nest, products: list[int]) -> list[int]:
    """Folds such as a row's norm, which owe nothing to a product but keep its columns from being shared out."""
    columns = {nest.terms[k].loops[1] for k in products}
    return [
        k
        for k, (term, free) in enumerate(zip(nest.terms, free_loops(nest.terms), strict=True))
        if term.kind is TermKind.FOLD and not term.per_tile and columns and columns.isdisjoint(free.union(term.loops))
        if term.op not in SORTS and set(products).isdisjoint(needed(nest.terms, [k]))
    ]


def evict(nest: Nest, position: int, new_buffer: Callable[[int], int]) -> list[Nest]:
    """A nest that stores all the term's values, and one that does the rest of the work."""
    leaving = nest.terms[position]
    is_tile = leaving.kind is not TermKind.FOLD
    loops = [*sorted(free_loops(nest.terms)[position]), *leaving.loops[: 2 * is_tile]]
    place = temporary(nest, leaving.dtype, loops, new_buffer)

    def from_memory(k: int, term: Term) -> Term:
        if is_tile and term.args == (position,):  # it reads the tile
            return term._replace(args=(), accesses=(place, *term.accesses[1:]))
        return Term(TermKind.LOAD, term.dtype, accesses=(place,)) if k == position else term

    terms = list(nest.terms)
    if leaving.kind is TermKind.PRODUCT:
        terms.append(Term(TermKind.LOAD, leaving.dtype, (position,), accesses=leaving.accesses[-1:]))
    value = leaving.args[0] if leaving.kind is TermKind.STAGE else len(terms) - 1 if is_tile else position
    terms.append(Term(TermKind.STORE, leaving.dtype, (value,), accesses=(place,)))
    maker = Part(nest._replace(terms=tuple(terms)), [len(terms) - 1])
    rest = Part(nest._replace(terms=tuple(starmap(from_memory, enumerate(nest.terms)))), nest.stores)
    return [tidied(_without_idle_tiles(piece)) for piece in separated([maker, rest], new_buffer)]


def _without_idle_tiles(nest: Nest) -> Nest:
    used = {loop for term in nest.terms if term.per_tile for loop in term.loops}
    used |= {loop for term in nest.terms for a in term.accesses for loop, step in enumerate(a.tile_strides) if step}
    return nest._replace(tiles=tuple(tile * (loop in used) for loop, tile in enumerate(nest.tiles)))
