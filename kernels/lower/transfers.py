"""Lowers loads and stores: dense, strided, gathered, or through tiles that are transposed in registers."""

from __future__ import annotations

from typing import NamedTuple

from ..ir.graph import INDEX
from ..ir.nest import SCRATCH, TermKind, widest_item
from ..ir.statements import Assign, Integer, Kept, Parameter, Primitive, Vectors
from ..ir.target import WARP
from ..schedule.patterns import Pattern, can_transpose, pattern_of
from .builder import At, Builder, loop_name
from .prefetches import prefetch

STREAMED_BYTES = 32 << 20
STREAMED_RUN = 512


class Tile(NamedTuple):
    """For one copy of a load or store, as many positions of the serial loop `across` as there are lanes."""

    term: int
    at: At
    across: int
    name: str
    first: str  # its first position in that loop
    columns: str


def tile_loop(builder: Builder, term: int, innermost: int | None) -> int | None:
    """The loop over which a term is best moved in tiles, if any."""
    owner, extents = builder.nest.terms[term], builder.nest.extents
    if owner.kind not in (TermKind.LOAD, TermKind.STORE) or builder.lane is None:
        return None
    if builder.unrolling.is_team and (builder.unrolling.is_frugal or builder.lanes != WARP or builder.pack > 1):
        return None
    strides = owner.accesses[0].strides
    for loop in builder.unrolled:
        if strides[loop] == 1 and strides[builder.lane] == extents[loop] and can_transpose(owner):
            return loop  # rows with no gaps between them
    inner = [loop for loop in (*builder.unrolled, innermost) if loop is not None and extents[loop] >= 4]
    return pattern_of(owner, builder.lane, inner)[1]


def open_tiles(builder: Builder, term: int, across: int, first: str, columns: str) -> list[Tile]:
    dtype = builder.nest.terms[term].dtype
    tiles = [
        Tile(term, at, across, _square(builder, term, at, across), first, columns)
        for at in builder.instances(builder.free[term] - {across})
    ]
    for tile in tiles:
        if not builder.unrolling.is_team:
            builder.block.append(Vectors(tile.name, dtype, builder.lanes))
        address, stride, rows = _corner(builder, tile)
        if _is_far(builder, term):
            builder.block.append(Primitive("prefetch_tile", dtype, (address, stride)))
        if builder.nest.terms[term].kind is TermKind.LOAD:
            builder.block.append(Primitive("load_tile", dtype, (tile.name, address, stride, rows, columns)))
    return tiles


def _is_far(builder: Builder, term: int) -> bool:
    """Whether a term's memory is likely to be out of cache."""
    return builder.unrolling.is_large and builder.nest.terms[term].accesses[0].buffer != SCRATCH


def _fills_lines(builder: Builder, term: int) -> bool:
    """Whether a store writes whole cache lines, in long runs, and more of them than the caches could keep."""
    nest, free, size = builder.nest, builder.free[term], builder.nest.terms[term].dtype.itemsize
    is_long = nest.size(free) * size >= STREAMED_BYTES and nest.extents[max(free)] >= STREAMED_RUN
    return is_long and builder.is_full and builder.lane == max(free) and size >= widest_item(nest)


def _square(builder: Builder, term: int, at: At, across: int) -> str:
    """Threads transpose through scratch, where a spare element in each column keeps them to different banks."""
    if not builder.unrolling.is_team:
        return builder.fresh("square")
    dtype, pitch = builder.nest.terms[term].dtype, builder.lanes + 1
    columns = min(builder.nest.extents[across], builder.lanes) if across in builder.unrolled else builder.lanes
    kept = Kept(None, 1, columns * pitch * dtype.itemsize)
    return builder.stash((term, across, *at.items()), "square", dtype, kept, pitch)


def use_tile(builder: Builder, tile: Tile, at: At, column: str) -> None:
    term = builder.nest.terms[tile.term]
    element = f"{tile.name}[{tile.columns} - 1 - ({column})]" if _runs_back(builder, tile) else f"{tile.name}[{column}]"
    if term.kind is TermKind.LOAD:
        builder.define(tile.term, at, builder.let(term.dtype, element))
    else:
        builder.block.append(Assign(element, builder.value(term.args[0], at)))


def close_tile(builder: Builder, tile: Tile) -> None:
    term = builder.nest.terms[tile.term]
    if term.kind is TermKind.STORE:
        address, stride, rows = _corner(builder, tile)
        builder.block.append(Primitive("store_tile", term.dtype, (address, stride, tile.name, rows, tile.columns)))


def _runs_back(builder: Builder, tile: Tile) -> bool:
    """A tile holds its columns in the order of their addresses."""
    return builder.nest.terms[tile.term].accesses[0].strides[tile.across] == -1


def _corner(builder: Builder, tile: Tile) -> tuple[str, str, str]:
    assert builder.lane is not None
    lowest = f"({tile.first} + {tile.columns} - 1)" if _runs_back(builder, tile) else tile.first
    address = builder.address(tile.term, tile.at, {tile.across: lowest})
    return address, builder.stride(tile.term, builder.lane), builder.count(tile.at)


