"""Means and variances."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..tracing import NotCompiled, Traced, implements
from ..tracing.primitives import as_traced, require
from .common import UNSET, holds_traced, scalar_if_0d, squared_magnitude, takes_out


def _count(a: Traced, axis: Any, keepdims: Any, where: Any) -> Any:
    """How many terms each sum has."""
    if where is True:
        return np.intp(a.size if axis is None else prod(a.shape[k] for k in normalize_axis_tuple(axis, a.ndim)))
    return np.sum(np.broadcast_to(as_traced(where), a.shape), axis, np.intp, keepdims=keepdims)


def _divided(total: Any, count: Any) -> Any:
    """The quotient in `total`'s dtype."""
    if total.dtype == np.float32 and not holds_traced(count) and np.float32(count) == count:
        return total / np.float32(count)  # the same bits as dividing in float64 and rounding again
    return (total / count).astype(total.dtype, copy=False)


def _inexact(a: Traced, dtype: Any) -> Any:
    return np.float64 if dtype is None and a.dtype.kind in "biu" else dtype


@implements(np.mean)
@takes_out
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
    a = as_traced(a)
    if dtype is None and a.dtype.type is np.float16:
        return mean(a, axis, np.float32, keepdims=keepdims, where=where).astype(np.float16)
    total = np.sum(a, axis, _inexact(a, dtype), keepdims=keepdims, where=where)
    return _divided(total, _count(a, axis, keepdims, where))


def _degrees_lost(ddof: Any, correction: Any) -> Any:
    if correction is not UNSET and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    return ddof if correction is UNSET else correction


@implements(np.var)
@takes_out
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    where: Any = True,
    mean: Any = None,
    correction: Any = UNSET,
) -> Any:
    a = as_traced(a)
    dtype = _inexact(a, dtype)
    if mean is None:
        mean = np.mean(a, axis, dtype, keepdims=True, where=where)
    squares = np.sum(squared_magnitude(a - mean), axis, dtype, keepdims=keepdims, where=where)
    return _divided(squares, np.maximum(_count(a, axis, keepdims, where) - _degrees_lost(ddof, correction), 0))


@implements(np.std)
@takes_out
def std(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return _root(var(a, axis, dtype, **options))


def _root(variance: Any) -> Any:
    if variance.dtype.kind in "biu":
        raise NotCompiled
    return np.sqrt(variance)


def _present(a: Traced, dtype: Any, where: Any) -> Any:
    """The mask of the terms that a NaN-ignoring statistic counts."""
    if a.dtype.kind not in "fc":
        return where
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise TypeError("If a is inexact, then dtype must be inexact")
    return ~np.isnan(a) if where is True else ~np.isnan(a) & as_traced(where)


@implements(np.nanmean)
@takes_out
def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
    a = as_traced(a)
    return mean(a, axis, dtype, keepdims=keepdims, where=_present(a, dtype, where))


@implements(np.nanvar)
@takes_out
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    where: Any = True,
    correction: Any = UNSET,
) -> Any:
    a, ddof = as_traced(a), _degrees_lost(ddof, correction)
    present = _present(a, dtype, where)
    variance = var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=present)
    if a.dtype.kind not in "fc":
        return variance
    return scalar_if_0d(np.where(_count(a, axis, keepdims, present) > ddof, variance, np.nan))


@implements(np.nanstd)
@takes_out
def nanstd(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return _root(nanvar(a, axis, dtype, **options))


@implements(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False) -> Any:
    a = as_traced(a)
    axes = None if axis is None else normalize_axis_tuple(axis, a.ndim, "axis")
    if weights is None:
        result = mean(a, axes, keepdims=keepdims)
        scale = result.dtype.type(a.size / result.size)
    else:
        weights = _aligned(as_traced(weights), a, axes)
        dtype = np.result_type(a.dtype, weights.dtype, np.float64 if a.dtype.kind in "biu" else np.bool_)
        scale = np.sum(weights, axes, dtype, keepdims=keepdims)
        require(_refuse_zero_weight, np.any(scale == 0))
        result = np.sum(np.multiply(a, weights, dtype=dtype), axes, keepdims=keepdims) / scale
    if not returned:
        return result
    return result, scale if scale.shape == result.shape else np.broadcast_to(scale, result.shape).copy()


def _aligned(weights: Any, a: Traced, axes: tuple[int, ...] | None) -> Any:
    """`weights`, which may lie along `axes` alone, ready to broadcast against `a`."""
    if weights.shape == a.shape:
        return weights
    if axes is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.shape != tuple(a.shape[axis] for axis in axes):
        raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
    return np.moveaxis(weights[(..., *[None] * (a.ndim - len(axes)))], range(len(axes)), axes)


def _refuse_zero_weight(found: Any) -> None:
    if found:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
