"""Cuts a long fold or scan into chunks: one kernel makes their partial results, and later ones combine them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..ir.lengths import steps_in
from ..ir.nest import (
    WRITES,
    Access,
    Loops,
    Nest,
    Term,
    TermKind,
    colliding,
    decided_by,
    free_loops,
    is_arg,
    keeps_order,
    replaced,
    size_class,
    value_fold,
    with_loops,
)
from ..ir.ops import identity
from ..ir.sorts import SORTS
from .parts import Part, separated, temporary, tidied

SHORTEST_SPLIT = 128
CHUNK_STEP = 32
MOST_PARTIALS = 1 << 18
CHUNK_ELEMENTS = 1 << 15  # at most: a chunk stays in the second-level cache


def runs_through(term: Term, loop: int) -> bool:
    """Whether the term needs the whole of `loop` in one task."""
    return term.kind in (TermKind.FOLD, TermKind.SCAN) and loop in term.loops and not term.per_tile


def can_split(nest: Nest, loop: int) -> bool:
    whole = [term for term in nest.terms if runs_through(term, loop)]
    in_panels = any(term.kind is TermKind.PRODUCT and loop in term.loops[1:] for term in nest.terms)
    ordered = any(term.step or term.op in SORTS or keeps_order(term, nest.extents[loop]) for term in whole)
    collides = any(loop in colliding(term) for term in nest.terms)
    return bool(whole) and not (ordered or in_panels or collides or loop in nest.unrolled)


def loop_to_split(nest: Nest, can_stop: bool) -> int | None:
    """With `can_stop`, a task that searches may stop at its first hit. A GPU's teams never do."""
    long = [loop for loop, extent in enumerate(nest.extents) if can_split(nest, loop) and extent >= SHORTEST_SPLIT]
    # The first hit is found soonest by one task that goes from the start.
    is_search = any(is_arg(term.op) and decided_by(nest.terms, term) is not None for term in nest.terms)
    return long[0] if long and not (can_stop and is_search and len(nest.stores) == 1) else None