def transfer(builder: Builder, position: int) -> None:
    """Emits every copy of a LOAD, GATHER, STORE or STAGE."""
    across = tile_loop(builder, position, None)
    if across is None:
        term = builder.nest.terms[position]
        is_packed = (
            builder.pack > 1
            and term.kind is not TermKind.GATHER
            and pattern_of(term, builder.lane, ())[0] is Pattern.DENSE
        )
        for at in builder.instances(builder.free[position].union(term.loops)):
            (_transfer_pack if is_packed else _transfer_vector)(builder, position, at)
        return
    extent = builder.nest.extents[across]
    for first in range(0, extent, builder.lanes):
        columns = min(builder.lanes, extent - first)
        for tile in open_tiles(builder, position, across, str(first), str(columns)):
            for column in range(columns):
                use_tile(builder, tile, tile.at | {across: first + column}, str(column))
            close_tile(builder, tile)


def _transfer_pack(builder: Builder, position: int, at: At) -> None:
    """The first of a lane's neighbouring copies moves them all."""
    assert builder.lane is not None
    if at[builder.lane] % builder.pack:
        return
    term, name = builder.nest.terms[position], builder.fresh("pack")
    members = [(at | {builder.lane: at[builder.lane] + k}, f"{name}[{k}]") for k in range(builder.pack)]
    builder.block.append(Vectors(name, term.dtype, builder.pack))
    if term.kind is TermKind.LOAD:
        builder.block.append(Primitive("load_pack", term.dtype, (name, builder.address(position, at))))
        for member, element in members:
            builder.define(position, member, element)
    else:
        builder.block += [Assign(element, builder.value(term.args[0], member)) for member, element in members]
        builder.block.append(Primitive("store_pack", term.dtype, (builder.address(position, at), name)))


def _transfer_vector(builder: Builder, position: int, at: At) -> None:
    term, address = builder.nest.terms[position], builder.address(position, at)
    is_read = term.kind in (TermKind.LOAD, TermKind.GATHER)
    value = () if is_read else (builder.value(term.args[0], at),)
    if term.kind is TermKind.GATHER:
        offsets = builder.value(term.args[0], at)
        is_by_lane = builder.lane in builder.free[term.args[0]]
        if is_by_lane and term.number and builder.lane_stride(position) == "0" and not builder.unrolling.is_team:
            length = builder.fresh("length")
            builder.block.append(Integer(length, Primitive("first_lane", INDEX, (builder.value(term.args[1], at),))))
            operands = address, offsets, builder.count(at), length, str(term.number)
            builder.define(position, at, builder.primitive("look_up", term.dtype, *operands))
            return
        if is_by_lane:
            offsets = with_lane_steps(builder, position, offsets)
            builder.define(position, at, builder.primitive("gather", term.dtype, address, offsets, builder.count(at)))
            return
        row = builder.fresh("row")
        builder.block.append(Integer(row, Primitive("first_lane", INDEX, (offsets,))))
        address += f" + {row}"
    pattern, _ = pattern_of(term, builder.lane, ())
    args: tuple[str, ...]
    place = term.accesses[0]
    if builder.unrolling.is_team and term.kind is TermKind.LOAD and not any(place.strides + place.tile_strides):
        # A number from the host comes among the parameters, which saves a copy to the device.
        suffix, args = (
            "_scalar",
            (address, builder.parameter(builder.fresh("c"), term.dtype, Parameter("scalar", position))),
        )
    elif pattern is Pattern.UNIFORM or builder.lane is None:
        suffix, args = "_one", (address, *value)
    elif pattern is Pattern.DENSE and builder.pack == 1:
        suffix, args = "", (address, *value, builder.count(at))
        if term.kind is TermKind.STORE and _is_far(builder, position) and _fills_lines(builder, position):
            builder.block.append(Primitive("stream", term.dtype, (address, *value)))
            return
        if term.kind is TermKind.LOAD and _is_far(builder, position):
            prefetch(builder, position, at)
    else:
        suffix, args = "_strided", (address, builder.lane_stride(position), *value, builder.count(at))
    if is_read:
        builder.define(position, at, builder.primitive("load" + suffix, term.dtype, *args))
    else:
        builder.block.append(Primitive("store" + suffix, term.dtype, args))


def with_lane_steps(builder: Builder, position: int, first: str) -> str:
    """The integer vector `first`, plus how far each lane is along the term's access from the first lane."""
    term = builder.nest.terms[position]
    dtype = term.dtype if term.kind is TermKind.INDEX else INDEX
    if (stride := builder.lane_stride(position)) == "0":
        return first
    steps = builder.primitive("lanes", dtype)
    if stride != "1":
        steps = builder.apply("multiply", dtype, steps, builder.primitive("splat", dtype, stride))
    return builder.apply("add", dtype, first, steps)


def column_of(tile: Tile) -> str:
    return f"{loop_name(tile.across)} - {tile.first}"
