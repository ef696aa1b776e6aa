"""Whether an elementwise nest can give neighbouring threads neighbouring elements, and the order in which it can."""

from __future__ import annotations

from ...ir.nest import Nest, TermKind, with_loops
from ...ir.target import WARP
from ..patterns import Pattern, pattern_of


def is_map(nest: Nest) -> bool:
    return not any(nest.tiles) and not any(term.loops for term in nest.terms)


def is_coalesced(nest: Nest) -> bool:
    """With its lanes along the innermost loop, or along the next one and tiles across the innermost."""
    last = len(nest.extents) - 1
    return _serves(nest, last, []) or (last > 0 and _serves(nest, last - 1, [last]))


def ordered_for_tiles(nest: Nest) -> Nest:
    """A tile runs across a loop inside the lane loop, so the loop along a transposed operand goes innermost."""
    last = len(nest.extents) - 1
    if last < 1 or not is_map(nest) or nest.extents[last] < WARP // 2 or _serves(nest, last, []):
        return nest
    across = next((loop for loop in range(last) if _serves(nest, last, [loop])), last)
    return with_loops(nest, sorted(range(last + 1), key=lambda loop: loop == across))


def _serves(nest: Nest, lane: int, inner: list[int]) -> bool:
    moved = (term for term in nest.terms if term.kind in (TermKind.LOAD, TermKind.STORE))
    return all(pattern_of(term, lane, inner)[0] in (Pattern.UNIFORM, Pattern.DENSE, Pattern.TILED) for term in moved)
