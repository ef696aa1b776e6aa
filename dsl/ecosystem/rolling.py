"""Statistics of rolling and expanding windows on float64 data, in which NaN is a missing value and none is infinite.

Nothing is ever subtracted from a running total, so a value has no effect once it has left the window. A short window
is simply reduced. For a long one the series is cut into blocks, so that each window is the end of one block and the
start of the next (van Herk's method). Its cost then does not depend on the window, and the blocks run side by side.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...kernels.ir.lengths import least, steps_in
from ...kernels.ir.nest import replaced
from ...kernels.ir.regions import arrangement, view
from ..array.primitives import memory_order, node_of, wrap
from ..functions.common import at, positions, resized, span
from ..functions.recurrences import State, running
from .series import padded

SHORT = 32


class Windows(ABC):
    """One for each position. Unless it `skips`, a window with a missing value may give NaN for anything."""

    skips: bool
    count: Any  # of the values that are present

    @abstractmethod
    def extreme(self, ufunc: np.ufunc) -> Any: ...

    @abstractmethod
    def sum(self) -> Any: ...

    @abstractmethod
    def mean(self) -> Any: ...

    @abstractmethod
    def squares(self) -> Any:
        """The sum of the squared deviations from the mean."""

    def var(self, ddof: Any) -> Any:
        return np.where(self.count > np.maximum(ddof, 0), self.squares() / (self.count - ddof), np.nan)

    def std(self, ddof: Any) -> Any:
        return np.sqrt(self.var(ddof))

    def min(self) -> Any:
        return self.extreme(np.fmin if self.skips else np.minimum)

    def max(self) -> Any:
        return self.extreme(np.fmax if self.skips else np.maximum)

    def statistic(self, of: Callable[[Windows], Any], min_periods: Any) -> Any:
        return np.where(self.count >= min_periods, of(self), np.nan) if self.skips else of(self)

    def _present(self, x: Any, value: Any) -> Any:
        """`value`, or 0 where `x` is missing."""
        return np.where(np.isnan(x), 0.0, value) if self.skips else value


class Short(Windows):
    """The windows lie along the last axis of `x`. Deviations from one of a window's own values lose few digits."""

    def __init__(self, x: Any, skips: bool) -> None:
        self.x, self.skips = x, skips
        self.count = np.sum(self._present(x, 1.0), -1) if skips else x.shape[-1]
        self.one = self.max() if skips else x[..., -1]
        self.deviations = self._present(x, x - self.one[..., None])
        self.total, self.offset = np.sum(self._present(x, x), -1), np.sum(self.deviations, -1)

    def extreme(self, ufunc: np.ufunc) -> Any:
        return ufunc.reduce(self.x, -1)

    def sum(self) -> Any:
        return np.where((self.offset == 0) & (self.count > 0), self.one * self.count, self.total)

    def mean(self) -> Any:
        return np.where(self.offset == 0, self.one, self.total / self.count)

    def squares(self) -> Any:
        return np.maximum(np.sum(self.deviations**2, -1) - self.offset * (self.offset * (1.0 / self.count)), 0.0)


class _Scanned(Windows):
    """Windows whose statistics come from scans."""

    @abstractmethod
    def total(self) -> State:
        """The sum, in two parts: the second is what rounding has lost from the first."""

    def sum(self) -> Any:
        total, lost = self.total()
        return total + lost

    def mean(self) -> Any:
        """The first guess has so few digits that its remainder is exact. So equal values are their own mean."""
        (total, lost), share = self.total(), 1.0 / self.count
        guess = _leading_digits(total * share)
        return guess + (total - guess * self.count + lost) * share


class Expanding(_Scanned):
    """Each window is all of `x` so far, along `axis`."""

    def __init__(self, x: Any, axis: int, skips: bool = True) -> None:
        self.x, self.axis, self.skips = x, axis, skips
        self.count = (np.cumsum(~np.isnan(x), axis) if skips else positions(x.shape, axis) + 1).astype(np.float64)

    def extreme(self, ufunc: np.ufunc) -> Any:
        return ufunc.accumulate(self.x, self.axis)

    def total(self) -> State:
        return running(_added, (0, 0), (self._present(self.x, self.x), 0), self.x, self.axis)

    def moments(self) -> State:
        parts = self._present(self.x, 1.0), self._present(self.x, self.x), 0
        return self.count, *running(_pooled, (0, 0, 0), parts, self.x, self.axis)[1:]

    def squares(self) -> Any:
        return self.moments()[2]


