"""Transposes an operand once, in a kernel of its own, where a nest would transpose it again and again."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from ..ir.nest import LONGEST_BAKED, Nest, Term, TermKind, only
from .parts import temporary, tidied
from .patterns import Pattern, pattern_of
from .roles import Role, loops_with
from .tree import loop_tree, passes, terms_of

FEWEST_REPEATS = 64


def packed(nest: Nest, outline: Nest, roles: tuple[Role, ...], new_buffer: Callable[[int], int]) -> list[Nest]:
    """The copies that are worth making for this schedule, and then the nest, which reads them along its lanes."""
    copies, terms = [], list(nest.terms)
    for k, lane in _transposed_often(outline, roles).items():
        load = nest.terms[k]
        others = [loop for loop, stride in enumerate(load.accesses[0].strides) if stride and loop != lane]
        place = temporary(nest, load.dtype, [*others, lane], new_buffer)
        store = Term(TermKind.STORE, load.dtype, (0,), accesses=(place,))
        copies.append(tidied(only(Nest((load, store), nest.extents, (0,) * len(roles), frozenset()), [1])))
        terms[k] = load._replace(accesses=(place,))
    return [*copies, nest._replace(terms=tuple(terms))]


@lru_cache(maxsize=4096)
def _transposed_often(nest: Nest, roles: tuple[Role, ...]) -> dict[int, int]:
    """Such loads, each with its lane loop. A short loop is written out, and its tiles are then hoisted anyway."""
    found: dict[int, int] = {}
    for path, each in passes(loop_tree(nest, nest.unrolled)):
        for lane in loops_with(Role.LANE, roles).intersection(path):
            for k in terms_of(each.body) if nest.extents[each.loop] > LONGEST_BAKED else ():
                term = nest.terms[k]
                if term.kind is not TermKind.LOAD or term.args or any(term.accesses[0].tile_strides):
                    continue
                repeats = nest.size(loop for loop in path if not term.accesses[0].strides[loop])
                if repeats >= FEWEST_REPEATS and pattern_of(term, lane, [each.loop])[0] is Pattern.TILED:
                    found[k] = lane
    return found
