"""Time series as traced arrays, in which NaN is a missing value: shifts, running totals and exponential weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.ir.lengths import least
from ..functions.common import at, resized, span
from ..functions.recurrences import linear


def padded(x: Any, axis: int, before: int, after: int, fill: Any = np.nan) -> Any:
    """In the memory order of `x`."""
    end = before + x.shape[axis]
    result = np.empty_like(x, shape=resized(x.shape, axis, end + after))
    for part, value in ((slice(before), fill), (slice(before, end), x), (slice(end, None), fill)):
        result[at(axis, part)] = value
    return result


def shifted(x: Any, axis: int, periods: int, fill: Any = np.nan) -> Any:
    length = x.shape[axis]
    if periods >= 0:
        gap = least(periods, length)
        return padded(span(x, axis, 0, length - gap), axis, gap, 0, fill)
    gap = least(-periods, length)
    return padded(span(x, axis, gap, None), axis, 0, gap, fill)


def accumulated(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    """A missing value is passed over, and stays missing."""
    if x.dtype.kind != "f":
        return ufunc.accumulate(x, axis)
    neutral = {"add": 0.0, "multiply": 1.0, "maximum": -np.inf, "minimum": np.inf}[ufunc.__name__]
    return np.where(np.isnan(x), np.nan, ufunc.accumulate(np.where(np.isnan(x), neutral, x), axis))


class Decay:
    """Exponentially weighted statistics of float64 data, along the first axis, as pandas defines them.

    Each value gets a share of the mean, and the past keeps the rest. Those shares do not depend on the values, so
    every recurrence here is linear.
    """

    def __init__(self, x: Any, centre: Any, min_periods: Any, adjust: bool, ignore_na: bool) -> None:
        self.is_present = is_present = ~np.isnan(x)
        self.x, alpha = np.where(is_present, x, 0.0), 1.0 / (1.0 + centre)
        factor = np.where(is_present, 1.0 - alpha, 1.0) if ignore_na else 1.0 - alpha
        weight, _ = linear(factor if adjust else np.where(is_present, 0.0, factor), is_present.astype(np.float64), 0)
        self.old_weight, self.new_weight = factor * weight, 1.0 if adjust else alpha
        self.low = np.minimum.accumulate(np.where(is_present, x, np.inf))
        self.high = np.maximum.accumulate(np.where(is_present, x, -np.inf))
        self.is_enough = np.cumsum(is_present, 0) >= min_periods if min_periods > 1 else self.low <= self.high

    def mean(self, fills_gaps: bool) -> Any:
        """With `fills_gaps`, the weight that the past has lost during a gap goes to the value after it."""
        kept, share = self._shares(1.0 - self.old_weight if fills_gaps else self.new_weight)
        _, mean = linear(kept, share * self.x, 0)
        return np.where(self.is_enough, np.where(self.low == self.high, self.low, mean), np.nan)

    def var(self, bias: bool) -> Any:
        kept, share = self._shares(self.new_weight)
        deviation = np.where(self.low == self.high, 0.0, self.x - linear(kept, share * self.x, 0)[0])
        _, variance = linear(kept, kept * share * deviation * deviation, 0)
        _, freedom = linear(kept * kept, 2.0 * kept * share, 0)  # one less the sum of the squares of all the shares
        return np.where(self.is_enough, variance if bias else variance / freedom, np.nan)

    def _shares(self, new_weight: Any) -> tuple[Any, Any]:
        """They add up to exactly 1, or the mean would drift."""
        kept = np.where(self.is_present, self.old_weight / (self.old_weight + new_weight), 1.0)
        return kept, 1.0 - kept
