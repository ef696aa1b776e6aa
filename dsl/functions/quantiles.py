"""Medians and quantiles, with NumPy's arithmetic step for step, on ranks of a sorted axis."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...kernels.ir.graph import INDEX, Reshape
from ...kernels.ir.lengths import Length
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, fails_if, is_traced, node_of, warn, wrap
from .common import (
    accumulator,
    holds_traced,
    is_weak,
    modelled_on,
    positions,
    setting,
    stand_in,
    takes_out,
    with_unit_axes,
)
from .sorting import in_order

ALL_NAN = "All-NaN slice encountered"
LONGEST_SCANNED = 64  # in a row up to this long, a rank that is computed is found by looking at each
LONGEST_MASKED = 599  # `nanmedian` has another formula for longer rows


class _Rows(NamedTuple):
    """Each set of elements that gives one statistic, sorted along the last axis."""

    sorted: Any
    dtype: Any  # of the elements, which may have been widened to be sorted
    axes: tuple[int, ...]  # that they were taken from
    count: Any  # of those that matter, in each row or in all
    is_void: Any  # whether the row's statistic is NaN

    @property
    def traced_count(self) -> Any:
        """For arithmetic, which must assume nothing of a length."""
        return as_traced(self.count) if type(self.count) is Length else self.count

    def at(self, rank: Any) -> Any:
        """`rank` is an integer, or an array that has the rows' axes last."""
        return self._widened_at(rank).astype(self.dtype)

    def _widened_at(self, rank: Any) -> Any:
        rows, length = self.sorted, self.sorted.shape[-1]
        if not isinstance(rank, np.ndarray | Traced):
            return rows[..., rank]
        rank = as_traced(rank)
        if length <= LONGEST_SCANNED:
            return np.max(np.where(positions((length,), 0) == rank[..., None], rows, rows[..., :1]), -1)
        return rows[
            (*(positions(rows.shape[:-1], axis) for axis in range(rows.ndim - 1)), np.clip(rank, 0, length - 1))
        ]

    def result(self, model: Any, value: Any, keepdims: Any) -> Traced:
        value = as_traced(_either(self.is_void, np.nan, value))
        first = value.ndim - (self.sorted.ndim - 1)
        return modelled_on(model, with_unit_axes(node_of(value), tuple(first + k for k in self.axes if keepdims)))


def _rows(a: Any, axis: Any, skips_nan: bool) -> _Rows:
    axes = tuple(range(a.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, a.ndim)))
    if not axes or a.dtype.kind == "c":
        raise NotCompiled
    moved = np.moveaxis(a, axes, range(-len(axes), 0))
    if a.itemsize == 2:  # on most processors, NumPy's sort has vector code only for wider numbers
        moved = moved.astype(f"{a.dtype.kind}4")
    shape = (*moved.shape[: -len(axes)], prod(moved.shape[-len(axes) :]))
    joined = wrap(Reshape(node_of(moved), shape)) if len(axes) > 1 else moved
    rows = wrap(in_order("sort", joined, len(shape) - 1))
    if a.dtype.kind != "f" or not skips_nan:
        return _Rows(rows, a.dtype, axes, shape[-1], a.dtype.kind == "f" and np.isnan(rows[..., -1]))
    count = np.sum(~np.isnan(rows), -1)
    warn(ALL_NAN, when=np.any(count == 0))
    return _Rows(rows, a.dtype, axes, np.maximum(count, 1), False)


def _either(condition: Any, chosen: Any, other: Any) -> Any:
    return np.where(condition, chosen, other) if is_traced(condition) else chosen if condition else other