class Long(_Scanned):
    """`blocks` has them along `axis`, and their positions along the next. A window is one longer than a block."""

    def __init__(self, blocks: Any, axis: int, skips: bool) -> None:
        self.skips, self.reverse = skips, at(axis + 1, slice(None, None, -1))
        self.ends = Expanding(span(blocks, axis, 0, -1)[self.reverse], axis + 1, skips)
        self.starts = Expanding(span(blocks, axis, 1, None), axis + 1, skips)
        self.count = self.ends.count[self.reverse] + self.starts.count if skips else blocks.shape[axis + 1] + 1

    def extreme(self, ufunc: np.ufunc) -> Any:
        return ufunc(self.ends.extreme(ufunc)[self.reverse], self.starts.extreme(ufunc))

    def total(self) -> State:
        return _added([each[self.reverse] for each in self.ends.total()], self.starts.total())

    def squares(self) -> Any:
        return _pooled([each[self.reverse] for each in self.ends.moments()], self.starts.moments())[2]


def _added(first: State, second: State) -> State:
    """Two sums, each with what rounding has lost from it, by Knuth's two-sum."""
    (a, a_lost), (b, b_lost) = first, second
    taken = a + b - a
    return a + b, a_lost + (b_lost + (a - (a + b - taken) + (b - taken)))


def _pooled(first: State, second: State) -> State:
    """Two counts, means and sums of squared deviations, by the rule of Chan, Golub and LeVeque."""
    (a_count, a_mean, a_squares), (b_count, b_mean, b_squares) = first, second
    gap, share = b_mean - a_mean, b_count / np.maximum(a_count + b_count, 1.0)
    return a_count + b_count, a_mean + share * gap, a_squares + (b_squares + a_count * share * gap * gap)


def _leading_digits(x: Any) -> Any:
    """The first 22 bits, by Veltkamp's splitting. Scaling down first keeps it from overflowing."""
    small = x * 2.0**-32
    large = small * (2.0**31 + 1)
    return (large - (large - small)) * 2.0**32


def _in_blocks(x: Any, axis: int, count: int, length: int) -> Any:
    """`reshape`, as a view."""
    shape = (*x.shape[:axis], count, length, *x.shape[axis + 1 :])
    region = arrangement(shape, [k + (k >= axis) for k in range(x.ndim)])
    steps = replaced(region.steps[axis], axis, length)
    return wrap(view(node_of(x), region._replace(steps=(*region.steps[:axis], steps, *region.steps[axis + 1 :]))))


def rolling(of: Callable[[Windows], Any], x: Any, axis: int, window: int, min_periods: int, center: bool) -> Any:
    """A statistic of each window, or NaN where it has fewer than `min_periods` values. It is laid out as `x` is."""
    order, skips, length = memory_order(x), bool(min_periods < window), x.shape[axis]
    x, axis, after = np.transpose(x, order), order.index(axis), (window - 1) // 2 if center else 0
    before = window - 1 - after
    if window <= SHORT:  # all the short windows on one series share one copy of it
        reach = span(padded(x, axis, SHORT, SHORT), axis, SHORT - before, SHORT + length + after)
        result = Short(sliding_window_view(reach, window, axis), skips).statistic(of, min_periods)
    else:
        before, after = least(before, length), least(after, length)
        block = before + after
        count = steps_in(length, block)
        blocks = _in_blocks(padded(x, axis, before, count * block + after - length), axis, count + 1, block)
        result = Long(blocks, axis, skips).statistic(of, min_periods).reshape(resized(x.shape, axis, count * block))
    return np.transpose(span(result, axis, 0, length).copy(), [order.index(k) for k in range(x.ndim)]).copy("K")
