"""Statistics of groups of int64 or float64 values, of which NaN is missing. Each is a scatter into a small table."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..functions.common import positions

COPIES = 4  # of a small table, which neighbouring rows take in turn: with sorted keys, each would wait for the last
SMALL = 1024  # groups


class Groups:
    """`ids` says which of `size` groups each row of `x` is in."""

    def __init__(self, x: Any, ids: Any, size: int) -> None:
        self.x, self.ids, self.size, self.is_missing = x, ids, size, np.isnan(x)
        self.is_float = x.dtype.kind == "f"

    def count(self) -> Any:
        return self._folded(np.add, 0, np.ones_like(self.x, np.int64))

    def sum(self) -> Any:
        """Floats are cut at one binary place, so high up that the parts above it add up exactly."""
        if not self.is_float:
            return self._folded(np.add, 0, self.x)
        magnitudes = np.where(np.isfinite(self.x), abs(self.x), 0.0)
        rounder = np.max(magnitudes, 0) * (4.0 * self.x.shape[0])
        rounder = np.where(rounder < 1e300, rounder, 0.0)
        high = self.x + rounder - rounder
        low = np.where(np.isfinite(self.x), self.x - high, 0.0)
        return self._folded(np.add, 0.0, high) + self._folded(np.add, 0.0, low)

    def mean(self) -> Any:
        return self.sum() / self.count()

    def var(self, ddof: Any = 1) -> Any:
        """The second term takes back what the rounding of the mean has added."""
        count = self.count()
        deviations = self.x - self.mean()[self.ids]
        first, second = (self._folded(np.add, 0.0, each) for each in (deviations, deviations * deviations))
        return np.where(
            count > np.maximum(ddof, 0), np.maximum(second - first * first / count, 0) / (count - ddof), np.nan
        )

    def std(self, ddof: Any = 1) -> Any:
        return np.sqrt(self.var(ddof))

    def prod(self) -> Any:
        return self._folded(np.multiply, 1, self.x)

    def min(self) -> Any:
        return self._folded(np.fmin, np.nan if self.is_float else np.iinfo(np.int64).max, self.x)

    def max(self) -> Any:
        return self._folded(np.fmax, np.nan if self.is_float else np.iinfo(np.int64).min, self.x)

    def _folded(self, ufunc: np.ufunc, start: Any, values: Any) -> Any:
        is_spread = values.ndim == 1 and ufunc is not np.multiply and self.size <= SMALL
        table = np.full_like(values, start, shape=(self.size, COPIES) if is_spread else (self.size, *values.shape[1:]))
        places = (self.ids, positions(values.shape, 0) & (COPIES - 1)) if is_spread else self.ids
        ufunc.at(table, places, np.where(self.is_missing, start, values))
        return ufunc.reduce(table, 1) if is_spread else table
