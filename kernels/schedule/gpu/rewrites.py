"""What a GPU does to a nest's terms before it is scheduled."""

from __future__ import annotations

import numpy as np

from ...ir.nest import SUM_OF_EXP, Nest, Term, TermKind, free_loops, only, size_class
from ...ir.scatters import can_be_atomic
from ...ir.target import BLOCK_SCRATCH


def with_atomic_scatters(nest: Nest) -> Nest:
    """Threads then share every loop of a scatter, and the values that meet at an element come in any order."""

    def shared(term: Term) -> Term:
        is_atomic = term.kind is TermKind.SCATTER and can_be_atomic(term.op, term.dtype)
        return term._replace(in_order=False, is_atomic=True) if is_atomic else term

    return nest._replace(terms=tuple(map(shared, nest.terms)))


def with_running_maxima(nest: Nest) -> Nest:
    """Takes `sum(exp(x - max(x)))` in the pass that finds the maximum, where a row is too long to be kept."""
    terms: list[Term] = []
    moved: list[int] = []

    def add(kind: TermKind, like: Term, *args: int, op: str = "", bits: bytes = b"") -> int:
        terms.append(Term(kind, like.dtype, args, op, like.loops * (kind is TermKind.FOLD), bits=bits))
        return len(terms) - 1

    for position, term in enumerate(nest.terms):
        if found := _exponent_and_maximum(nest, position):
            x, maximum = (moved[k] for k in found)
            one = add(TermKind.CONSTANT, term, bits=np.array(1, term.dtype).tobytes())
            total = add(TermKind.FOLD, term, x, one, op=SUM_OF_EXP)
            # As written, the sum is NaN wherever the maximum is not finite.
            add(TermKind.APPLY, term, total, add(TermKind.APPLY, term, maximum, maximum, op="subtract"), op="add")
        else:
            terms.append(term._replace(args=tuple(moved[arg] for arg in term.args)))
        moved.append(len(terms) - 1)
    if len(terms) == len(nest.terms):
        return nest
    nest = nest._replace(terms=tuple(terms))
    return only(nest, nest.stores)


def _exponent_and_maximum(nest: Nest, position: int) -> tuple[int, int] | None:
    terms, total = nest.terms, nest.terms[position]
    if (total.kind, total.op) != (TermKind.FOLD, "add") or total.in_order or total.dtype.char not in "fd":
        return None
    if (power := terms[total.args[0]]).op != "exp" or (difference := terms[power.args[0]]).op != "subtract":
        return None
    (x, maximum), (loop,) = difference.args, total.loops
    is_of_x = (terms[maximum].kind, terms[maximum].op, terms[maximum].args) == (TermKind.FOLD, "maximum", (x,))
    if not is_of_x or terms[maximum].loops != total.loops or loop not in free_loops(terms)[x]:
        return None
    return (x, maximum) if size_class(nest.extents[loop]) * total.dtype.itemsize > BLOCK_SCRATCH else None
