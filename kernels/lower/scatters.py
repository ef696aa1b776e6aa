"""Lowers a scatter: lane by lane, or as whole vectors where the lanes go to one row."""

from __future__ import annotations

from contextlib import nullcontext

from ..ir.graph import BOOL, INDEX
from ..ir.statements import Integer, Primitive
from .builder import At, Builder
from .transfers import with_lane_steps


def scatter(builder: Builder, position: int) -> None:
    """Emits every copy of a SCATTER."""
    term = builder.nest.terms[position]
    is_by_lane = builder.lane in term.loops or any(builder.lane in builder.free[arg] for arg in term.args[1:])
    for at in builder.instances(builder.free[position]):
        (_scatter_lanes if is_by_lane or term.is_atomic else _scatter_row)(builder, position, at)


def _scatter_lanes(builder: Builder, position: int, at: At) -> None:
    term = builder.nest.terms[position]
    value, offsets, *inside = (builder.value(arg, at) for arg in term.args)
    # Outside the lane loop, all the lanes hold one value.
    active = builder.primitive(
        "first_lanes", BOOL, builder.count(at) if builder.lane in builder.free[position] else "1"
    )
    active = builder.apply("logical_and", BOOL, active, *inside) if inside else active
    args = builder.address(position, at), with_lane_steps(builder, position, offsets), value, active
    builder.block.append(Primitive(f"scatter_{term.op}", term.dtype, args))


def _scatter_row(builder: Builder, position: int, at: At) -> None:
    term = builder.nest.terms[position]
    value, offsets, *inside = (builder.value(arg, at) for arg in term.args)
    with builder.only_if(*inside) if inside else nullcontext():
        builder.block.append(Integer(row := builder.fresh("row"), Primitive("first_lane", INDEX, (offsets,))))
        address, stride = f"{builder.address(position, at)} + {row}", builder.lane_stride(position)
        suffix, place, count = "_strided", [address, stride], [builder.count(at)]
        if stride == "0":
            suffix, place, count = "_one", [address], []
        if term.op not in ("copy", "pack"):
            old = builder.primitive("load" + suffix, term.dtype, *place, *count)
            value = builder.apply(term.op, term.dtype, old, value)
        builder.block.append(Primitive("store" + suffix, term.dtype, (*place, value, *count)))
