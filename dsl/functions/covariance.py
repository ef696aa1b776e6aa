"""Covariance and correlation matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..array import NotCompiled, Traced, implements
from ..array.primitives import NO_FREEDOM, as_traced, drops_imaginary, fails_if, warn
from .common import kernel_dtype, setting


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    x = _variables([as_traced(each) for each in (m, y) if each is not None], setting(rowvar), dtype)
    ddof = int(setting(bias) == 0) if ddof is None else setting(ddof)
    if ddof != int(ddof):
        raise ValueError("ddof must be integer")
    if aweights is not None and isinstance(fweights, np.ndarray) and fweights.dtype == float:
        raise NotCompiled  # NumPy multiplies the caller's array in place
    counts, shares = (None if each is None else _weights(each, x.shape[1]) for each in (fweights, aweights))
    if counts is not None:
        fails_if(np.any(counts != np.rint(counts)))
    weights = counts if shares is None else shares if counts is None else counts * shares

    total = as_traced(x.shape[1], float)[()] if weights is None else np.sum(weights)
    freedom = total - (ddof if shares is None or not ddof else ddof * np.sum(weights * shares) / total)
    warn(NO_FREEDOM, when=x.shape[1] <= ddof if weights is None else freedom <= 0, is_cupys=True)
    x = (x - np.average(x, 1, weights, keepdims=True)).astype(x.dtype)
    weighted = x if weights is None else x * weights
    products = np.dot(x, np.conjugate(weighted.T) if x.dtype.kind == "c" else weighted.T)
    products *= 1 / np.where(freedom <= 0, 0.0, freedom)
    return products if x.shape[0] > 1 else products.squeeze()


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Any:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    spreads = np.sqrt(np.diagonal(c).real)
    c = c / spreads[:, None] / spreads
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        part[...] = np.clip(part, -1, 1)
    return c


def _variables(arrays: list[Traced], are_rows: Any, dtype: Any) -> Any:
    """One matrix, with a row for each variable."""
    dtype = np.result_type(*(array.dtype for array in arrays), float) if dtype is None else kernel_dtype(dtype)
    matrices: list[Any] = []
    for array in arrays:
        if array.ndim > 2 or 0 in array.shape or dtype.kind not in "fc" or drops_imaginary(array.dtype, dtype):
            raise NotCompiled
        if not are_rows and array.ndim == 2 and array.shape[0] == 1:  # NumPy's versions differ on what this means
            raise NotCompiled
        matrix: Any = np.atleast_2d(as_traced(array, dtype))
        matrices.append(matrix if are_rows or array.ndim < 2 else matrix.T)
    return np.concatenate(matrices) if len(matrices) > 1 else matrices[0]


def _weights(values: Any, observations: int) -> Any:
    weights: Any = as_traced(values, float)
    if weights.shape != (observations,):
        raise NotCompiled
    fails_if(np.any(weights < 0))
    return weights
