"""How the lanes of a vector meet memory. The cost model prices these patterns, and lowering emits them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum

from ..ir.nest import Term, TermKind

SHUFFLED_STRIDES = (-1, 2, 3, 4)


class Pattern(Enum):
    UNIFORM = "one element for all lanes"
    DENSE = "neighbouring elements"
    SHUFFLED = "a few dense vectors, shuffled"
    TILED = "a square tile, transposed in registers"
    SCATTERED = "one element at a time"


def pattern_of(term: Term, lane: int | None, inner: Iterable[int]) -> tuple[Pattern, int | None]:
    """`inner` has the loops that run, or are written out, inside the lane loop. A tile spans one: it comes back too."""
    strides = term.accesses[0].strides
    stride = 0 if lane is None else strides[lane]
    if stride in (0, 1):
        return (Pattern.DENSE if stride else Pattern.UNIFORM), None
    if stride in SHUFFLED_STRIDES:
        return Pattern.SHUFFLED, None
    across = next((loop for loop in inner if strides[loop] in (1, -1)), None)
    return (Pattern.TILED, across) if across is not None and can_transpose(term) else (Pattern.SCATTERED, None)


def can_transpose(term: Term) -> bool:
    return term.dtype.kind in "iuf" and term.dtype.itemsize >= 4 and term.kind in (TermKind.LOAD, TermKind.STORE)
