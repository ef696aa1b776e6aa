"""Lowers draws whose positions are evenly spaced, as they nearly always are.

The generator leaps to the position of a trip's first lane in scalar code. How far each lane of each copy lies beyond
that never changes, so its leap is found once for a task, and a trip costs one 128-bit multiplication in each lane.
"""

from __future__ import annotations

from ..ir.graph import INDEX
from ..ir.nest import Nest, TermKind
from ..ir.pcg64 import DRAWS
from ..ir.statements import Primitive
from .builder import Builder


def is_spaced_draw(nest: Nest, position: int) -> bool:
    term = nest.terms[position]
    return term.op in DRAWS and nest.terms[term.args[0]].kind is TermKind.INDEX


def draw(builder: Builder, position: int) -> None:
    term = builder.nest.terms[position]
    index, lane, is_single = term.args[0], builder.lane, term.dtype.itemsize == 4
    stride = builder.lane_stride(index)

    def series(ahead: int, parity: int, word: int) -> str:
        arguments = f"{ahead} * {stride} + {parity}", stride, str(int(is_single)), str(word)
        return builder.once("series", INDEX, Primitive("lane_series", INDEX, arguments))

    for at in builder.instances(builder.free[position]):
        ahead = 0 if lane is None else at.get(lane, 0) * builder.lanes
        first = builder.address(index, at if lane is None else {**at, lane: 0})
        leading = [first, series(ahead, 0, 1), series(ahead, 0, 0)]
        if is_single:  # two positions share a step, and which two depends on the parity of the first
            odd = [f"({first}) & 1 ? {series(ahead, 1, word)} : {series(ahead, 0, word)}" for word in (1, 0)]
            leading = [f"({first}) >> 1", *odd]
        arguments = *leading, *(builder.value(arg, at) for arg in term.args)
        name = "singles_from" if is_single else "doubles_from"
        builder.define(position, at, builder.let(term.dtype, Primitive(name, INDEX, arguments)))
