"""Cuts a long fold or scan into chunks: one kernel makes a partial result for each chunk, and later ones combine them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .graph import DType
from .nest import (
    Access,
    Kind,
    Loops,
    Nest,
    Term,
    free_loops,
    is_arg,
    keeps_order,
    needed,
    only,
    replaced,
    value_fold,
    with_loops,
)
from .ops import identity
from .regions import dense_strides

CHUNK_ELEMENTS = 1 << 15  # at most: a chunk stays in the second-level cache


def runs_through(term: Term, loop: int) -> bool:
    """Whether the term needs the whole of `loop` in one task."""
    return term.kind in (Kind.FOLD, Kind.SCAN) and loop in term.loops and not term.per_tile


def can_split(nest: Nest, loop: int) -> bool:
    whole = [term for term in nest.terms if runs_through(term, loop)]
    is_depth = any(term.kind is Kind.PRODUCT and loop == term.loops[2] for term in nest.terms)
    ordered = any(keeps_order(term, nest.extents[loop]) for term in whole)
    return bool(whole) and not (ordered or is_depth or loop in nest.unrolled)


def loop_to_split(nest: Nest) -> int | None:
    long = [loop for loop, extent in enumerate(nest.extents) if extent >= 128 and can_split(nest, loop)]
    return long[0] if long else None


def chunk_length(nest: Nest, loop: int) -> int:
    """It follows from the shape alone, so that the order of a sum never depends on the threads."""
    elements = max(nest.size(free | {loop}) for free in free_loops(nest.terms))
    wanted = min(max(elements // 16, CHUNK_ELEMENTS // 8), CHUNK_ELEMENTS)
    return max(wanted * nest.extents[loop] // elements // 32, 1) * 32


def split(nest: Nest, loop: int, new_buffer: Callable[[int], int]) -> list[Nest]:
    """The partial results of the first folds over `loop`, perhaps their totals, and then the rest of the work."""
    length = nest.tiles[loop] or chunk_length(nest, loop)
    chunks = len(nest.extents)  # the new loop
    wide = with_loops(nest, range(chunks + 1))
    wide = wide._replace(extents=(*nest.extents, -(-nest.extents[loop] // length)))
    free = free_loops(wide.terms)
    waits: list[bool] = []  # for a result that takes the whole loop
    for term in wide.terms:
        waits.append(any(waits[arg] or runs_through(wide.terms[arg], loop) for arg in term.args))
    first = [k for k, term in enumerate(wide.terms) if runs_through(term, loop) and not waits[k]]
    below = set(needed(wide.terms, wide.stores, first.__contains__))
    scans = [k for k in first if wide.terms[k].kind is Kind.SCAN]
    comes_back = bool(scans) or any(waits[k] and (loop in free[k] or loop in wide.terms[k].loops) for k in below)
    early_stores = [] if comes_back else [k for k in wide.stores if loop in free[k]]

    cutter = _Cutter(wide, loop, new_buffer)
    moved: list[int] = []
    for position, term in enumerate(wide.terms):
        term = term._replace(args=tuple(moved[arg] for arg in term.args))
        moved.append(cutter.cut(term, free[position] - {loop}, comes_back) if position in first else cutter.add(term))
    whole = wide._replace(terms=tuple(cutter.terms))
    chunked = whole._replace(tiles=replaced(whole.tiles, loop, length))
    pieces = [
        (chunked, cutter.partial_stores + [moved[k] for k in early_stores]),
        (whole, cutter.total_stores),
        (chunked if scans else whole, [moved[k] for k in wide.stores if k not in early_stores]),
    ]
    return [only(piece, stores) for piece, stores in pieces if stores]


class _Cutter:
    """Collects the terms of all the pieces in one list, from which each piece takes what its stores need."""

    def __init__(self, nest: Nest, loop: int, new_buffer: Callable[[int], int]) -> None:
        self.nest, self.loop, self.new_buffer = nest, loop, new_buffer
        self.chunks = len(nest.extents) - 1
        self.terms: list[Term] = []
        self.partial_stores: list[int] = []
        self.total_stores: list[int] = []

    def add(self, term: Term) -> int:
        self.terms.append(term)
        return len(self.terms) - 1

    def cut(self, term: Term, free: Loops, store_total: bool) -> int:
        """The term that stands for `term` in the rest of the work."""
        value = Term(Kind.FOLD, self.terms[term.args[0]].dtype, term.args[:1], value_fold(term.op), term.loops)
        partials = tuple(self.partial(fold, free) for fold in [value] + [term] * is_arg(term.op))
        total = self.add(term._replace(args=partials, loops=(self.chunks,)))
        if term.kind is Kind.SCAN:
            return self.add(term._replace(args=(*term.args, self.totals_so_far(total, free)), per_tile=True))
        if not store_total:
            return total
        place = self.temporary(term.dtype, sorted(free))
        self.total_stores.append(self.store(total, place))
        return self.add(Term(Kind.LOAD, term.dtype, accesses=(place,)))

    def partial(self, fold: Term, free: Loops) -> int:
        place = self.temporary(fold.dtype, [self.chunks, *sorted(free)])
        self.partial_stores.append(self.store(self.add(fold._replace(per_tile=True)), self.by_tile(place)))
        return self.add(Term(Kind.LOAD, fold.dtype, accesses=(place,)))

    def totals_so_far(self, scan: int, free: Loops) -> int:
        """For each chunk, the total of those before it: the scan of the partials, one place along."""
        term = self.terms[scan]
        place = self.temporary(term.dtype, [self.chunks, *sorted(free)], spare=self.nest.size(free))
        start = self.add(Term(Kind.CONSTANT, term.dtype, bits=np.array(identity(term.op, term.dtype)).tobytes()))
        self.total_stores.append(self.store(start, place._replace(strides=replaced(place.strides, self.chunks, 0))))
        self.total_stores.append(self.store(scan, place._replace(offset=place.strides[self.chunks])))
        return self.add(Term(Kind.LOAD, term.dtype, accesses=(self.by_tile(place),)))

    def store(self, value: int, place: Access) -> int:
        return self.add(Term(Kind.STORE, self.terms[value].dtype, (value,), accesses=(place,)))

    def temporary(self, dtype: DType, loops: list[int], spare: int = 0) -> Access:
        dense = dense_strides(tuple(self.nest.extents[loop] for loop in loops), range(len(loops)))
        strides = tuple(dense[loops.index(loop)] if loop in loops else 0 for loop in range(self.chunks + 1))
        buffer = self.new_buffer((self.nest.size(loops) + spare) * dtype.itemsize)
        return Access(buffer, 0, strides, (0,) * len(strides))

    def by_tile(self, place: Access) -> Access:
        """The same array as the chunked kernel sees it, where the chunk is its task's tile."""
        tile_strides = replaced(place.tile_strides, self.loop, place.strides[self.chunks])
        return place._replace(strides=replaced(place.strides, self.chunks, 0), tile_strides=tile_strides)
