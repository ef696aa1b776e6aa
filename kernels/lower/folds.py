"""Lowers folds and scans: their accumulators, their steps, and the merging of lanes and copies at the end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from ..ir.graph import BOOL, DType
from ..ir.nest import EXTREMES, TermKind, decided_by, is_arg, keeps_order, value_fold
from ..ir.ops import identity
from ..ir.statements import Apply, Assign
from .builder import At, Builder

SEGMENT = 16  # the terms that one accumulator adds up before they join a compensated total
LONG_SEARCH = 512  # elements; a shorter search is over before stopping early would pay

State: TypeAlias = tuple[str, ...]  # the value so far and, for argmax and argmin, its position


class Folder:
    """One copy of a FOLD or SCAN term."""

    def __init__(self, builder: Builder, position: int, at: At) -> None:
        self.builder, self.position, self.at = builder, position, at
        self.term = term = builder.nest.terms[position]
        (self.loop,) = term.loops
        self.inputs, self.dtypes, self.start = self.parts()
        self.accumulators: list[State] = []
        self.total: tuple[str, str] | None = None  # with what rounding has lost from it

    def parts(self) -> tuple[tuple[int, ...], tuple[DType, ...], State]:
        """The terms that each step takes, the dtypes of the state, and what that starts as."""
        builder, term = self.builder, self.term
        inputs = term.args if term.kind is TermKind.FOLD else term.args[:1]
        dtype, *others = dtypes = tuple(builder.nest.terms[arg].dtype for arg in inputs)
        # NumPy's sums start from +0.0, while its running sums keep a leading -0.0.
        is_whole_sum = (term.kind, term.op) == (TermKind.FOLD, "add") and not term.per_tile
        start = 0 if is_whole_sum or term.op == "last" else identity(value_fold(term.op), dtype)
        return (
            inputs,
            dtypes,
            (builder.literal("start", start, dtype), *(builder.literal("zero", 0, d) for d in others)),
        )

    def define(self, at: At, state: State) -> None:
        self.builder.define(self.position, at, state[-1])

    def written_out(self) -> None:
        """Does it all, for a loop that has no pass."""
        state = self.first_state()
        for k in range(self.builder.copies[self.loop]):
            at = self.at | {self.loop: k}
            state = self.combine(state, self.next_values(at))
            self.define(at, state)

    @property
    def has_segments(self) -> bool:
        return self.total is not None

    def begin(self, copies: int, is_long: bool) -> None:
        count = copies if self.term.kind is TermKind.FOLD else 1
        self.accumulators = [self.variables(self.first_state(), "acc") for _ in range(count)]
        if is_long and (self.term.kind, self.term.op) == (TermKind.FOLD, "add") and self.term.dtype.kind in "fc":
            self.total = self.variables(self.start, "total")[0], self.variables(self.start, "lost")[0]

    def step(self) -> None:
        builder = self.builder
        if self.term.kind is TermKind.SCAN and builder.lane == self.loop and builder.pack > 1:
            for first in range(0, builder.copies[self.loop], builder.pack):
                self.scan_pack([self.at | {self.loop: first + k} for k in range(builder.pack)])
            return
        steps: list[tuple[State, State]] = []
        for copy in builder.instances([self.loop]):
            at = self.at | copy
            values = self.next_values(at)
            if self.term.kind is TermKind.SCAN:
                is_chained = builder.lane == self.loop and keeps_order(self.term, builder.nest.extents[self.loop])
                (self.scan_lane_by_lane if is_chained else self.scan_step)(values, at)
                continue
            if builder.lane == self.loop and self.term.op == "last":
                lane = f"least({builder.count(at)}, {builder.lanes}) - 1"
                values = (builder.primitive("pick_lane", self.dtypes[0], f"&{values[0]}", lane),)
            elif builder.lane == self.loop and not builder.is_full:
                active = builder.primitive("first_lanes", BOOL, builder.count(at))
                values = (self.select(active, values[0], self.start[0], self.dtypes[0]), *values[1:])
            steps.append((self.accumulators[copy.get(self.loop, 0)], values))
        with self.only_at_hits([values[0] for _, values in steps]):
            for accumulator, values in steps:
                self.assign(accumulator, self.combine(accumulator, values))

    def only_at_hits(self, truths: list[str]) -> AbstractContextManager[None]:
        """A long search for a position passes over the trips with no hit, which are all but the last few."""
        builder, wanted = self.builder, decided_by(self.builder.nest.terms, self.term)
        is_long = builder.lane == self.loop and builder.nest.extents[self.loop] >= LONG_SEARCH
        if wanted is None or not (is_arg(self.term.op) and is_long):
            return nullcontext()
        joined = reduce(partial(builder.apply, "logical_or" if wanted else "logical_and", BOOL), truths)
        return builder.only_if(joined if wanted else builder.apply("logical_not", BOOL, joined))

    def scan_step(self, values: State, at: At) -> None:
        (carry,), in_lanes = self.accumulators, self.builder.lane == self.loop
        values = self.scan_lanes(values) if in_lanes else values
        result = self.combine(carry, values)
        self.define(at, result)
        # Adding the last lane again keeps the shuffle out of the chain from one trip to the next.
        self.assign(carry, self.combine(carry, self.last_lane(values)) if in_lanes else result)

    def scan_lane_by_lane(self, values: State, at: At) -> None:
        """Keeps the written order. Every lane holds the value so far, so no shuffle lies between two steps."""
        builder, (carry,) = self.builder, self.accumulators
        so_far = results = carry
        for lane in map(str, range(builder.lanes)):
            picked = (
                builder.primitive("pick_lane", builder.nest.terms[arg].dtype, f"&{value}", lane)
                if self.loop in builder.free[arg]
                else value
                for arg, value in zip(self.inputs, values, strict=True)
            )
            so_far, done = self.combine(so_far, tuple(picked)), builder.primitive("first_lanes", BOOL, lane)
            results = tuple(self.select(done, *each) for each in zip(results, so_far, self.dtypes, strict=True))
        self.define(at, results)
        self.assign(carry, so_far)

    def scan_pack(self, members: list[At]) -> None:
        """Each lane scans its own neighbouring values, so that only their totals cross the lanes."""
        (carry,) = self.accumulators
        running = list(accumulate(map(self.next_values, members), self.combine))
        totals = self.scan_lanes(running[-1])
        before = self.combine(carry, self.shifted(totals, 1))
        for at, values in zip(members, running, strict=True):
            self.define(at, self.combine(before, values))
        self.assign(carry, self.combine(carry, self.last_lane(totals)))

    def scan_lanes(self, values: State) -> State:
        for distance in self.distances():
            values = self.combine(self.shifted(values, distance), values)
        return values

    def shifted(self, state: State, distance: int) -> State:
        parts = zip(self.dtypes, state, self.start, strict=True)
        return tuple(self.builder.primitive("shift_lanes", *part, str(distance)) for part in parts)

    def last_lane(self, state: State) -> State:
        return tuple(self.builder.primitive("last_lane", *part) for part in zip(self.dtypes, state, strict=True))

    def end_segment(self) -> None:
        """Kahan's summation over the segments' sums, so that the error does not grow with the length."""
        if self.total is None:
            return
        builder, dtype, (total, lost) = self.builder, self.dtypes[0], self.total
        addend = builder.apply("add", dtype, self.merged()[0], lost)
        new_total = builder.apply("add", dtype, total, addend)
        error = builder.apply("subtract", dtype, addend, builder.apply("subtract", dtype, new_total, total))
        is_finite = builder.apply("isfinite", dtype, error, result=BOOL)
        self.assign((total, lost), (new_total, self.select(is_finite, error, self.start[0], dtype)))
        for accumulator in self.accumulators:
            self.assign(accumulator, self.start)

    def finish(self, in_lanes: bool) -> None:
        if self.term.kind is TermKind.SCAN:
            return
        if is_arg(self.term.op):
            self.define(self.at, self.first_extreme(in_lanes))
            return
        state = self.merged()
        for part in reversed(self.total or ()):
            state = self.combine(state, (part,))
        if in_lanes:
            state = self.across_lanes(state, self.dtypes, self.combine)
        if in_lanes and self.term.op in EXTREMES and self.term.dtype.kind in "fc":
            # Each lane settled a tie between 0.0 and -0.0 in its own favour, and all must hold one value.
            state = self.last_lane(state)
        self.define(self.at, state)

    def across_lanes(self, state: State, dtypes: tuple[DType, ...], combine: Callable[[State, State], State]) -> State:
        """Combines all the lanes, and leaves the result in each."""
        for distance in self.distances():
            pairs = zip(dtypes, state, strict=True)
            state = combine(state, tuple(self.builder.primitive("swap_lanes", *pair, str(distance)) for pair in pairs))
        return state

    def first_extreme(self, in_lanes: bool) -> State:
        """Finds the extreme and then its least position, which is much quicker than to merge the two as pairs."""
        if len(self.accumulators) == 1 and not in_lanes:
            return self.accumulators[0]
        builder, (dtype, index) = self.builder, self.dtypes

        def overall(op: str, dtype: DType, values: list[str]) -> str:
            join = partial(builder.apply, op, dtype)
            value = reduce(join, values)
            return self.across_lanes((value,), (dtype,), lambda a, b: (join(*a, *b),))[0] if in_lanes else value

        extreme = overall(value_fold(self.term.op), dtype, [value for value, _ in self.accumulators])
        nowhere = builder.literal("nowhere", identity("minimum", index), index)
        places = [self.select(self.beats(extreme, value), nowhere, place, index) for value, place in self.accumulators]
        return extreme, overall("minimum", index, places)

    def first_state(self) -> State:
        is_resumed = self.term.kind is TermKind.SCAN and self.term.per_tile
        return (self.builder.value(self.term.args[1], self.at),) if is_resumed else self.start

    def next_values(self, at: At) -> State:
        return tuple(self.builder.value(arg, at) for arg in self.inputs)

    def merged(self) -> State:
        if is_arg(self.term.op):
            return self.first_extreme(in_lanes=False)
        states = self.accumulators
        while len(states) > 1:
            states = [reduce(self.combine, states[k : k + 2]) for k in range(0, len(states), 2)]
        return states[0]

    def combine(self, old: State, new: State) -> State:
        if self.term.op == "last":
            return new
        if (self.term.op, self.dtypes[0].kind) == ("multiply", "c"):
            return (self.complex_product(old[0], new[0]),)
        if not is_arg(self.term.op):
            # An extreme checks its first operand for NaN, which is best kept out of the chain from trip to trip.
            is_extreme = self.term.op in ("maximum", "minimum") and self.dtypes[0].kind == "f"
            return (self.builder.apply(self.term.op, self.dtypes[0], *(new + old if is_extreme else old + new)),)
        wins = self.beats(new[0], old[0])
        if self.builder.nest.terms[self.inputs[1]].kind is not TermKind.INDEX:
            # Such positions may come in any order. Of two values that tie, the one at the lower position wins.
            is_earlier = self.builder.apply("less", self.dtypes[1], new[1], old[1], result=BOOL)
            holds = self.builder.apply("logical_not", BOOL, self.beats(old[0], new[0]))
            wins = self.builder.apply(
                "logical_or", BOOL, wins, self.builder.apply("logical_and", BOOL, holds, is_earlier)
            )
        # A select would make the next trip's comparison wait for this trip's mask.
        extreme = self.builder.apply(value_fold(self.term.op), self.dtypes[0], new[0], old[0])
        return extreme, self.select(wins, new[1], old[1], self.dtypes[1])

    def complex_product(self, left: str, right: str) -> str:
        """Along a run of factors NumPy rounds each of the four real products, although its `multiply` fuses two."""
        builder, dtype = self.builder, self.dtypes[0]
        real = np.finfo(dtype).dtype
        a, b, c, d = (builder.apply(part, dtype, z, result=real) for z in (left, right) for part in ("real", "imag"))
        ac, bd, ad, bc = (builder.apply("multiply", real, *pair) for pair in ((a, c), (b, d), (a, d), (b, c)))
        parts = builder.apply("subtract", real, ac, bd), builder.apply("add", real, ad, bc)
        return builder.apply("complex", real, *parts, result=dtype)

    def beats(self, challenger: str, holder: str) -> str:
        """A NaN beats every number."""
        builder, dtype = self.builder, self.dtypes[0]
        pair = (challenger, holder) if self.term.op == "argmax" else (holder, challenger)
        if dtype.kind not in "fc":
            return builder.apply("greater", dtype, *pair, result=BOOL)
        holds = builder.apply("less_equal", dtype, *pair, result=BOOL)
        is_settled = builder.apply("isnan", dtype, holder, result=BOOL)
        return builder.apply("logical_not", BOOL, builder.apply("logical_or", BOOL, holds, is_settled))

    def select(self, mask: str, chosen: str, other: str, dtype: DType) -> str:
        return self.builder.let(dtype, Apply("where", (BOOL, dtype, dtype), dtype, (mask, chosen, other)))

    def variables(self, values: State, stem: str) -> State:
        return tuple(self.builder.let(d, v, stem, mutable=True) for v, d in zip(values, self.dtypes, strict=True))

    def assign(self, variables: State, values: State) -> None:
        self.builder.block += [Assign(*pair) for pair in zip(variables, values, strict=True)]

    def distances(self) -> list[int]:
        return [1 << k for k in range(self.builder.lanes.bit_length() - 1)]
