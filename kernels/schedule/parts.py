"""Makes several nests out of one, such that a value has the same bits in each nest that uses it.

Each nest gets a schedule of its own, and the schedule fixes the order of a float fold or scan. So one that several
nests need is stored by the first and loaded by the others. If it is too large for that, all keep the written order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..fuse.loop_order import arranged
from ..ir.graph import DType
from ..ir.nest import Access, Nest, Term, TermKind, access, data_size, dwarfs, free_loops, keeps_order, needed, only
from ..ir.regions import dense_strides
from ..ir.sorts import SORTS


class Part(NamedTuple):
    """Some stores of a nest. The parts that are separated together have their terms at the same positions."""

    nest: Nest
    stores: list[int]


def separated(parts: Sequence[Part], new_buffer: Callable[[int], int]) -> list[Nest]:
    """A nest for each part, to run in this order."""
    nests: list[Nest] = []
    changed: dict[int, Term] = {}

    def terms_of(part: Part) -> list[Term]:
        return [changed.get(k, term) for k, term in enumerate(part.nest.terms)]

    for number, (nest, stores) in enumerate(parts):
        terms, free = terms_of(parts[number]), free_loops(nest.terms)
        # From the last to the first, since loading a term spares the later parts all that lies beneath it.
        for k in reversed(needed(terms, stores)):
            term = terms[k]
            makers = (part for part in parts[number + 1 :] if part.nest.terms[k].kind is not TermKind.LOAD)
            later = (needed(terms_of(part), part.stores) for part in makers)
            if not (_depends_on_schedule(nest, term) and any(k in wanted for wanted in later)):
                continue
            if term.step or dwarfs(nest.size(free[k]), data_size(nest)):
                terms[k] = changed[k] = term._replace(in_order=True)
            else:
                place = temporary(nest, term.dtype, sorted(free[k]), new_buffer)
                changed[k] = Term(TermKind.LOAD, term.dtype, accesses=(place,))
                stores = [*stores, len(terms)]
                terms.append(Term(TermKind.STORE, term.dtype, (k,), accesses=(place,)))
        if stores:
            nests.append(only(nest._replace(terms=tuple(terms)), stores))
    return nests


def _depends_on_schedule(nest: Nest, term: Term) -> bool:
    if term.kind not in (TermKind.FOLD, TermKind.SCAN) or term.dtype.kind not in "fc" or term.op in SORTS:
        return False
    (loop,) = term.loops
    return not (keeps_order(term, nest.extents[loop]) or loop in nest.unrolled)


def temporary(
    nest: Nest, dtype: DType, loops: Sequence[int], new_buffer: Callable[[int], int], spare: int = 0
) -> Access:
    """A new dense array with an axis for each of `loops`, and `spare` more elements at its end."""
    strides = dict(zip(loops, dense_strides(tuple(nest.extents[k] for k in loops), range(len(loops))), strict=True))
    buffer = new_buffer((nest.size(loops) + spare) * dtype.itemsize)
    return access(buffer, 0, [strides.get(loop, 0) for loop in range(len(nest.extents))])


def tidied(nest: Nest) -> Nest:
    """With its folds gone, a nest is free to take its loops in memory order again."""
    return nest if any(term.loops for term in nest.terms) else arranged(nest, set())
