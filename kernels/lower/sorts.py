"""Lowers the folds that sort. Each keeps an array of vectors, its *slots*, in which every lane has a row of its own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..ir.graph import BOOL, DType
from ..ir.ops import identity
from ..ir.statements import Vectors
from .builder import At, Builder
from .folds import Folder, State


class Sorter(Folder):
    """One copy of a fold that gathers a short row and sorts it with a network. A state is a key and perhaps a label."""

    slots: State  # an array for each part of a state

    def parts(self) -> tuple[tuple[int, ...], tuple[DType, ...], State]:
        inputs = self.term.args[: 1 + self.term.op.startswith("arg")]
        return inputs, tuple(self.builder.nest.terms[arg].dtype for arg in inputs), ()

    def written_out(self) -> None:
        self.begin(1, is_long=False)
        self.step()
        self.finish(in_lanes=False)

    def begin(self, copies: int, is_long: bool) -> None:
        self.slots = self.arrays("slots")

    def step(self) -> None:
        builder, args, width = self.builder, self.term.args, len(self.dtypes)
        for copy in builder.instances([self.loop]):
            for first in range(0, len(args), width):
                slot = builder.position(self.loop, copy) + (f" + {first * self.term.number // len(args)}" * bool(first))
                values = tuple(builder.value(arg, self.at | copy) for arg in args[first : first + width])
                self.assign(_at(self.slots, slot), values)

    def finish(self, in_lanes: bool) -> None:
        """The comparisons that lead only to ranks which nothing reads are dead code, and the compiler drops them."""
        ranks = self.arrays("ranks")
        for rank, state in enumerate(self.sorted([self.read(self.slots, k) for k in range(self.term.number)])):
            self.assign(_at(ranks, rank), state)
        self.builder.define(self.position, self.at, ranks[-1])

    def sorted(self, states: Sequence[State]) -> Sequence[State]:
        half = len(states) // 2
        return self.merge(self.sorted(states[:half]), self.sorted(states[half:])) if half else states

    def merge(self, left: Sequence[State], right: Sequence[State]) -> Sequence[State]:
        """Batcher's odd-even merge."""
        if not (left and right):
            return [*left, *right]
        if len(left) == len(right) == 1:
            return self.ordered(left[0], right[0])
        (first, *evens), odds = self.merge(left[::2], right[::2]), self.merge(left[1::2], right[1::2])
        pairs = [state for pair in zip(odds, evens, strict=False) for state in self.ordered(*pair)]
        return [first, *pairs, *odds[len(evens) :], *evens[len(odds) :]]

    def ordered(self, a: State, b: State) -> tuple[State, State]:
        builder, dtype = self.builder, self.dtypes[0]
        if len(a) == 1:  # only the second passes a NaN on, and of two zeros each takes one
            return (builder.apply("fmin", dtype, *a, *b),), (builder.apply("maximum", dtype, *b, *a),)
        is_before = self.precedes(a, b)
        return self.either(is_before, a, b), self.either(is_before, b, a)

    def precedes(self, a: State, b: State) -> str:
        builder, dtype = self.builder, self.dtypes[0]
        is_less = builder.apply("less", dtype, a[0], b[0], result=BOOL)
        if len(a) == 2:
            ties = builder.apply("equal", dtype, a[0], b[0], result=BOOL)
            otherwise = ties, builder.apply("less", self.dtypes[1], a[1], b[1], result=BOOL)
        elif dtype.kind == "f":
            otherwise = (
                builder.apply("isnan", dtype, *b, result=BOOL),
                builder.apply("equal", dtype, *a, *a, result=BOOL),
            )
        else:
            return is_less
        return builder.apply("logical_or", BOOL, is_less, builder.apply("logical_and", BOOL, *otherwise))

    def either(self, mask: str, chosen: State, other: State) -> State:
        return tuple(self.select(mask, *each) for each in zip(chosen, other, self.dtypes, strict=True))

    def arrays(self, stem: str) -> State:
        names = tuple(self.builder.fresh(stem) for _ in self.dtypes)
        self.builder.block += [Vectors(*each, self.term.number) for each in zip(names, self.dtypes, strict=True)]
        return names

    def read(self, arrays: State, slot: int | str) -> State:
        return tuple(map(self.builder.let, self.dtypes, _at(arrays, slot)))


