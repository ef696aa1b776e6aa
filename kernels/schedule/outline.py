"""A nest with its numbers blurred into size classes. Search and source depend on the outline alone."""

from __future__ import annotations

from ..ir.nest import Access, Nest, Term, TermKind, size_class, slack_of
from .patterns import SHUFFLED_STRIDES

FAR = 1024  # stands for every stride that gets no special code


def outline_of(nest: Nest) -> Nest:
    slack = slack_of(nest)
    extents, tiles = (tuple(size_class(n, slack) for n in lengths) for lengths in (nest.extents, nest.tiles))
    return Nest(tuple(map(_blurred, nest.terms)), extents, tiles, nest.unrolled)


def _blurred(term: Term) -> Term:
    if term.kind is TermKind.CONSTANT:
        return Term(TermKind.CONSTANT, term.dtype)
    if not term.accesses:
        return term
    return term._replace(accesses=tuple(map(_blurred_access, term.accesses)))


def _blurred_access(place: Access) -> Access:
    strides = tuple([int(s) if s in (0, 1) or s in SHUFFLED_STRIDES else FAR for s in place.strides])
    return Access(min(place.buffer, 0), 0, strides, tuple([FAR * bool(s) for s in place.tile_strides]))
