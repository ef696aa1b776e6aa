"""Lowers folds and scans: their accumulators, their steps, and the merging of lanes and copies at the end."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate
from typing import TypeAlias

from .frame import At, Frame
from .graph import BOOL, DType
from .nest import Kind, is_arg, value_fold
from .ops import identity
from .statements import Apply, Assign

SEGMENT = 16  # the terms that one accumulator adds up before they join a compensated total

State: TypeAlias = tuple[str, ...]  # the value so far and, for argmax and argmin, its position


class Folder:
    """One copy of a FOLD or SCAN term."""

    def __init__(self, frame: Frame, position: int, at: At) -> None:
        self.frame, self.position, self.at = frame, position, at
        self.term = term = frame.nest.terms[position]
        (self.loop,) = term.loops
        self.inputs = term.args if term.kind is Kind.FOLD else term.args[:1]
        self.dtypes: tuple[DType, ...] = tuple(frame.nest.terms[arg].dtype for arg in self.inputs)
        dtype = self.dtypes[0]
        # NumPy's sums start from +0.0, while its running sums keep a leading -0.0.
        is_whole_sum = (term.kind, term.op) == (Kind.FOLD, "add") and not term.per_tile
        start = 0 if is_whole_sum else identity(value_fold(term.op), dtype)
        self.start = (frame.literal("start", start, dtype), *(frame.literal("zero", 0, d) for d in self.dtypes[1:]))
        self.accumulators: list[State] = []
        self.total: tuple[str, str] | None = None  # with what rounding has lost from it

    def written_out(self) -> None:
        """Does it all, for a loop that has no pass."""
        state = self.first_state()
        for k in range(self.frame.copies[self.loop]):
            at = self.at | {self.loop: k}
            state = self.combine(state, self.next_values(at), in_order=True)
            self.frame.define(self.position, at, state[-1])

    def begin(self, copies: int, compensated: bool) -> None:
        count = copies if self.term.kind is Kind.FOLD else 1
        self.accumulators = [self.variables(self.first_state(), "acc") for _ in range(count)]
        if compensated:
            self.total = self.variables(self.start, "total")[0], self.variables(self.start, "lost")[0]

    def step(self) -> None:
        frame = self.frame
        if self.term.kind is Kind.SCAN and frame.lane == self.loop and frame.pack > 1:
            for first in range(0, frame.copies[self.loop], frame.pack):
                self.scan_pack([self.at | {self.loop: first + k} for k in range(frame.pack)])
            return
        for copy in frame.instances([self.loop]):
            at = self.at | copy
            values = self.next_values(at)
            if self.term.kind is Kind.SCAN:
                self.scan_step(values, at)
                continue
            if frame.lane == self.loop and not frame.is_full:
                active = frame.primitive("first_lanes", BOOL, frame.count(at))
                values = (self.select(active, values[0], self.start[0], self.dtypes[0]), *values[1:])
            accumulator = self.accumulators[copy.get(self.loop, 0)]
            self.assign(accumulator, self.combine(accumulator, values, in_order=True))

    def scan_step(self, values: State, at: At) -> None:
        frame, (carry,), dtype = self.frame, self.accumulators, self.dtypes[0]
        in_lanes = frame.lane == self.loop
        values = self.scan_lanes(values) if in_lanes else values
        result = self.combine(carry, values)
        frame.define(self.position, at, result[0])
        # Adding the last lane again keeps the shuffle out of the chain from one trip to the next.
        self.assign(
            carry, self.combine(carry, (frame.primitive("last_lane", dtype, values[0]),)) if in_lanes else result
        )

    def scan_pack(self, members: list[At]) -> None:
        """Each lane scans its own neighbouring values, so that only their totals cross the lanes."""
        frame, (carry,), dtype = self.frame, self.accumulators, self.dtypes[0]
        running = list(accumulate(map(self.next_values, members), self.combine))
        (totals,) = self.scan_lanes(running[-1])
        before = self.combine(carry, (frame.primitive("shift_lanes", dtype, totals, self.start[0], "1"),))
        for at, values in zip(members, running, strict=True):
            frame.define(self.position, at, self.combine(before, values)[0])
        self.assign(carry, self.combine(carry, (frame.primitive("last_lane", dtype, totals),)))

    def scan_lanes(self, values: State) -> State:
        for distance in self.distances():
            earlier = self.frame.primitive("shift_lanes", self.dtypes[0], values[0], self.start[0], str(distance))
            values = self.combine((earlier,), values)
        return values

    def end_segment(self) -> None:
        """Kahan's summation over the segments' sums, so that the error does not grow with the length."""
        if self.total is None:
            return
        frame, dtype, (total, lost) = self.frame, self.dtypes[0], self.total
        addend = frame.apply("add", dtype, self.merged()[0], lost)
        new_total = frame.apply("add", dtype, total, addend)
        error = frame.apply("subtract", dtype, addend, frame.apply("subtract", dtype, new_total, total))
        is_finite = frame.apply("isfinite", dtype, error, result=BOOL)
        self.assign((total, lost), (new_total, self.select(is_finite, error, self.start[0], dtype)))
        for accumulator in self.accumulators:
            self.assign(accumulator, self.start)

    def finish(self, in_lanes: bool) -> None:
        if self.term.kind is Kind.SCAN:
            return
        state = self.merged()
        for part in reversed(self.total or ()):
            state = self.combine(state, (part,))
        for distance in self.distances() if in_lanes else ():
            pairs = zip(state, self.dtypes, strict=True)
            state = self.combine(
                state, tuple(self.frame.primitive("swap_lanes", d, v, str(distance)) for v, d in pairs)
            )
        self.frame.define(self.position, self.at, state[-1])

    def first_state(self) -> State:
        is_resumed = self.term.kind is Kind.SCAN and self.term.per_tile
        return (self.frame.value(self.term.args[1], self.at),) if is_resumed else self.start

    def next_values(self, at: At) -> State:
        return tuple(self.frame.value(arg, at) for arg in self.inputs)

    def merged(self) -> State:
        states = self.accumulators
        while len(states) > 1:
            states = [reduce(self.combine, states[k : k + 2]) for k in range(0, len(states), 2)]
        return states[0]

    def combine(self, old: State, new: State, in_order: bool = False) -> State:
        if not is_arg(self.term.op):
            # An extreme checks its first operand for NaN, which is best kept out of the chain from trip to trip.
            is_extreme = self.term.op in ("maximum", "minimum") and self.dtypes[0].kind == "f"
            return (self.frame.apply(self.term.op, self.dtypes[0], *(new + old if is_extreme else old + new)),)
        wins = self.beats(new[0], old[0])
        if not (in_order and self.frame.nest.terms[self.inputs[1]].kind is Kind.INDEX):
            # Of two values that tie, the one at the lower position wins.
            is_earlier = self.frame.apply("less", self.dtypes[1], new[1], old[1], result=BOOL)
            holds = self.frame.apply("logical_not", BOOL, self.beats(old[0], new[0]))
            wins = self.frame.apply("logical_or", BOOL, wins, self.frame.apply("logical_and", BOOL, holds, is_earlier))
        return tuple(self.select(wins, *each) for each in zip(new, old, self.dtypes, strict=True))

    def beats(self, challenger: str, holder: str) -> str:
        """A NaN beats every number."""
        frame, dtype = self.frame, self.dtypes[0]
        pair = (challenger, holder) if self.term.op == "argmax" else (holder, challenger)
        if dtype.kind not in "fc":
            return frame.apply("greater", dtype, *pair, result=BOOL)
        holds = frame.apply("less_equal", dtype, *pair, result=BOOL)
        is_settled = frame.apply("isnan", dtype, holder, result=BOOL)
        return frame.apply("logical_not", BOOL, frame.apply("logical_or", BOOL, holds, is_settled))

    def select(self, mask: str, chosen: str, other: str, dtype: DType) -> str:
        return self.frame.let(dtype, Apply("where", (BOOL, dtype, dtype), dtype, (mask, chosen, other)))

    def variables(self, values: State, stem: str) -> State:
        return tuple(self.frame.let(d, v, stem, mutable=True) for v, d in zip(values, self.dtypes, strict=True))

    def assign(self, variables: State, values: State) -> None:
        self.frame.block += [Assign(*pair) for pair in zip(variables, values, strict=True)]

    def distances(self) -> list[int]:
        return [1 << k for k in range(self.frame.lanes.bit_length() - 1)]