def _register_median(function: Any, skips_nan: bool) -> None:
    @implements(function)
    @takes_out
    def median(a: Any, axis: Any = None, *, overwrite_input: Any = False, keepdims: Any = False) -> Any:
        a, axis, keepdims = as_traced(a), setting(axis), setting(keepdims)
        if setting(overwrite_input) or 0 in a.shape:
            raise NotCompiled
        model = function(stand_in(a), axis, keepdims=keepdims)
        rows = _rows(a, axis, skips_nan)
        # For short rows with NaN, NumPy adds even a lone middle element to itself, and in its own dtype.
        always_adds = (
            skips_nan and a.dtype.kind == "f" and rows.sorted.ndim > 1 and rows.sorted.shape[-1] <= LONGEST_MASKED
        )
        dtype = model.dtype if always_adds else accumulator(model.dtype)
        low, high = (rows.at(rank).astype(dtype) for rank in ((rows.count - 1) // 2, rows.count // 2))
        middle = _either(always_adds or rows.traced_count % 2 == 0, (0 + low + high) / 2, 0 + low)
        return rows.result(model, middle, keepdims)


_register_median(np.median, skips_nan=False)
_register_median(np.nanmedian, skips_nan=True)


def _plotted(alpha: float, beta: float) -> Callable[[Any, Any], Any]:
    """Hyndman and Fan's family of positions."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _closest(n: Any, q: Any) -> Any:
    place = n * q - 1 - 0.5
    return np.where(place % 2 == 1, place, np.floor(place) + 1)


# Where the quantile `q` lies among `n` sorted values, for the methods that pick a value and those that interpolate.
_PICKED: dict[str, Callable[[Any, Any], Any]] = {
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": _closest,
}
_INTERPOLATED: dict[str, Callable[[Any, Any], Any]] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: 0.5 * (np.floor((n - 1) * q) + np.ceil((n - 1) * q)),
    "averaged_inverted_cdf": lambda n, q: n * q - 1,
    "interpolated_inverted_cdf": _plotted(0, 1),
    "hazen": _plotted(0.5, 0.5),
    "weibull": _plotted(0, 0),
    "median_unbiased": _plotted(1 / 3, 1 / 3),
    "normal_unbiased": _plotted(3 / 8, 3 / 8),
}


def _quantile(rows: _Rows, q: Any, method: str, dtype: Any) -> Any:
    n = rows.traced_count

    def at(place: Any) -> Any:
        return rows.at(np.clip(place, 0, n - 1).astype(INDEX)[()])

    if method in _PICKED:
        return at(_PICKED[method](n, q))
    place = _INTERPOLATED[method](n, q)
    below = np.floor(place)
    low, high, weight = at(below), at(below + 1), place - below
    if method == "averaged_inverted_cdf":
        weight = np.where(weight == 0, 0.5, 1.0)
    rise = high - low
    return np.where(weight >= 0.5, high - rise * (1 - weight).astype(dtype), low + rise * weight.astype(dtype))


def _register_quantile(function: Any, whole: int, skips_nan: bool) -> None:
    @implements(function)
    @takes_out
    def quantile(
        a: Any, q: Any, axis: Any = None, *, overwrite_input: Any = False, method: Any = "linear", keepdims: Any = False
    ) -> Any:
        a, axis, keepdims = as_traced(a), setting(axis), setting(keepdims)
        given, q = q, as_traced(q) if holds_traced(q) else np.asarray(q)
        q = q / whole if whole > 1 else q
        rounds_q = np.lib.NumpyVersion(np.__version__) < "2.4.0" and a.dtype.kind == "f" and a.itemsize < 8
        if setting(overwrite_input) or 0 in (*a.shape, *q.shape) or q.ndim > 1 or q.dtype != np.float64 or rounds_q:
            raise NotCompiled
        some_q = 0.0 if is_weak(given) else np.zeros((2,) * q.ndim)
        model = function(stand_in(a), some_q, axis, method=method, keepdims=keepdims)
        if not isinstance(q, Traced) and not np.all((q >= 0) & (q <= 1)):
            raise NotCompiled
        fails_if(~np.all((q >= 0) & (q <= 1)))
        rows = _rows(a, axis, skips_nan)
        if a.dtype.kind == "f" and model.itemsize != a.itemsize and (skips_nan or (rows.sorted.ndim, q.ndim) == (1, 0)):
            # NumPy's result takes the dtype of `a` if the first one is NaN.
            fails_if(np.isnan(rows.sorted[(0,) * (rows.sorted.ndim - 1)][0 if skips_nan else -1]))
        q = q[(..., *[None] * (rows.sorted.ndim - 1))] if q.ndim else q
        return rows.result(model, _quantile(rows, q, method, model.dtype), keepdims)


_register_quantile(np.quantile, 1, skips_nan=False)
_register_quantile(np.nanquantile, 1, skips_nan=True)
_register_quantile(np.percentile, 100, skips_nan=False)
_register_quantile(np.nanpercentile, 100, skips_nan=True)
