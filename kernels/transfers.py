"""Lowers loads and stores: dense, strided, gathered, or through tiles that are transposed in registers."""

from __future__ import annotations

from typing import NamedTuple

from .frame import At, Frame, loop_name
from .graph import INDEX
from .nest import SCRATCH, Kind, widest_item
from .patterns import Pattern, can_transpose, pattern_of
from .statements import Assign, Integer, Kept, Primitive, Vectors, Word
from .target import WARP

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


def tile_loop(frame: Frame, term: int, innermost: int | None) -> int | None:
    """The loop over which a term is best moved in tiles, if any."""
    owner, extents = frame.nest.terms[term], frame.nest.extents
    if owner.kind not in (Kind.LOAD, Kind.STORE) or frame.lane is None:
        return None
    if frame.shape.is_team and (frame.shape.is_frugal or frame.lanes != WARP or frame.pack > 1):
        return None
    strides = owner.accesses[0].strides
    for loop in frame.unrolled:
        if strides[loop] == 1 and strides[frame.lane] == extents[loop] and can_transpose(owner):
            return loop  # rows with no gaps between them
    inner = [loop for loop in (*frame.unrolled, innermost) if loop is not None and extents[loop] >= 4]
    return pattern_of(owner, frame.lane, inner)[1]


def open_tiles(frame: Frame, term: int, across: int, first: str, columns: str) -> list[Tile]:
    dtype = frame.nest.terms[term].dtype
    tiles = [
        Tile(term, at, across, _square(frame, term, at, across), first, columns)
        for at in frame.instances(frame.free[term] - {across})
    ]
    for tile in tiles:
        if not frame.shape.is_team:
            frame.block.append(Vectors(tile.name, dtype, frame.lanes))
        address, stride, rows = _corner(frame, tile)
        if _is_far(frame, term):
            frame.block.append(Primitive("prefetch_tile", dtype, (address, stride)))
        if frame.nest.terms[term].kind is Kind.LOAD:
            frame.block.append(Primitive("load_tile", dtype, (tile.name, address, stride, rows, columns)))
    return tiles


def _is_far(frame: Frame, term: int) -> bool:
    """Whether a term's memory is likely to be out of cache."""
    return frame.shape.is_large and frame.nest.terms[term].accesses[0].buffer != SCRATCH


def _fills_lines(frame: Frame, term: int) -> bool:
    """Whether a store writes whole cache lines, in long runs, and more of them than the caches could keep."""
    nest, free, size = frame.nest, frame.free[term], frame.nest.terms[term].dtype.itemsize
    is_long = nest.size(free) * size >= STREAMED_BYTES and nest.extents[max(free)] >= STREAMED_RUN
    return is_long and frame.is_full and frame.lane == max(free) and size >= widest_item(nest)


def _square(frame: Frame, term: int, at: At, across: int) -> str:
    """Threads transpose through scratch, where a spare element in each column keeps them to different banks."""
    if not frame.shape.is_team:
        return frame.fresh("square")
    dtype, pitch = frame.nest.terms[term].dtype, frame.lanes + 1
    columns = min(frame.nest.extents[across], frame.lanes) if across in frame.unrolled else frame.lanes
    kept = Kept(None, 1, columns * pitch * dtype.itemsize)
    return frame.stash((term, across, *at.items()), "square", dtype, kept, pitch)


def use_tile(frame: Frame, tile: Tile, at: At, column: str) -> None:
    term, element = frame.nest.terms[tile.term], f"{tile.name}[{column}]"
    if term.kind is Kind.LOAD:
        frame.define(tile.term, at, frame.let(term.dtype, element))
    else:
        frame.block.append(Assign(element, frame.value(term.args[0], at)))


def close_tile(frame: Frame, tile: Tile) -> None:
    term = frame.nest.terms[tile.term]
    if term.kind is Kind.STORE:
        address, stride, rows = _corner(frame, tile)
        frame.block.append(Primitive("store_tile", term.dtype, (address, stride, tile.name, rows, tile.columns)))


def _corner(frame: Frame, tile: Tile) -> tuple[str, str, str]:
    assert frame.lane is not None
    address = frame.address(tile.term, tile.at, {tile.across: tile.first})
    return address, frame.stride(tile.term, frame.lane), frame.count(tile.at)


