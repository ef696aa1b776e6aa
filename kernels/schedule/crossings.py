"""Folds that cross: one along the rows of a large matrix and one down its columns, as in `a @ x, y @ a`.

They want their lanes on different loops, so they must not share the loop over their results. What they can share is a
loop over the matrix: a task then takes one block of it through both folds, and reads it from memory once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..fuse.placement import Launch
from ..ir.nest import WRITES, Nest, Term, TermKind, free_loops, needed, replaced, with_loops
from ..ir.sorts import SORTS
from .gpu.eviction import evict
from .outline import FAR, outline_of
from .parts import Part, separated, temporary, tidied
from .roles import blockable
from .splitting import can_split, chunk_length

LONG_ROW = 64  # a shorter row may be folded best with a row in each lane
FEW_ROWS = 256  # up to here, a block of whole columns that fits the cache still has long runs of neighbours
SMALLEST = 1 << 13  # elements
CACHED_BYTES = 1 << 21  # a matrix this small is still in cache for a second kernel

_PLAIN = {TermKind.CONSTANT, TermKind.INDEX, TermKind.LOAD, TermKind.APPLY, TermKind.FOLD, TermKind.STORE}


class Sweep(NamedTuple):
    """A fold whose terms come from a matrix in memory."""

    fold: int
    load: int
    down: tuple[int, ...]  # the loops from row to row
    along: int  # the loop from one element of a row to the next
    is_along: bool  # whether that is the loop that is folded


def with_crossings(steps: Sequence[Launch], new_buffer: Callable[[int], int]) -> list[Launch]:
    done: list[Launch] = []
    for step in (part for whole in steps for part in _apart(whole, new_buffer)):
        if done and (both := _sharing_blocks(done[-1].nest, step.nest)):
            step = step._replace(nest=both, nodes=done.pop().nodes | step.nodes)
        done.append(step)
    return done


def _sweeps(nest: Nest) -> tuple[Sweep, ...]:
    has_folds = len(nest.extents) > 1 and any(term.kind is TermKind.FOLD for term in nest.terms)
    return _sweeps_in(outline_of(nest)) if has_folds else ()


@lru_cache(maxsize=4096)
def _sweeps_in(outline: Nest) -> tuple[Sweep, ...]:
    terms, free = outline.terms, free_loops(outline.terms)

    def sweeps(fold: int) -> Iterator[Sweep]:
        loops = free[fold].union(terms[fold].loops)
        for k in needed(terms, [fold]) if outline.size(loops) >= SMALLEST else ():
            if terms[k].kind is TermKind.LOAD and not terms[k].args and free[k] == loops:
                down = tuple(loop for loop in sorted(loops) if terms[k].accesses[0].strides[loop] == FAR)
                if down and len(near := loops.difference(down)) == 1:
                    yield Sweep(fold, k, down, min(near), min(near) in terms[fold].loops)

    folds = (k for k, term in enumerate(terms) if term.kind is TermKind.FOLD and term.op not in SORTS)
    return tuple(sweep for fold in folds for sweep in sweeps(fold))


def _apart(step: Launch, new_buffer: Callable[[int], int]) -> list[Launch]:
    """The launch, with kernels of their own for folds that the rest of it would force to go against the grain."""
    nest, sweeps = step.nest, _sweeps(step.nest)
    if len(sweeps) < 2 or any(nest.tiles):
        return [step]
    extents = outline_of(nest).extents
    rows = [sweep for sweep in sweeps if sweep.is_along and extents[sweep.along] >= LONG_ROW]
    columns = [sweep for sweep in sweeps if not sweep.is_along]
    tall = {sweep.along for sweep in columns if extents[nest.terms[sweep.fold].loops[0]] > FEW_ROWS}
    stages = [k for k, term in enumerate(nest.terms) if term.kind is TermKind.STAGE]
    if narrow := [k for k in stages if len(nest.terms[k].loops) == 1 and nest.terms[k].loops[0] in tall]:
        nests, reason = evict(nest, narrow[0], new_buffer), "a block of whole columns would not stay in cache"
    elif _is_plain(nest) and (crossed := [(a, b) for a in rows for b in columns if b.along in a.down]):
        batches = sorted(sorted({sweep.fold for sweep in side}) for side in zip(*crossed, strict=True))
        nests, reason = (
            _stored_first(nest, batches, new_buffer),
            "one fold goes along the rows and one down the columns",
        )
    else:
        return [step]
    return [*(step._replace(nest=each, reason=reason) for each in nests[:-1]), step._replace(nest=nests[-1])]


def _stored_first(nest: Nest, batches: Sequence[Sequence[int]], new_buffer: Callable[[int], int]) -> list[Nest]:
    """A nest that stores each batch of folds, and then one for the rest of the work."""
    terms, free = list(nest.terms), free_loops(nest.terms)
    parts: list[Part] = []
    for batch in batches:
        places = {k: (temporary(nest, terms[k].dtype, sorted(free[k]), new_buffer),) for k in batch}
        stores = [Term(TermKind.STORE, terms[k].dtype, (k,), accesses=places[k]) for k in batch]
        parts.append(Part(nest._replace(terms=(*terms, *stores)), list(range(len(terms), len(terms) + len(stores)))))
        for k in batch:
            terms[k] = Term(TermKind.LOAD, terms[k].dtype, accesses=places[k])
    parts.append(Part(nest._replace(terms=tuple(terms)), nest.stores))
    return [tidied(part) for part in separated(parts, new_buffer)]


def _sharing_blocks(first: Nest, second: Nest) -> Nest | None:
    """One nest that does the work of both, if they are independent and their folds cross on a large matrix."""
    pairs = [(a, b) for a in _sweeps(first) for b in _sweeps(second) if a.is_along != b.is_along]
    if (
        not (pairs and _is_plain(first) and _is_plain(second))
        or _writes_for(first, second)
        or _writes_for(second, first)
    ):
        return None
    for a, b in pairs:
        if len(a.down) == len(b.down) == 1 and _matrix(first, a) == _matrix(second, b):
            rows, columns = (outline_of(first).extents[loop] for loop in (a.down[0], a.along))
            if rows * columns * first.terms[a.load].dtype.itemsize > CACHED_BYTES and columns >= LONG_ROW:
                by_rows = rows > FEW_ROWS
                sides = [(nest, each.down[0] if by_rows else each.along) for nest, each in ((first, a), (second, b))]
                return _joined(*sides) if a.is_along == by_rows else _joined(*reversed(sides))
    return None


def _joined(whole: tuple[Nest, int], partial: tuple[Nest, int]) -> Nest | None:
    """Two nests, each with the loop that they are to share in tiles. The second folds that loop away."""
    (one, p), (other, q) = whole, partial
    is_folded_away = not any(q in free_loops(other.terms)[k] for k in other.stores)
    if not (p in blockable(one) and can_split(other, q) and is_folded_away):
        return None
    ours, theirs = list(range(len(one.extents))), list(range(len(other.extents)))
    new = len(ours) + len(theirs)  # a loop that the nest does not have
    one = with_loops(one, [*ours[:p], *[new] * q, *ours[p:], *[new] * len(theirs[q + 1 :])])
    other = with_loops(other, [*[new] * p, *theirs[: q + 1], *[new] * len(ours[p + 1 :]), *theirs[q + 1 :]])
    moved = (term._replace(args=tuple(arg + len(one.terms) for arg in term.args)) for term in other.terms)
    extents = tuple(a or b for a, b in zip(one.extents, other.extents, strict=True))
    both = Nest((*one.terms, *moved), extents, one.tiles, one.unrolled | other.unrolled)
    return both._replace(tiles=replaced(both.tiles, p + q, chunk_length(both, p + q)))


def _matrix(nest: Nest, sweep: Sweep) -> tuple[int, ...]:
    (place,), loops = nest.terms[sweep.load].accesses, (*sweep.down, sweep.along)
    return place.buffer, place.offset, *(place.strides[k] for k in loops), *(nest.extents[k] for k in loops)


def _is_plain(nest: Nest) -> bool:
    return not any(nest.tiles) and all(term.kind in _PLAIN for term in nest.terms)


def _writes_for(writer: Nest, user: Nest) -> bool:
    written = {term.accesses[0].buffer for term in writer.terms if term.kind in WRITES}
    return any(place.buffer in written for term in user.terms for place in term.accesses)