def chunk_length(nest: Nest, loop: int) -> int:
    """It follows from the size classes alone, so that the order of a sum never depends on the threads."""
    terms = list(zip(nest.terms, free_loops(nest.terms), strict=True))
    nest = nest._replace(extents=tuple(map(size_class, nest.extents)))
    elements = max(nest.size(loops | {loop}) for _, loops in terms)
    wanted = min(max(elements // 16, CHUNK_ELEMENTS // 8), CHUNK_ELEMENTS)
    length = wanted * nest.extents[loop] // elements
    # A pairwise expression has far more terms than data, and its partial results must stay small beside the data.
    data = max(nest.size(loops) for term, loops in terms if term.kind in (TermKind.LOAD, *WRITES))
    totals = max((nest.size(loops - {loop}) for term, loops in terms if runs_through(term, loop)), default=1)
    length = max(length, nest.extents[loop] * totals // max(data // CHUNK_STEP, MOST_PARTIALS))
    return max(length // CHUNK_STEP, 1) * CHUNK_STEP


def split(nest: Nest, loop: int, length: int, new_buffer: Callable[[int], int], can_stop: bool) -> list[Nest]:
    """The partial results of the first folds over `loop`, perhaps their totals, and then the rest of the work."""
    chunks = len(nest.extents)  # the new loop
    wide = with_loops(nest, range(chunks + 1))
    wide = wide._replace(extents=(*nest.extents, steps_in(nest.extents[loop], length)))
    terms, free = wide.terms, free_loops(wide.terms)
    rounds: list[int] = []  # how many runs through the whole loop, one after another, each term waits for
    for term in terms:
        rounds.append(max((rounds[arg] for arg in term.args), default=0) + runs_through(term, loop))
    inside = [loop in free[k] or loop in term.loops for k, term in enumerate(terms)]
    first = {k for k, term in enumerate(terms) if runs_through(term, loop) and rounds[k] == 1}
    # What the first folds lead to is stored where it comes back into the loop, so that it is made only once.
    totals = {
        arg
        for k, term in enumerate(terms)
        if inside[k]
        for arg in term.args
        if rounds[arg] == 1 and loop not in free[arg]
    }
    totals = {k for k in totals if terms[k].kind not in (TermKind.STAGE, TermKind.PRODUCT)}
    has_scan = any(terms[k].kind is TermKind.SCAN for k in first)
    outer_stores = [k for k in wide.stores if not inside[k]]
    inner_stores = [k for k in wide.stores if inside[k]]
    early, rest = ([], inner_stores) if totals or has_scan else (inner_stores, [])
    if max(rounds) > 1:  # the next cut sorts them out
        early, rest, outer_stores = [], wide.stores, []

    cutter = _Cutter(wide, loop, new_buffer, may_flag=can_stop and len(first) == 1 and not early)
    moved: list[int] = []
    reloaded: dict[int, int] = {}
    for k, term in enumerate(terms):
        # Only what is inside the loop reads a total from memory: the totals themselves are all made in one kernel.
        args = (reloaded.get(arg, moved[arg]) if inside[k] else moved[arg] for arg in term.args)
        term = term._replace(args=tuple(args))
        moved.append(cutter.cut(term, free[k] - {loop}) if k in first else cutter.add(term))
        if k in totals:
            reloaded[k] = cutter.stored(moved[k], free[k])
    whole = wide._replace(terms=tuple(cutter.terms))
    chunked = whole._replace(tiles=replaced(whole.tiles, loop, length))
    parts = [
        Part(whole, cutter.flag_stores),
        Part(chunked, cutter.partial_stores + [moved[k] for k in early]),
        Part(whole, cutter.total_stores),
        Part(chunked if has_scan else whole, [moved[k] for k in rest]),
        Part(whole, [moved[k] for k in outer_stores]),
    ]
    return [tidied(part) for part in separated(parts, new_buffer)]


class _Cutter:
    """Collects the terms of all the parts in one list, from which each part takes what its stores need."""

    def __init__(self, nest: Nest, loop: int, new_buffer: Callable[[int], int], may_flag: bool) -> None:
        """With `may_flag`, one fold is all that the chunks compute, and a search may skip those after a hit."""
        self.nest, self.loop, self.new_buffer, self.may_flag = nest, loop, new_buffer, may_flag
        self.flag_stores: list[int] = []
        self.chunks = len(nest.extents) - 1
        self.terms: list[Term] = []
        self.partial_stores: list[int] = []
        self.total_stores: list[int] = []

    def add(self, term: Term) -> int:
        self.terms.append(term)
        return len(self.terms) - 1

    def cut(self, term: Term, free: Loops) -> int:
        """The term that stands for `term` in the rest of the work."""
        dtype = self.terms[term.args[0]].dtype
        value = term._replace(kind=TermKind.FOLD, dtype=dtype, args=term.args[:1], op=value_fold(term.op))
        if self.may_flag and not (free or is_arg(term.op)) and decided_by(self.terms, term) is not None:
            flag = temporary(self.nest, dtype, [], self.new_buffer)
            self.flag_stores.append(self.store(self.add(Term(TermKind.CONSTANT, dtype, bits=bytes(1))), flag))
            value = value._replace(accesses=(flag,))
        partials = tuple(self.partial(fold, free) for fold in [value] + [term] * (value.op != term.op))
        total = self.add(term._replace(args=partials, loops=(self.chunks,)))
        if term.kind is TermKind.FOLD:
            return total
        return self.add(term._replace(args=(*term.args, self.totals_so_far(total, free)), per_tile=True))

    def stored(self, total: int, free: Loops) -> int:
        place = temporary(self.nest, self.terms[total].dtype, sorted(free), self.new_buffer)
        self.total_stores.append(self.store(total, place))
        return self.add(Term(TermKind.LOAD, self.terms[total].dtype, accesses=(place,)))

    def partial(self, fold: Term, free: Loops) -> int:
        place = temporary(self.nest, fold.dtype, [self.chunks, *sorted(free)], self.new_buffer)
        self.partial_stores.append(self.store(self.add(fold._replace(per_tile=True)), self.by_tile(place)))
        return self.add(Term(TermKind.LOAD, fold.dtype, accesses=(place,)))

    def totals_so_far(self, scan: int, free: Loops) -> int:
        """For each chunk, the total of those before it: the scan of the partials, one place along."""
        term = self.terms[scan]
        place = temporary(
            self.nest, term.dtype, [self.chunks, *sorted(free)], self.new_buffer, spare=self.nest.size(free)
        )
        start = self.add(Term(TermKind.CONSTANT, term.dtype, bits=np.array(identity(term.op, term.dtype)).tobytes()))
        self.total_stores.append(self.store(start, place._replace(strides=replaced(place.strides, self.chunks, 0))))
        self.total_stores.append(self.store(scan, place._replace(offset=place.strides[self.chunks])))
        return self.add(Term(TermKind.LOAD, term.dtype, accesses=(self.by_tile(place),)))

    def store(self, value: int, place: Access) -> int:
        return self.add(Term(TermKind.STORE, self.terms[value].dtype, (value,), accesses=(place,)))

    def by_tile(self, place: Access) -> Access:
        """The same array as the chunked kernel sees it, where the chunk is its task's tile."""
        tile_strides = replaced(place.tile_strides, self.loop, place.strides[self.chunks])
        return place._replace(strides=replaced(place.strides, self.chunks, 0), tile_strides=tile_strides)