class Selector(Sorter):
    """One copy of a fold that keeps the smallest or the largest few of a long row, in order, as the row goes by."""

    def parts(self) -> tuple[tuple[int, ...], tuple[DType, ...], State]:
        """The slots start with what no element comes after, or before."""
        inputs, dtypes, _ = super().parts()
        worst = [identity("fmin" if self.keeps_low and len(inputs) == 1 else self.fold, dtype) for dtype in dtypes]
        return inputs, dtypes, tuple(map(self.builder.literal, ("start", "start"), map(np.array, worst), dtypes))

    @property
    def keeps_low(self) -> bool:
        return self.term.op.endswith("smallest")

    @property
    def fold(self) -> str:
        return "minimum" if self.keeps_low else "maximum"

    def begin(self, copies: int, is_long: bool) -> None:
        self.slots = self.arrays("slots")
        with self.builder.loop(slot := self.builder.fresh("slot"), "0", str(self.term.number), 1):
            self.assign(_at(self.slots, slot), self.start)

    def step(self) -> None:
        builder = self.builder
        for copy in builder.instances([self.loop]):
            values = self.next_values(self.at | copy)
            if builder.lane == self.loop and not builder.is_full:
                values = self.either(builder.primitive("first_lanes", BOOL, builder.count(copy)), values, self.start)
            self.insert(values)

    def insert(self, values: State) -> None:
        """Each slot takes the middle one of itself, its better neighbour and the newcomer. Soon, few get that far."""
        builder, last, way = self.builder, self.term.number - 1, 1 if self.keeps_low else -1
        with builder.only_if(self.precedes(*(values, self.read(self.slots, last * self.keeps_low))[::way])):
            neighbour = self.variables(values, "neighbour")
            with builder.loop(step := builder.fresh("slot"), "0", str(last + 1), 1):
                held = self.read(self.slots, slot := step if self.keeps_low else f"{last} - {step}")
                _, rival = self.ordered(values, neighbour)[::way]
                kept, _ = self.ordered(rival, held)[::way]
                self.assign((*_at(self.slots, slot), *neighbour), (*kept, *held))

    def finish(self, in_lanes: bool) -> None:
        """Lanes that shared a row take in each other's slots, in pairs, until each has seen them all."""
        builder, count = self.builder, str(self.term.number)
        if in_lanes:
            theirs = self.arrays("theirs")
            with builder.loop(level := builder.fresh("level"), "0", str(len(self.distances())), 1):
                with builder.loop(slot := builder.fresh("slot"), "0", count, 1):
                    pairs = zip(self.dtypes, self.read(self.slots, slot), strict=True)
                    swapped = tuple(builder.primitive("swap_lanes", *pair, f"1 << {level}") for pair in pairs)
                    self.assign(_at(theirs, slot), swapped)
                with builder.loop(slot, "0", count, 1):
                    self.insert(self.read(theirs, slot))
            if self.term.dtype.kind == "f":  # the lanes may have settled a tie between 0.0 and -0.0 differently
                with builder.loop(slot, "0", count, 1):
                    agreed = builder.primitive("last_lane", self.term.dtype, *self.read(self.slots, slot))
                    self.assign(_at(self.slots, slot), (agreed,))
        builder.define(self.position, self.at, self.slots[-1])


def _at(arrays: State, slot: int | str) -> State:
    return tuple(f"{array}[{slot}]" for array in arrays)


def sorter(builder: Builder, position: int, at: At) -> Sorter:
    return (Sorter if builder.nest.terms[position].op.endswith("sort") else Selector)(builder, position, at)


def rank(builder: Builder, position: int) -> None:
    """Emits every copy of a RANK."""
    term = builder.nest.terms[position]
    loops = [loop for loop, stride in enumerate(term.accesses[0].strides) if stride]
    for at in builder.instances(builder.free[position]):
        steps = [f"{builder.position(loop, at)} * {builder.stride(position, loop)}" for loop in loops]
        slot = " + ".join([str(term.number), *(step.removesuffix(" * 1") for step in steps)]).removeprefix("0 + ")
        builder.define(position, at, builder.let(term.dtype, f"{builder.value(term.args[0], at)}[{slot}]"))
