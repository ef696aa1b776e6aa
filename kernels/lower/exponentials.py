"""Lowers the fold that sums exponentials beneath a running maximum."""

from __future__ import annotations

from ..ir.graph import BOOL
from .folds import Folder, State


class ExponentialSum(Folder):
    """Its state is the greatest exponent so far, and the sum as a multiple of that exponential."""

    outer: State | None = None  # the segments so far, so that rounding errors do not grow with the whole length

    @property
    def has_segments(self) -> bool:
        return self.outer is not None

    def begin(self, copies: int, is_long: bool) -> None:
        super().begin(copies, is_long=False)
        self.outer = self.variables(self.start, "total") if is_long else None

    def end_segment(self) -> None:
        if self.outer is not None:
            self.assign(self.outer, self.combine(self.outer, self.merged()))
            for accumulator in self.accumulators:
                self.assign(accumulator, self.start)

    def finish(self, in_lanes: bool) -> None:
        self.accumulators += [self.outer] if self.outer else []
        super().finish(in_lanes)

    def combine(self, old: State, new: State) -> State:
        """It commutes exactly, so all the lanes end with the same bits."""
        builder, dtype = self.builder, self.dtypes[0]
        rises = builder.apply("greater", dtype, new[0], old[0], result=BOOL)
        high, low = (
            [self.select(rises, *each, dtype) for each in zip(*pair, strict=True)] for pair in ((new, old), (old, new))
        )
        is_tie = builder.apply("equal", dtype, new[0], old[0], result=BOOL)  # perhaps of two infinities
        gap = self.select(is_tie, self.start[1], builder.apply("subtract", dtype, low[0], high[0]), dtype)
        scaled = builder.apply("multiply", dtype, low[1], builder.apply("exp", dtype, gap))
        return high[0], builder.apply("add", dtype, high[1], scaled)
