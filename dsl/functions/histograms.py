"""Counting: bincount and the histograms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import INDEX, DType
from ...kernels.ir.lengths import greatest
from ..array import NotCompiled, implements
from ..array.primitives import as_traced, fails_if, node_of, range_of
from ..array.staging import staged_length
from ..array.trace import current_trace
from .common import along, any_length, kernel_dtype, long_stand_in, operand, shape_of
from .scatters import scattered

NARROWEST_BIN = 8  # units in the last place; with less, a guess could miss its bin by more than one
MOST_BINS = 1 << 32


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    labels, minlength = as_traced(x), any_length(minlength)
    if labels.ndim != 1 or not np.can_cast(labels.dtype, INDEX) or minlength < 0 or labels.size == 0:
        raise NotCompiled
    if weights is not None and (shape_of(weights) != labels.shape or not np.can_cast(as_traced(weights).dtype, float)):
        raise NotCompiled
    (low, high), holds = range_of(labels), current_trace().measures.holds
    labels, length = as_traced(labels, INDEX), minlength
    if not (holds(low) and holds(minlength - 1 - high)):
        # As an unsigned number a negative label is huge, so one pass finds both the length and any error.
        largest = staged_length(node_of(np.minimum(np.max(labels.astype(np.uint64)), MOST_BINS)))
        if largest >= MOST_BINS:
            raise NotCompiled
        length = minlength if largest < minlength else greatest(largest + 1, 1)
    bins = np.zeros_like(labels, INDEX if weights is None else float, shape=length)
    return scattered("add", bins, 1 if weights is None else weights, labels)


class Axis(NamedTuple):
    edges: Any
    bins: Any  # each value's; one past the last for a value outside them all


def _axis(values: Any, bins: Any, limits: Any, is_typed_by_values: bool) -> Axis:
    if values.dtype.kind not in "iuf" or (values.dtype.itemsize == 2 and values.dtype.kind == "f"):
        raise NotCompiled
    if shape_of(bins):
        return _between_edges(values, as_traced(bins))
    if limits is None:
        limits = (values.min(), values.max()) if values.size else (0, 1)
    first, last = map(operand, limits)
    if (count := any_length(bins)) < 1 or shape_of(first) or shape_of(last):
        raise NotCompiled
    working = dtype = kernel_dtype(np.linspace(long_stand_in(first), long_stand_in(last), 0).dtype)
    if is_typed_by_values:
        dtype = np.result_type(*map(long_stand_in, (first, last, values)))
        dtype = kernel_dtype(dtype if dtype.kind == "f" else float)
    if not {working.name, dtype.name} <= {"float32", "float64"}:
        raise NotCompiled
    return _evenly(values, as_traced(first, working), as_traced(last, working), count, dtype)


def _between_edges(values: Any, edges: Any) -> Axis:
    if edges.ndim != 1 or edges.size < 2 or edges.dtype.kind not in "iuf":
        raise NotCompiled
    fails_if(~np.all(edges[:-1] <= edges[1:]))
    count, after = edges.size - 1, np.searchsorted(edges, values, "right")
    return Axis(edges, np.where(values == edges[-1], count - 1, np.where(after == 0, count, after - 1)))


def _evenly(values: Any, first: Any, last: Any, count: int, dtype: DType) -> Axis:
    """A value's bin is guessed, and the guess is then held against the edges, which are worked out again for it."""
    is_point = first == last
    first, last = np.where(is_point, first - 0.5, first), np.where(is_point, last + 0.5, last)
    bins = as_traced(count, first.dtype)
    step, coarsest = (last - first) / bins, np.finfo(min(dtype, first.dtype))
    largest = np.maximum(abs(first), abs(last))
    narrowest = NARROWEST_BIN * float(coarsest.eps) * largest + float(coarsest.tiny)
    fails_if(~((step > narrowest) & (largest < float(coarsest.max) / 4)))

    def edge(k: Any) -> Any:
        return (k * step + first).astype(dtype)

    guess = np.clip(np.floor((values.astype(first.dtype) - first) * (1 / step)), 0, bins - 1)
    found = np.where(values < edge(guess), guess - 1, np.where(values >= edge(guess + 1), guess + 1, guess))
    is_inside = (values >= first.astype(dtype)) & (values <= last.astype(dtype))
    edges = np.linspace(first, last, count + 1, dtype=dtype)
    return Axis(edges, np.where(is_inside, np.minimum(found, bins - 1), bins).astype(INDEX))


def _totals(axes: Sequence[Axis], weights: Any, dtype: Any) -> Any:
    """Each axis has a spare bin for what lies outside, since skipping that would take a branch."""
    bins = np.zeros_like(axes[0].bins, dtype, shape=[axis.edges.size for axis in axes], order="C")
    return scattered("add", bins, weights, *(axis.bins for axis in axes))[(slice(-1),) * len(axes)]


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> tuple[Any, Any]:
    values: Any = np.atleast_1d(as_traced(a))
    if isinstance(bins, str) or (weights is not None and shape_of(weights) != shape_of(a)):
        raise NotCompiled
    axis = _axis(values, bins, range, is_typed_by_values=True)
    if weights is None:
        counts = _totals([axis], 1, INDEX).copy()
    else:
        weights = as_traced(weights)
        if weights.dtype.name not in ("int64", "float32", "float64", "complex64", "complex128"):
            raise NotCompiled
        if shape_of(bins):  # NumPy takes differences of a running sum, which one such weight spoils
            fails_if(~np.all(np.isfinite(weights)))
        wide = weights.dtype if weights.dtype.kind == "i" else np.result_type(weights.dtype, float)
        counts = _totals([axis], weights, wide).astype(weights.dtype)
    return counts / np.diff(axis.edges).astype(float) / counts.sum() if density else counts, axis.edges


@implements(np.histogramdd)
def histogramdd(sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    if isinstance(sample, np.ndarray) and sample.ndim == 2:
        columns = list(as_traced(sample).T)
    else:
        columns = [as_traced(column) for column in ([sample] if isinstance(sample, np.ndarray) else sample)]
        common = np.result_type(bool, *(column.dtype for column in columns))
        columns = [as_traced(column, common) for column in columns]
    shapes = [column.shape for column in columns] + ([] if weights is None else [shape_of(weights)])
    if not columns or any(shape != shapes[0] or len(shape) != 1 for shape in shapes):
        raise NotCompiled
    if weights is not None and not np.can_cast(as_traced(weights).dtype, float):
        raise NotCompiled
    each_bins = bins if isinstance(bins, list | tuple | np.ndarray) else [bins] * len(columns)
    each_range = [None] * len(columns) if range is None else range
    axes = [_axis(*each, is_typed_by_values=False) for each in zip(columns, each_bins, each_range, strict=True)]
    counts = _totals(axes, 1, INDEX).astype(float) if weights is None else _totals(axes, weights, float).copy()
    if density:
        total = counts.sum()
        for k, axis in enumerate(axes):
            counts = counts / along(np.diff(axis.edges), k, len(axes))
        counts = counts / total
    return counts, [axis.edges for axis in axes]


@implements(np.histogram2d)
def histogram2d(x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, list | tuple | np.ndarray) and len(bins) > 2:
        bins = [as_traced(bins)] * 2
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, *edges
