"""Turns a fused group into a loop nest: a term for each node at each position where it is wanted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..ir.affine import Index, along, broadcast_from, combine, loops_of
from ..ir.graph import (
    BOOL,
    INDEX,
    Carried,
    Constant,
    DType,
    Empty,
    Gather,
    Iota,
    LengthValue,
    Map,
    Matmul,
    Node,
    Recurrence,
    Reduce,
    Scan,
    Scatter,
    Section,
    Shape,
    View,
    length_value,
    walk,
)
from ..ir.lengths import Length, example, proves
from ..ir.nest import NOWHERE, SCRATCH, Access, Nest, Term, TermKind, access, is_arg, replaced
from ..ir.ranges import value_range
from ..ir.regions import dense_strides, dot, flipped, strides_through
from ..ir.scatters import collisions, counted, is_ordered
from ..ir.sorts import Ranked
from .group import Group
from .loop_order import arranged
from .sorts import has_a_row_to_a_lane

UNSIGNED = np.dtype(np.uint64)
REGISTER_BYTES = 64
TABLE_REGISTERS = (2, 4, 8)  # that csrc/cpu/lookup.h can pick from
_NARROWED_POSITION = TermKind.INDEX, np.dtype(np.int32), INDEX


class Place(NamedTuple):
    """Where an array lies in memory, in elements."""

    buffer: int
    offset: int
    strides: tuple[int, ...]
    panel_width: int = 0  # for packed matrices, the last stride only holds from one panel's start to the next

    def part(self, region: Section) -> Place:
        offset = self.offset + dot(self.strides, region.starts)
        return self._replace(offset=offset, strides=strides_through(region, self.strides))


def whole_place(node: Node, places: Mapping[Node, Place]) -> Place:
    """The place of a node that is in memory, or is a view of one that is."""
    return places[node.operands[0]].part(node.region) if isinstance(node, View) else places[node]


def nest_of_group(group: Group, places: Mapping[Node, Place], targets: Mapping[Node, Place]) -> Nest:
    """`places` has what the group reads, and `targets` where each of its roots goes."""
    builder = _Builder(group, places)
    for node, index in _in_own_order(group):
        if not isinstance(node, Scatter):
            builder.compute(node, index, group.computed[node, index])
    tiles = (0,) * len(group.extents)
    for node, index in reversed(group.roots):
        if isinstance(node, Scatter):
            builder.scatter(node, index, targets[node])
            if node.chunk:
                (chunked,) = loops_of((index[node.chunk[0]],))
                tiles = replaced(tiles, chunked, node.chunk[1])
            continue
        target = builder.access(targets[node], index)
        if width := targets[node].panel_width:
            (columns,) = loops_of(index[-1:])
            tiles = replaced(tiles, columns, width)
            jump = replaced(target.tile_strides, columns, width * (target.strides[columns] - 1))
            target = target._replace(strides=replaced(target.strides, columns, 1), tile_strides=jump)
        builder.add(Term(TermKind.STORE, node.dtype, (builder.values[node, index],), accesses=(target,)))
    return arranged(Nest(tuple(builder.terms), tuple(group.extents), tiles, group.unrolled), group.outside)


def _in_own_order(group: Group) -> list[tuple[Node, Index]]:
    """What a group computes, operands first. The rest of the graph has no say, so groups that are alike share code."""
    indices: dict[Node, list[Index]] = {}
    for node, index in reversed(group.computed):
        indices.setdefault(node, []).append(index)
    order = walk((node for node, _ in reversed(group.roots)), lambda node: filter(indices.__contains__, node.operands))
    return [(node, index) for node in order for index in indices[node]]


def nest_of_copy(dtype: DType, shape: Shape, source: Place | None, target: Place) -> Nest:
    """With no source, it writes zeros."""
    axes = [axis for axis, length in enumerate(shape) if length != 1]

    def accesses(place: Place) -> tuple[Access]:
        return (access(place.buffer, place.offset, [place.strides[axis] for axis in axes]),)

    zero = Term(TermKind.CONSTANT, dtype, bits=bytes(dtype.itemsize))
    value = zero if source is None else Term(TermKind.LOAD, dtype, accesses=accesses(source))
    terms = value, Term(TermKind.STORE, dtype, (0,), accesses=accesses(target))
    return arranged(Nest(terms, tuple(shape[axis] for axis in axes), (0,) * len(axes), frozenset()), set())


class _Builder:
    def __init__(self, group: Group, places: Mapping[Node, Place]) -> None:
        self.group, self.places = group, places
        self.terms: list[Term] = []
        self.values: dict[tuple[Node, Index], int] = {}
        self.sorted: dict[tuple[Node, Index], int] = {}  # the fold of each row

    def add(self, term: Term) -> int:
        self.terms.append(term)
        return len(self.terms) - 1

    def access(self, place: Place, index: Index) -> Access:
        address = combine(place.offset, place.strides, index)
        strides = [0] * len(self.group.extents)
        for loop, step in address.steps:
            strides[loop] = step
        return access(place.buffer, address.start, strides)

    def value(self, node: Node, index: Index) -> int:
        if (node, index) not in self.values:
            source = self.access(self.places[node], index)
            self.values[node, index] = self.add(Term(TermKind.LOAD, node.dtype, accesses=(source,)))
        term = self.terms[self.values[node, index]]
        # Each use gets its own constant, so that the code does not change when two constants happen to be equal.
        return self.add(term) if term.kind is TermKind.CONSTANT else self.values[node, index]

    def compute(self, node: Node, index: Index, operands: Sequence[tuple[Node, Index]]) -> None:
        args = () if isinstance(node, Gather) else tuple([self.value(*operand) for operand in operands])
        match node:
            case Map(op="cast") if (self.terms[args[0]].kind, node.dtype, node.operands[0].dtype) == _NARROWED_POSITION:
                value = self.add(self.terms[args[0]]._replace(dtype=node.dtype))
            case Map() if _narrows_a_length(node, self.terms[args[0]]):
                # Made in its own dtype, since one int64 term would halve the lanes of the whole kernel.
                bits = self.terms[args[0]].bits
                place = Place(NOWHERE, bits if isinstance(bits, Length) else np.frombuffer(bits, INDEX).item(), ())
                value = self.add(Term(TermKind.INDEX, node.dtype, accesses=(self.access(place, ()),)))
            case Map() if node.op != "copy":
                value = self.add(Term(TermKind.APPLY, node.dtype, args, node.op))
            case Constant() | LengthValue():
                value = self.constant(node)
            case Empty():
                value = self.add(Term(TermKind.CONSTANT, node.dtype, bits=bytes(node.dtype.itemsize)))
            case Iota():
                value = self.position(INDEX, (1,), index)
            case Reduce():
                value = self.fold(node, args[0], operands[0][1])
            case Scan():
                loops, in_order = (*loops_of((index[node.axis],)),), node in self.group.in_order
                value = self.add(Term(TermKind.SCAN, node.dtype, args, node.op, loops, in_order=in_order))
            case Recurrence():
                loops, in_order = (*loops_of((index[node.axis],)),), node in self.group.in_order or not node.regroups
                value = self.add(
                    Term(TermKind.SCAN, node.dtype, args, "steps", loops, in_order=in_order, step=node.step)
                )
            case Carried():
                value = self.add(Term(TermKind.CARRIED, node.dtype, args, number=node.number))
            case Ranked():
                value = self.rank(node, index, args, operands[0][1])
            case Gather():
                value = self.gather(node, operands)
            case Matmul():
                value = self.product(node, index, args[0], operands[0][1][-1].loop)
            case _:
                (value,) = args
        if (node, index) in self.group.staged:
            value = self.load_scratch(self.stage(value, tuple(loops_of(index))))
        self.values[node, index] = value

    def constant(self, node: Node) -> int:
        assert isinstance(node, Constant | LengthValue)
        return self.add(
            Term(TermKind.CONSTANT, node.dtype, bits=node.bits if isinstance(node, Constant) else node.length)
        )

    def position(self, dtype: DType, strides: tuple[int, ...], index: Index) -> int:
        return self.add(Term(TermKind.INDEX, dtype, accesses=(self.access(Place(NOWHERE, 0, strides), index),)))

    def fold(self, node: Reduce, value: int, index: Index) -> int:
        folded = tuple(index[axis] for axis in node.axes)
        loops = tuple(sorted(loops_of(folded)))
        if node in self.group.in_order:  # one fold for each axis, so that the order of the loops does not matter
            for loop in (loop for position in reversed(folded) for loop in loops_of((position,))):
                value = self.add(Term(TermKind.FOLD, node.dtype, (value,), node.op, (loop,), in_order=True))
            return value
        if not is_arg(node.op):
            return self.add(Term(TermKind.FOLD, node.dtype, (value,), node.op, loops))
        (operand,) = node.operands
        lengths = tuple(operand.shape[axis] for axis in node.axes)
        position = self.position(node.dtype, dense_strides(lengths, range(len(lengths))), folded)
        return self.add(Term(TermKind.FOLD, node.dtype, (value, position), node.op, loops))

    def rank(self, node: Ranked, index: Index, args: tuple[int, ...], row: Index) -> int:
        if (node, row) not in self.sorted:
            fold = Term(TermKind.FOLD, node.dtype, args, node.op, tuple(loops_of((row[node.axis],))))
            fold = fold._replace(in_order=has_a_row_to_a_lane(node), number=node.shape[node.axis])
            self.sorted[node, row] = self.add(fold)
        place = self.access(Place(NOWHERE, 0, (1,)), (index[node.axis],))
        return self.add(
            Term(TermKind.RANK, node.dtype, (self.sorted[node, row],), accesses=(place,), number=int(place.offset))
        )

    def gather(self, node: Gather, indices: Sequence[tuple[Node, Index]]) -> int:
        table = whole_place(node.operands[0], self.places)
        place, offset = self.indexed(table, indices)
        if not offset:
            return self.add(Term(TermKind.LOAD, node.dtype, accesses=(place,)))
        axes = zip(node.operands[0].shape, table.strides, indices, strict=True)
        registers, reach = _small_table(node.dtype, [(n, stride) for n, stride, index in axes if not counted(*index)])
        args = (*offset, self.constant(length_value(reach))) if registers else offset
        return self.add(Term(TermKind.GATHER, node.dtype, args, accesses=(place,), number=registers))

    def scatter(self, node: Scatter, at: Index, target: Place) -> None:
        value, *indices = self.group.computed[node, at]
        chunked = bool(node.chunk)
        place, offset = self.indexed(target._replace(strides=target.strides[chunked:]), indices)
        if node.chunk:
            (loop,) = loops_of((at[node.chunk[0]],))
            place = place._replace(tile_strides=replaced(place.tile_strides, loop, target.strides[0]))
        inside: tuple[int, ...] = ()
        for (index, position), length in zip(indices, node.shape[chunked:], strict=True):
            low, high = value_range(index)
            if not (proves(low) and proves(length - 1 - high)):  # as an unsigned number, a negative one is too large
                sides = self.value(index, position), self.constant(length_value(length))
                found = self.apply("less", BOOL, *(self.apply("cast", UNSIGNED, side) for side in sides))
                inside = (self.apply("logical_and", BOOL, *inside, found) if inside else found,)
        args = self.value(*value), *(offset or [self.constant(length_value(0))]), *inside
        loops = tuple(collisions(node, at))
        self.add(Term(TermKind.SCATTER, node.dtype, args, node.op, loops, (place,), in_order=is_ordered(node)))

    def indexed(self, table: Place, indices: Sequence[tuple[Node, Index]]) -> tuple[Access, tuple[int, ...]]:
        """Axes that are only sliced stay strides, so that rows move as whole vectors. The rest give one offset."""
        counts = [counted(*each) for each in indices]
        offset: tuple[int, ...] = ()
        for (operand, index), count, stride in zip(indices, counts, table.strides, strict=True):
            if count is None:
                step = self.value(operand, index)
                if stride != 1:
                    step = self.apply("multiply", INDEX, step, self.constant(length_value(stride)))
                offset = (self.apply("add", INDEX, *offset, step) if offset else step,)
        return self.access(table, tuple(count or along(None) for count in counts)), offset

    def apply(self, op: str, dtype: DType, *args: int) -> int:
        return self.add(Term(TermKind.APPLY, dtype, args, op))

    def product(self, node: Matmul, index: Index, left: int, depth: int | None) -> int:
        rows, columns = index[-2].loop, index[-1].loop
        assert rows is not None and columns is not None and depth is not None  # thin products became reductions
        first, second = node.operands
        at = (*broadcast_from(second.shape[:-2], index[:-2]), along(depth), along(columns))
        if (second, at) in self.group.computed:
            right = self.terms[self.load_scratch(self.stage(self.values[second, at], (depth, columns)))]
        else:
            right = Term(TermKind.LOAD, node.dtype, accesses=(self.access(whole_place(second, self.places), at),))
        if right.args and first is flipped(second.operands[0]):  # `x.T @ x` reads one tile both ways
            source = right._replace(accesses=(self.scratch((depth, rows))._replace(offset=right.accesses[0].offset),))
        elif (source := self.terms[left]).kind is not TermKind.LOAD:
            source = self.terms[self.load_scratch(self.stage(left, (rows, depth)))]
        accesses = (*source.accesses, *right.accesses, self.scratch((rows, columns)))
        product = Term(TermKind.PRODUCT, node.dtype, source.args + right.args, "", (rows, columns, depth), accesses)
        return self.load_scratch(self.add(product))

    def scratch(self, loops: tuple[int, ...]) -> Access:
        """A dense array in scratch. Its size and address are settled once tiles are."""
        strides = dense_strides(tuple(self.group.extents[loop] for loop in loops), range(len(loops)))
        return self.access(Place(SCRATCH, len(self.terms), strides), tuple(map(along, loops)))

    def stage(self, value: int, loops: tuple[int, ...]) -> int:
        return self.add(Term(TermKind.STAGE, self.terms[value].dtype, (value,), "", loops, (self.scratch(loops),)))

    def load_scratch(self, filler: int) -> int:
        term = self.terms[filler]
        return self.add(Term(TermKind.LOAD, term.dtype, (filler,), accesses=term.accesses[-1:]))


def _narrows_a_length(node: Map, operand: Term) -> bool:
    is_length = operand.kind is TermKind.CONSTANT and operand.dtype == INDEX
    return is_length and node.op == "cast" and node.dtype.name in ("float32", "int32")


def _small_table(dtype: DType, axes: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The registers, if any, that can hold all that an offset along these lengths and strides reaches; and how much."""
    reach = sum((length - 1) * stride for length, stride in axes) + 1
    needed = (n for n in TABLE_REGISTERS if example(reach) * dtype.itemsize <= n * REGISTER_BYTES)
    registers = next(needed, 0) * (dtype.kind in "iuf" and dtype.itemsize > 1)
    fits = registers and all(stride >= 0 for _, stride in axes) and reach * dtype.itemsize <= registers * REGISTER_BYTES
    return (registers, reach) if fits else (0, 0)
