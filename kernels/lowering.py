"""Lowers a scheduled nest to statements: loops with their tails, segments and scratch."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from .folding import SEGMENT, Folder
from .frame import At, Frame, loop_name
from .nest import Kind, Nest
from .schedule import Role
from .shaping import LIGHT, Shape
from .statements import Apply, Assign, Barrier, Function, Integer, Kept, Multiply, Word
from .transfers import Tile, close_tile, column_of, open_tiles, tile_loop, transfer, use_tile, with_lane_steps
from .tree import Body, Pass, loop_tree, terms_of

EARLY_LOADS = 8  # any more would hold too many registers


def lower(outline: Nest, shape: Shape, bake: bool) -> Function:
    """With `bake`, short loops are written out, and the function serves only their present lengths."""
    unrolled = outline.unrolled | shape.short if bake else outline.unrolled
    lowering = _Lowering(Frame(outline, shape, unrolled))
    lowering.body(loop_tree(outline, unrolled, may_keep=not shape.is_frugal), None, [], [])
    frame = lowering.frame
    pairs = zip(shape.roles, shape.copies, strict=True)
    steps = tuple(shape.lanes * max(copies, 1) if Role.LANE in role else 1 for role, copies in pairs)
    words, kept = tuple(frame.words), tuple(frame.kept)
    return Function((*frame.head, *frame.block), shape.lanes, words, kept, steps, (*lowering.transposed,))


class _Lowering:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.nest, self.shape = frame, frame.nest, frame.shape
        self.transposed: set[int] = set()

    def body(self, items: Body, loop: int | None, folders: Sequence[Folder], tiles: Sequence[Tile]) -> None:
        if any(self.ends_stage(item, loop) for item in terms_of(items)):
            self.barrier()  # the tile's last values may still be in use
        for item in self.loads_first(items) if self.shape.is_team else items:
            if isinstance(item, Pass):
                self.one_pass(item)
            elif scans := [folder for folder in folders if folder.position == item]:
                for scan in scans:
                    scan.step()
            elif own := [tile for tile in tiles if tile.term == item]:
                for tile in own:
                    use_tile(self.frame, tile, tile.at, column_of(tile))
            else:
                self.term(item, loop)

    def loads_first(self, items: Body) -> list[int | Pass]:
        """A GPU's compiler moves no load across a branch, and a thread should wait for all of its loads at once."""
        loads = [k for k in terms_of(items) if self.nest.terms[k].kind is Kind.LOAD and not self.nest.terms[k].args]
        return sorted(items, key=lambda item: item not in loads[:EARLY_LOADS])

    def ends_stage(self, position: int, loop: int | None) -> bool:
        """A STAGE stands both in its passes, where it stores, and after them."""
        term = self.nest.terms[position]
        return term.kind is Kind.STAGE and loop not in term.loops

    def barrier(self) -> None:
        if self.shape.is_team:
            self.frame.block.append(Barrier())

    def term(self, position: int, loop: int | None) -> None:
        frame, term = self.frame, self.nest.terms[position]
        match term.kind:
            case Kind.CONSTANT:
                frame.define(position, {}, frame.parameter(frame.fresh("c"), term.dtype, Word("constant", position)))
            case Kind.INDEX:
                for at in frame.instances(frame.free[position]):
                    first = frame.primitive("splat", term.dtype, frame.address(position, at))
                    frame.define(position, at, with_lane_steps(frame, position, first))
            case Kind.APPLY:
                dtypes = tuple(self.nest.terms[arg].dtype for arg in term.args)
                for at in frame.instances(frame.free[position]):
                    args = tuple([frame.value(arg, at) for arg in term.args])
                    frame.define(position, at, frame.let(term.dtype, Apply(term.op, dtypes, term.dtype, args)))
            case Kind.FOLD | Kind.SCAN:
                if term.loops[0] in frame.unrolled:  # any other fold ended with its pass
                    for folder in self.folders(position):
                        folder.written_out()
            case Kind.PRODUCT:
                self.product(position)
            case _ if self.ends_stage(position, loop):
                self.barrier()
            case _:
                transfer(frame, position)

    def folders(self, position: int) -> list[Folder]:
        loops = self.frame.free[position].difference(self.nest.terms[position].loops)
        return [Folder(self.frame, position, at) for at in self.frame.instances(loops)]

    def product(self, position: int) -> None:
        frame, term = self.frame, self.nest.terms[position]
        rows, columns, depth = term.loops
        corner = {loop: frame.bounds(loop)[0] for loop in term.loops}
        operands = [
            (frame.address(position, {}, corner, access), *(frame.stride(position, loop, access) for loop in loops))
            for access, loops in ((2, [rows]), (0, [rows, depth]), (1, [depth, columns]))
        ]
        lengths = [_length(*frame.bounds(loop)) for loop in term.loops]
        frame.block.append(Multiply(term.dtype, (*(arg for operand in operands for arg in operand), *lengths)))

    def one_pass(self, each: Pass) -> None:
        frame, loop = self.frame, each.loop
        in_lanes = Role.LANE in self.shape.roles[loop]
        copies = max(self.shape.copies[loop], 1)
        scans = [
            k for k in terms_of(each.body) if self.nest.terms[k].kind is Kind.SCAN and loop in self.nest.terms[k].loops
        ]
        folders = [folder for position in (*scans, *each.feeds) for folder in self.folders(position)]
        trips = (self.nest.tiles[loop] or self.nest.extents[loop]) // (copies * frame.lanes if in_lanes else 1)
        for folder in folders:
            is_sum = (folder.term.kind, folder.term.op) == (Kind.FOLD, "add") and folder.term.dtype.kind in "fc"
            folder.begin(copies, compensated=is_sum and trips > SEGMENT)
        if in_lanes:
            self.lane_loops(each, folders)
        else:
            self.segments(each, folders, *frame.bounds(loop), step=1)
        for folder in folders:
            folder.finish(in_lanes)

    def lane_loops(self, each: Pass, folders: Sequence[Folder]) -> None:
        """Whole groups of vectors first, then what is left one masked vector at a time."""
        frame, loop = self.frame, each.loop
        start, stop = frame.bounds(loop)
        frame.lane = loop
        if copies := self.shape.copies[loop]:
            step, tail = copies * frame.lanes, frame.fresh(f"{loop_name(loop)}_tail")
            frame.block.append(Integer(tail, f"{stop} - ({_length(start, stop)} & {step - 1})"))
            frame.copies[loop], frame.pack = copies, self.shape.packs[loop] if self.shape.is_team else 1
            self.segments(each, folders, start, tail, step)
            start = tail
        frame.copies[loop], frame.pack, frame.is_full = 1, 1, False
        if copies:
            self.trips(each, folders, [], start, stop, frame.lanes)
        else:
            self.segments(each, folders, start, stop, frame.lanes)
        del frame.copies[loop]
        frame.lane, frame.is_full = None, True

    def segments(self, each: Pass, folders: Sequence[Folder], start: str, stop: str, step: int) -> None:
        """Runs the loop, in segments if tiles must be moved or sums compensated between them."""
        frame, loop = self.frame, each.loop
        tiled = [k for k in terms_of(each.body) if loop != frame.lane and tile_loop(frame, k, loop) == loop]
        if not tiled and not any(folder.total for folder in folders):
            self.trips(each, folders, [], start, stop, step)
            return
        if tiled and frame.lane is not None:
            self.transposed |= {loop, frame.lane}
        length = frame.lanes if tiled else SEGMENT * step
        first, last = f"{loop_name(loop)}_first", f"{loop_name(loop)}_last"
        with frame.loop(first, start, stop, length):
            frame.block.append(Integer(last, f"least({first} + {length}, {stop})"))
            tiles = [tile for k in tiled for tile in open_tiles(frame, k, loop, first, f"{last} - {first}")]
            self.trips(each, folders, tiles, first, last, step)
            for tile in tiles:
                close_tile(frame, tile)
            for folder in folders:
                folder.end_segment()

    def trips(
        self, each: Pass, folders: Sequence[Folder], tiles: Sequence[Tile], start: str, stop: str, step: int
    ) -> None:
        frame = self.frame
        with frame.loop(loop_name(each.loop), start, stop, step, self.unrolling(each, bool(tiles))):
            for term in each.recalls:
                for at in frame.instances(frame.free[term]):
                    frame.define(term, at, frame.let(self.nest.terms[term].dtype, self.kept_at(term, each.loop, at)))
            self.body(each.body, each.loop, folders, tiles)
            for term in each.keeps:
                for at in frame.instances(frame.free[term]):
                    frame.block.append(Assign(self.kept_at(term, each.loop, at), frame.value(term, at)))
            for folder in folders:
                if folder.position in each.feeds:
                    folder.step()

    def unrolling(self, each: Pass, has_tiles: bool) -> int:
        """A thread that walks a loop alone has several loads in flight only if the loop is written out."""
        frame = self.frame
        if each.loop == frame.lane:
            return int(not frame.is_full and self.shape.copies[each.loop] > 0)  # a tail has few trips
        is_light = len(terms_of(each.body)) == len(each.body) <= LIGHT
        # Tiles leave room for fewer threads, so each must do more at once.
        return (8 if has_tiles else 4) if is_light and frame.lane is not None else 0

    def kept_at(self, term: int, loop: int, at: At) -> str:
        """The scratch vector for one copy of a term at the present position of `loop`."""
        frame, dtype = self.frame, self.nest.terms[term].dtype
        others = sorted(at.keys() - {loop})
        widths = [max(frame.copies[other], self.shape.copies[other]) for other in others]
        step = frame.lanes if loop == frame.lane else 1
        size = prod(widths) * frame.lanes * (dtype.itemsize if self.shape.is_team else max(dtype.itemsize, 8))
        name = frame.stash(term, "kept", dtype, Kept(loop, step, size), frame.lanes)
        # A slot is its lane's own, so copies take slots in turn however they are packed.
        ahead = at.get(loop, 0) * step
        slot = _length(frame.bounds(loop)[0], f"({loop_name(loop)} + {ahead})" if ahead else loop_name(loop))
        slot = f"{slot} >> {step.bit_length() - 1}" if step > 1 else slot
        for other, width in zip(others, widths, strict=True):
            slot = f"({slot}) * {width} + {at[other]}" if width > 1 else slot
        return f"{name}[{slot}]"


def _length(start: str, stop: str) -> str:
    return stop if start == "0" else f"({stop} - {start})"