def transfer(frame: Frame, position: int) -> None:
    """Emits every copy of a LOAD, GATHER, STORE or STAGE."""
    across = tile_loop(frame, position, None)
    if across is None:
        term = frame.nest.terms[position]
        is_packed = (
            frame.pack > 1 and term.kind is not Kind.GATHER and pattern_of(term, frame.lane, ())[0] is Pattern.DENSE
        )
        for at in frame.instances(frame.free[position].union(term.loops)):
            (_transfer_pack if is_packed else _transfer_vector)(frame, position, at)
        return
    extent = frame.nest.extents[across]
    for first in range(0, extent, frame.lanes):
        columns = min(frame.lanes, extent - first)
        for tile in open_tiles(frame, position, across, str(first), str(columns)):
            for column in range(columns):
                use_tile(frame, tile, tile.at | {across: first + column}, str(column))
            close_tile(frame, tile)


def _transfer_pack(frame: Frame, position: int, at: At) -> None:
    """The first of a lane's neighbouring copies moves them all."""
    assert frame.lane is not None
    if at[frame.lane] % frame.pack:
        return
    term, name = frame.nest.terms[position], frame.fresh("pack")
    members = [(at | {frame.lane: at[frame.lane] + k}, f"{name}[{k}]") for k in range(frame.pack)]
    frame.block.append(Vectors(name, term.dtype, frame.pack))
    if term.kind is Kind.LOAD:
        frame.block.append(Primitive("load_pack", term.dtype, (name, frame.address(position, at))))
        for member, element in members:
            frame.define(position, member, element)
    else:
        frame.block += [Assign(element, frame.value(term.args[0], member)) for member, element in members]
        frame.block.append(Primitive("store_pack", term.dtype, (frame.address(position, at), name)))


def _transfer_vector(frame: Frame, position: int, at: At) -> None:
    term, address = frame.nest.terms[position], frame.address(position, at)
    is_read = term.kind in (Kind.LOAD, Kind.GATHER)
    value = () if is_read else (frame.value(term.args[0], at),)
    if term.kind is Kind.GATHER:
        offsets = frame.value(term.args[0], at)
        if frame.lane in frame.free[term.args[0]]:
            offsets = with_lane_steps(frame, position, offsets)
            frame.define(position, at, frame.primitive("gather", term.dtype, address, offsets, frame.count(at)))
            return
        row = frame.fresh("row")
        frame.block.append(Integer(row, Primitive("first_lane", INDEX, (offsets,))))
        address += f" + {row}"
    pattern, _ = pattern_of(term, frame.lane, ())
    args: tuple[str, ...]
    place = term.accesses[0]
    if frame.shape.is_team and term.kind is Kind.LOAD and not any(place.strides + place.tile_strides):
        # A number from the host comes among the parameters, which saves a copy to the device.
        suffix, args = "_scalar", (address, frame.parameter(frame.fresh("c"), term.dtype, Word("scalar", position)))
    elif pattern is Pattern.UNIFORM or frame.lane is None:
        suffix, args = "_one", (address, *value)
    elif pattern is Pattern.DENSE and frame.pack == 1:
        suffix, args = "", (address, *value, frame.count(at))
        if term.kind is Kind.STORE and _is_far(frame, position) and _fills_lines(frame, position):
            frame.block.append(Primitive("stream", term.dtype, (address, *value)))
            return
    else:
        suffix, args = "_strided", (address, frame.lane_stride(position), *value, frame.count(at))
    if is_read:
        frame.define(position, at, frame.primitive("load" + suffix, term.dtype, *args))
    else:
        frame.block.append(Primitive("store" + suffix, term.dtype, args))


def with_lane_steps(frame: Frame, position: int, first: str) -> str:
    """The integer vector `first`, plus how far each lane is along the term's access from the first lane."""
    term = frame.nest.terms[position]
    dtype = term.dtype if term.kind is Kind.INDEX else INDEX
    if (stride := frame.lane_stride(position)) == "0":
        return first
    steps = frame.primitive("lanes", dtype)
    if stride != "1":
        steps = frame.apply("multiply", dtype, steps, frame.primitive("splat", dtype, stride))
    return frame.apply("add", dtype, first, steps)


def column_of(tile: Tile) -> str:
    return f"{loop_name(tile.across)} - {tile.first}"
