"""Lowers a scheduled nest to statements: loops with their tails, segments and scratch."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ..ir.nest import SUM_OF_EXP, Nest, TermKind
from ..ir.sorts import SORTS
from ..ir.statements import Apply, Assign, Barrier, Integer, Kept, KernelFunction, Multiply, Parameter
from ..schedule.roles import Role
from ..schedule.tree import Body, Pass, loop_tree, terms_of
from ..schedule.unrolling import LIGHT, Unrolling
from .builder import At, Builder, loop_name
from .draws import draw, is_spaced_draw
from .exponentials import ExponentialSum
from .folds import SEGMENT, Folder
from .recurrences import Stepper
from .scatters import scatter
from .searches import can_stop, stop_if_decided, unless_found
from .sorts import rank, sorter
from .transfers import Tile, close_tile, column_of, open_tiles, tile_loop, transfer, use_tile, with_lane_steps

EARLY_LOADS = 8  # any more would hold too many registers

_FOLDERS = {SUM_OF_EXP: ExponentialSum}


def lower(outline: Nest, unrolling: Unrolling, bake: bool) -> KernelFunction:
    """With `bake`, short loops are written out, and the function serves only their present lengths."""
    unrolled = outline.unrolled | unrolling.short if bake else outline.unrolled
    lowering = _Lowering(Builder(outline, unrolling, unrolled))
    lowering.body(loop_tree(outline, unrolled, may_keep=not unrolling.is_frugal), None, [], [])
    builder = lowering.builder
    pairs = zip(unrolling.roles, unrolling.copies, strict=True)
    steps = tuple(unrolling.lanes * max(copies, 1) if Role.LANE in role else 1 for role, copies in pairs)
    parameters, kept = tuple(builder.parameters), tuple(builder.kept)
    return KernelFunction(
        (*builder.head, *builder.block), unrolling.lanes, parameters, kept, steps, (*lowering.transposed,)
    )


class _Lowering:
    def __init__(self, builder: Builder) -> None:
        self.builder, self.nest, self.unrolling = builder, builder.nest, builder.unrolling
        self.transposed: set[int] = set()

    def body(self, items: Body, loop: int | None, folders: Sequence[Folder], tiles: Sequence[Tile]) -> None:
        if any(self.ends_stage(item, loop) for item in terms_of(items)):
            self.barrier()  # the tile's last values may still be in use
        for item in self.loads_first(items) if self.unrolling.is_team else items:
            if isinstance(item, Pass):
                self.one_pass(item)
            elif scans := [folder for folder in folders if folder.position == item]:
                for scan in scans:
                    scan.step()
            elif own := [tile for tile in tiles if tile.term == item]:
                for tile in own:
                    use_tile(self.builder, tile, tile.at, column_of(tile))
            else:
                self.term(item, loop)

    def loads_first(self, items: Body) -> list[int | Pass]:
        """A GPU's compiler moves no load across a branch, and a thread should wait for all of its loads at once."""
        loads = [k for k in terms_of(items) if self.nest.terms[k].kind is TermKind.LOAD and not self.nest.terms[k].args]
        return sorted(items, key=lambda item: item not in loads[:EARLY_LOADS])

    def ends_stage(self, position: int, loop: int | None) -> bool:
        """A STAGE stands both in its passes, where it stores, and after them."""
        term = self.nest.terms[position]
        return term.kind is TermKind.STAGE and loop not in term.loops

    def barrier(self) -> None:
        if self.unrolling.is_team:
            self.builder.block.append(Barrier())

    def term(self, position: int, loop: int | None) -> None:
        builder, term = self.builder, self.nest.terms[position]
        match term.kind:
            case TermKind.CONSTANT:
                builder.define(
                    position, {}, builder.parameter(builder.fresh("c"), term.dtype, Parameter("constant", position))
                )
            case TermKind.INDEX:
                for at in builder.instances(builder.free[position]):
                    first = builder.primitive("splat", term.dtype, builder.address(position, at))
                    builder.define(position, at, with_lane_steps(builder, position, first))
            case TermKind.APPLY if is_spaced_draw(self.nest, position):
                draw(builder, position)
            case TermKind.APPLY:
                dtypes = tuple(self.nest.terms[arg].dtype for arg in term.args)
                for at in builder.instances(builder.free[position]):
                    args = tuple([builder.value(arg, at) for arg in term.args])
                    builder.define(position, at, builder.let(term.dtype, Apply(term.op, dtypes, term.dtype, args)))
            case TermKind.FOLD | TermKind.SCAN:
                if term.loops[0] in builder.unrolled:  # any other fold ended with its pass
                    for folder in self.folders(position):
                        folder.written_out()
            case TermKind.CARRIED:
                pass  # its recurrence has defined it
            case TermKind.RANK:
                rank(builder, position)
            case TermKind.PRODUCT:
                self.product(position)
            case TermKind.SCATTER:
                scatter(builder, position)
            case _ if self.ends_stage(position, loop):
                self.barrier()
            case _:
                transfer(builder, position)

    def folders(self, position: int) -> list[Folder]:
        loops = self.builder.free[position].difference(self.nest.terms[position].loops)
        term = self.nest.terms[position]
        kind = Stepper if term.step else sorter if term.op in SORTS else _FOLDERS.get(term.op, Folder)
        return [kind(self.builder, position, at) for at in self.builder.instances(loops)]

    def product(self, position: int) -> None:
        builder, term = self.builder, self.nest.terms[position]
        rows, columns, depth = term.loops
        corner = {loop: builder.bounds(loop)[0] for loop in term.loops}
        operands = [
            (builder.address(position, {}, corner, access), *(builder.stride(position, loop, access) for loop in loops))
            for access, loops in ((2, [rows]), (0, [rows, depth]), (1, [depth, columns]))
        ]
        lengths = [_length(*builder.bounds(loop)) for loop in term.loops]
        builder.block.append(Multiply(term.dtype, (*(arg for operand in operands for arg in operand), *lengths)))

    def one_pass(self, each: Pass) -> None:
        builder, loop = self.builder, each.loop
        in_lanes = Role.LANE in self.unrolling.roles[loop]
        copies = max(self.unrolling.copies[loop], 1)
        scans = [
            k
            for k in terms_of(each.body)
            if self.nest.terms[k].kind is TermKind.SCAN and loop in self.nest.terms[k].loops
        ]
        folders = [folder for position in (*scans, *each.feeds) for folder in self.folders(position)]
        trips = (self.nest.tiles[loop] or self.nest.extents[loop]) // (copies * builder.lanes if in_lanes else 1)
        for folder in folders:
            folder.begin(copies, is_long=trips > SEGMENT)
        with unless_found(builder, each, folders, in_lanes):
            if in_lanes:
                self.lane_loops(each, folders)
            else:
                self.segments(each, folders, *builder.bounds(loop), step=1)
        for folder in folders:
            folder.finish(in_lanes)

    def lane_loops(self, each: Pass, folders: Sequence[Folder]) -> None:
        """Whole groups of vectors first, then what is left one masked vector at a time."""
        builder, loop = self.builder, each.loop
        start, stop = builder.bounds(loop)
        builder.lane = loop
        if copies := self.unrolling.copies[loop]:
            step, tail = copies * builder.lanes, builder.fresh(f"{loop_name(loop)}_tail")
            builder.block.append(Integer(tail, f"{stop} - ({_length(start, stop)} & {step - 1})"))
            builder.copies[loop], builder.pack = copies, self.unrolling.packs[loop] if self.unrolling.is_team else 1
            self.segments(each, folders, start, tail, step)
            start = tail
        builder.copies[loop], builder.pack, builder.is_full = 1, 1, False
        if copies:
            self.trips(each, folders, [], start, stop, builder.lanes)
        else:
            self.segments(each, folders, start, stop, builder.lanes)
        del builder.copies[loop]
        builder.lane, builder.is_full = None, True

    def segments(self, each: Pass, folders: Sequence[Folder], start: str, stop: str, step: int) -> None:
        """Runs the loop, in stretches if tiles must be moved, sums compensated or a search ended between them.

        A sum's segments are as long whatever the tiles are, so that its bits do not depend on the work beside it.
        """
        builder, loop = self.builder, each.loop
        tiled = [k for k in terms_of(each.body) if loop != builder.lane and tile_loop(builder, k, loop) == loop]
        if tiled and builder.lane is not None:
            self.transposed |= {loop, builder.lane}
        tile_length = builder.lanes if tiled else 0
        is_search = can_stop(builder, each)
        segment_length = SEGMENT * step if is_search or any(folder.has_segments for folder in folders) else 0

        def run(lengths: Sequence[int], start: str, stop: str, tiles: Sequence[Tile]) -> None:
            if not lengths:
                self.trips(each, folders, tiles, start, stop, step)
                return
            length = lengths[0]
            first, last = builder.fresh(f"{loop_name(loop)}_first"), builder.fresh(f"{loop_name(loop)}_last")
            with builder.loop(first, start, stop, length):
                builder.block.append(Integer(last, f"least({first} + {length}, {stop})"))
                moved = tiled if length == tile_length else []
                own = [tile for k in moved for tile in open_tiles(builder, k, loop, first, f"{last} - {first}")]
                run(lengths[1:], first, last, [*tiles, *own])
                for tile in own:
                    close_tile(builder, tile)
                for folder in folders if length == segment_length else ():
                    folder.end_segment()
                if is_search and length == max(segment_length, tile_length):
                    stop_if_decided(builder, folders, loop == builder.lane)

        run(sorted({tile_length, segment_length} - {0}, reverse=True), start, stop, [])

    def trips(
        self, each: Pass, folders: Sequence[Folder], tiles: Sequence[Tile], start: str, stop: str, step: int
    ) -> None:
        builder = self.builder
        with builder.loop(loop_name(each.loop), start, stop, step, self.unroll_count(each, bool(tiles))):
            for term in each.recalls:
                for at in builder.instances(builder.free[term]):
                    builder.define(
                        term, at, builder.let(self.nest.terms[term].dtype, self.kept_at(term, each.loop, at))
                    )
            self.body(each.body, each.loop, folders, tiles)
            for term in each.keeps:
                for at in builder.instances(builder.free[term]):
                    builder.block.append(Assign(self.kept_at(term, each.loop, at), builder.value(term, at)))
            for folder in folders:
                if folder.position in each.feeds:
                    folder.step()

    def unroll_count(self, each: Pass, has_tiles: bool) -> int:
        """A thread that walks a loop alone has several loads in flight only if the loop is written out."""
        builder = self.builder
        if each.loop == builder.lane:
            return int(not builder.is_full and self.unrolling.copies[each.loop] > 0)  # a tail has few trips
        is_light = len(terms_of(each.body)) == len(each.body) <= LIGHT
        # Tiles leave room for fewer threads, so each must do more at once.
        return (8 if has_tiles else 4) if is_light and builder.lane is not None else 0

    def kept_at(self, term: int, loop: int, at: At) -> str:
        """The scratch vector for one copy of a term at the present position of `loop`."""
        builder, dtype = self.builder, self.nest.terms[term].dtype
        others = sorted(at.keys() - {loop})
        widths = [max(builder.copies[other], self.unrolling.copies[other]) for other in others]
        step = builder.lanes if loop == builder.lane else 1
        size = prod(widths) * builder.lanes * (dtype.itemsize if self.unrolling.is_team else max(dtype.itemsize, 8))
        name = builder.stash(term, "kept", dtype, Kept(loop, step, size), builder.lanes)
        # A slot is its lane's own, so copies take slots in turn however they are packed.
        ahead = at.get(loop, 0) * step
        slot = _length(builder.bounds(loop)[0], f"({loop_name(loop)} + {ahead})" if ahead else loop_name(loop))
        slot = f"{slot} >> {step.bit_length() - 1}" if step > 1 else slot
        for other, width in zip(others, widths, strict=True):
            slot = f"({slot}) * {width} + {at[other]}" if width > 1 else slot
        return f"{name}[{slot}]"


def _length(start: str, stop: str) -> str:
    return stop if start == "0" else f"({stop} - {start})"
