"""Puts a nest's loops in shape: as few of them as possible, in memory order, and one to a fold."""

from __future__ import annotations

from itertools import permutations
from math import log2

from ..ir.nest import WRITES, Nest, Term, TermKind, is_arg, only, size_class, slack_of, value_fold, with_loops


def arranged(nest: Nest, outside: set[tuple[int, int]]) -> Nest:
    """`outside` has pairs of loops of which the first must enclose the second."""
    nest, loops = _merged(nest)
    edges = {(a, b) for a, b in outside if a in loops and b in loops and nest.unrolled.isdisjoint((a, b))}
    pending = sorted(loops, key=lambda loop: -_spread(nest, loop)) if len(loops) > 1 else list(loops)
    order: list[int] = []
    while pending:
        order.append(next(b for b in pending if not any((a, b) in edges for a in pending)))
        pending.remove(order[-1])
    nest = _one_loop_a_fold(with_loops(nest, order))
    return only(nest, nest.stores)


def _spread(nest: Nest, loop: int) -> float:
    """How far, on a log scale, a step of the loop moves in memory. Stores count for more than loads."""
    slack = slack_of(nest)
    steps = [
        (1.5 if term.kind in WRITES else 1.0, size_class(abs(term.accesses[0].strides[loop]), slack))
        for term in nest.terms
        if term.kind in (TermKind.LOAD, TermKind.GATHER, *WRITES) and term.accesses[0].strides[loop]
    ]
    return sum(weight * log2(step) for weight, step in steps) / sum(weight for weight, _ in steps) if steps else 0


def _merged(nest: Nest) -> tuple[Nest, list[int]]:
    """Lets one loop do the work of two wherever every access runs straight on. Gives the loops that remain."""
    extents, loops = list(nest.extents), list(range(len(nest.extents)))
    strides = {place.strides for term in nest.terms for place in term.accesses}
    folds = [term.loops for term in nest.terms if term.kind is TermKind.FOLD]
    fixed = nest.unrolled.union(*(term.loops for term in nest.terms if term.kind is not TermKind.FOLD))
    candidates = [loop for loop in loops if loop not in fixed and not nest.tiles[loop]]

    def runs_on(outer: int, inner: int) -> bool:
        same_folds = all((outer in own) == (inner in own) for own in folds)
        return same_folds and all(each[outer] == each[inner] * extents[inner] for each in strides)

    while pair := next((pair for pair in permutations(candidates, 2) if runs_on(*pair)), None):
        outer, inner = pair
        extents[inner] *= extents[outer]
        candidates.remove(outer)
        loops.remove(outer)
    return nest._replace(extents=tuple(extents)), loops


def _one_loop_a_fold(nest: Nest) -> Nest:
    """A fold over several loops becomes a fold of folds, the innermost first."""
    if all(len(term.loops) == 1 for term in nest.terms if term.kind is TermKind.FOLD):
        return nest
    terms: list[Term] = []
    moved: list[int] = []
    for term in nest.terms:
        args = tuple(moved[arg] for arg in term.args)
        outermost, *inner = sorted(term.loops) if term.kind is TermKind.FOLD else [0]
        for loop in reversed(inner):
            value = [Term(TermKind.FOLD, terms[args[0]].dtype, args[:1], value_fold(term.op), (loop,))]
            both = value + [term._replace(args=args, loops=(loop,))] * is_arg(term.op)
            args = tuple(range(len(terms), len(terms) + len(both)))
            terms += both
        moved.append(len(terms))
        terms.append(term._replace(args=args, loops=(outermost,) if inner else term.loops))
    return nest._replace(terms=tuple(terms))
