"""Means and variances."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...kernels.ir.lengths import Length, greatest
from ..array import NotCompiled, Traced, implements
from ..array.primitives import EMPTY_MEAN, NO_FREEDOM, as_traced, fails_if, warn
from .common import UNSET, scalar_if_0d, squared_magnitude, takes_out


def _count(a: Traced, axis: Any, keepdims: Any, where: Any) -> Any:
    """How many terms each sum has."""
    if where is True:
        count = a.size if axis is None else prod(a.shape[k] for k in normalize_axis_tuple(axis, a.ndim))
        return count if type(count) is Length else np.intp(count)
    return np.sum(np.broadcast_to(as_traced(where), a.shape), axis, np.intp, keepdims=keepdims)


def _divided(total: Any, count: Any) -> Any:
    """The quotient in `total`'s dtype."""
    is_whole = type(count) in (Length, np.intp)
    if total.dtype == np.float32 and total.ndim and is_whole and count <= 1 << 24:
        return total / as_traced(count).astype(np.float32)  # the same bits as dividing in float64 and rounding again
    count = as_traced(count) if type(count) is Length else count
    return (total / count).astype(total.dtype, copy=False)


def _inexact(a: Traced, dtype: Any) -> Any:
    return np.float64 if dtype is None and a.dtype.kind in "biu" else dtype


def _mean(a: Traced, axis: Any, dtype: Any, keepdims: Any, where: Any) -> Any:
    total = np.sum(a, axis, _inexact(a, dtype), keepdims=keepdims, where=where)
    return _divided(total, _count(a, axis, keepdims, where))


def _any(truth: Any) -> Any:
    return truth.any() if isinstance(truth, Traced) else truth


@implements(np.mean)
@takes_out
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
    a = as_traced(a)
    is_half = dtype is None and a.dtype.type is np.float16
    result = _mean(a, axis, np.float32 if is_half else dtype, keepdims, where)
    warn(EMPTY_MEAN, when=_any(_count(a, axis, keepdims, where) == 0))
    return result.astype(np.float16) if is_half else result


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


def _register_spread(function: Any, finish: Callable[[Any], Any], ignores_nan: bool) -> None:
    @implements(function)
    @takes_out
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: Any = 0,
        keepdims: Any = False,
        where: Any = True,
        mean: Any = UNSET,
        correction: Any = UNSET,
    ) -> Any:
        if (mean is None and ignores_nan) or (isinstance(ddof, Traced) and correction is not UNSET):
            raise NotCompiled
        if correction is not UNSET and ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        a, ddof = as_traced(a), ddof if correction is UNSET else correction
        dtype, skips = _inexact(a, dtype), ignores_nan and a.dtype.kind in "fc"
        where = _present(a, dtype, where) if skips else where
        deviations = a - (_mean(a, axis, dtype, True, where) if mean is UNSET or mean is None else mean)
        if skips:  # NumPy subtracts in place here
            deviations = np.broadcast_to(deviations, a.shape).astype(a.dtype.type, copy=False)
        squares = np.sum(squared_magnitude(deviations), axis, dtype, keepdims=keepdims, where=where)
        count = _count(a, axis, keepdims, where)
        freedom = (as_traced(count) if type(count) is Length and type(ddof) is not int else count) - ddof
        variance = _divided(squares, greatest(freedom, 0) if type(freedom) is Length else np.maximum(freedom, 0))
        result = finish(scalar_if_0d(np.where(freedom > 0, variance, np.nan)) if skips else variance)
        warn(NO_FREEDOM + "." * skips, when=_any(freedom <= 0))
        return result


def _root(variance: Any) -> Any:
    if variance.dtype.kind in "biu":
        raise NotCompiled
    return np.sqrt(variance)


_register_spread(np.var, lambda variance: variance, ignores_nan=False)
_register_spread(np.nanvar, lambda variance: variance, ignores_nan=True)
_register_spread(np.std, _root, ignores_nan=False)
_register_spread(np.nanstd, _root, ignores_nan=True)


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
        fails_if(np.any(scale == 0))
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
