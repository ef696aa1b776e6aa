"""Reductions of Dask arrays. Within a block, one is a step. Across blocks, Dask folds what kernels make of each."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...kernels.ir.graph import Axes
from ..array import NotCompiled
from .blocks import Lazy, partials

# Reductions whose partial results are folded as the elements are, each with the reduction that does so.
_FOLDS = {name: name for name in ("sum", "prod", "min", "max", "any", "all")} | {"nansum": "sum", "nanprod": "prod"}
REDUCTIONS = (*_FOLDS, "mean", "var", "std", "argmin", "argmax")
_FAN_IN = 8  # blocks of moments that one task pools, along each axis


def reduced(name: str, operand: Lazy, axis: Any = None, keepdims: bool = False, **options: Any) -> Lazy:
    source = operand.twin
    twin = getattr(da, name)(source, axis, keepdims=keepdims, **options)
    axes = normalize_axis_tuple(range(source.ndim) if axis is None else axis, source.ndim)
    if all(source.numblocks[number] == 1 for number in axes):
        kept = [number for number in range(source.ndim) if keepdims or number not in axes]
        places = tuple(None if number in axes else kept.index(number) for number in range(source.ndim))
        return Lazy(twin, partial(getattr(np, name), axis=axis, keepdims=keepdims, **options), [(operand, places)])
    if name in _FOLDS:
        folded = partials(operand, axes, partial(getattr(np, name), axis=axes, keepdims=True), twin.dtype)
        return Lazy(getattr(da, _FOLDS[name])(folded, axes, keepdims=keepdims))
    if name.startswith("arg") or source.dtype.kind == "c" or source.dtype == np.float16:
        raise NotCompiled
    if name == "mean":
        totals = partials(operand, axes, partial(np.sum, axis=axes, dtype=twin.dtype, keepdims=True), twin.dtype)
        return Lazy(totals.sum(axes, keepdims=keepdims) / prod(source.shape[number] for number in axes))
    moments = partials(operand, axes, partial(_moments, axes=axes), np.float64, rows=3)
    finish = partial(_spread, name, options.get("ddof", 0), twin.dtype)
    stacked = (0, *(number + 1 for number in axes))
    fan_in = dict.fromkeys(stacked, _FAN_IN)
    spread = da.reduction(moments, _unchanged, finish, stacked, True, twin.dtype, fan_in, _pooled, meta=twin._meta)
    dropped = (0,) if keepdims else stacked
    return Lazy(spread[tuple(0 if number in dropped else slice(None) for number in range(spread.ndim))])


# Variances: the count, mean and sum of squared deviations of each block, stacked on a new first axis


def _moments(x: Any, axes: Axes) -> Any:
    mean = np.mean(x, axes, keepdims=True)
    squares = np.sum((x - mean) ** 2, axes, keepdims=True)
    count = np.zeros_like(mean, np.float64) + x.size // mean.size
    return np.stack([count, mean, squares])


def _unchanged(moments: Any, axis: Axes, keepdims: bool) -> Any:
    return moments


def _pooled(moments: Any, axis: Axes, keepdims: bool) -> Any:
    total = partial(np.sum, axis=tuple(number - 1 for number in axis[1:]), keepdims=True)
    counts, means, squares = moments
    mean = total(counts * means) / total(counts)
    return np.stack([total(counts), mean, total(squares + counts * (means - mean) ** 2)])


def _spread(name: str, ddof: float, result: Any, moments: Any, axis: Axes, keepdims: bool) -> Any:
    count, _, squares = _pooled(moments, axis, keepdims)
    variance = squares / np.where(count < ddof, np.nan, count - ddof)
    return (variance if name == "var" else np.sqrt(variance)).astype(result)[None]
