"""The functions of `scipy.special` that are written in Python. Its ufuncs are rows of the op table."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from ...kernels.ir.graph import Constant, Map, cast
from ..array import NotCompiled, Traced
from ..array.primitives import as_traced, fails_if, node_of, wrap
from ..array.routing import implements_named, route
from .common import operand, setting

DOUBLE = np.dtype(np.float64)
HIGHEST_ORDER = 8  # of polygamma; the error of our series grows with the order


@implements_named("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    x = as_traced(x)
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


@implements_named("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = as_traced(x)
    top = np.max(x, axis, keepdims=True)
    shifted = x - np.where(np.isfinite(top), top, top.dtype.type(0))
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


@implements_named("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False) -> Any:
    dtype = np.result_type(operand(a), 1.0 if b is None else operand(b), 1.0)
    terms: Any = np.atleast_1d(as_traced(a, dtype))
    if dtype.kind != "f" or 0 in terms.shape:
        raise NotCompiled
    if b is None:
        top, leading, rest = _shifted_sums(terms, None, axis)
        size, sign = np.log1p(rest + (leading - 1)) + top, np.where(top == -np.inf, 0, np.sign(leading + rest))
    else:
        size, sign = _weighted(terms, as_traced(b, dtype), axis)
        size = size if return_sign else np.where(sign < 0, np.nan, size)
    if return_sign and np.lib.NumpyVersion(sys.modules["scipy"].__version__) < "1.17.0":  # its signs differ there
        fails_if(~np.all(np.isfinite(size)))
    size, sign = (each if keepdims else np.squeeze(each, axis)[()] for each in (size, sign))
    return (size, sign) if return_sign else size


def _shifted_sums(terms: Any, weights: Traced | None, axis: Any) -> tuple[Any, Any, Any]:
    """The largest term, and the sums for the terms that equal it and for the rest. Apart, they keep more digits."""
    top = np.max(terms, axis, keepdims=True)
    is_top = terms == top
    shares = np.exp(np.where(is_top & np.isinf(top), 0, terms - top))
    shares = shares if weights is None else weights * shares
    leading, rest = np.where(is_top, shares, 0), np.where(is_top, 0, shares)
    return top, np.sum(leading, axis, keepdims=True), np.sum(rest, axis, keepdims=True)


def _weighted(terms: Any, weights: Traced, axis: Any) -> tuple[Any, Any]:
    """As in SciPy, a term with no weight does not count, and the plain formula decides whatever is not finite."""
    top, leading, rest = _shifted_sums(np.where(weights == 0, -np.inf, terms), weights, axis)
    leads = np.abs(leading) > np.abs(rest)
    most = np.where(leads, leading, leading + rest)
    size = np.log(np.abs(most)) + np.log1p(np.where(leads, rest, 0) / most) + top
    plain, is_finite = np.sum(weights * np.exp(terms), axis, keepdims=True), np.isfinite(size)
    return np.where(is_finite, size, np.log(np.abs(plain))), np.sign(np.where(is_finite, most, plain))


@implements_named("scipy.special.polygamma")
def polygamma(n: Any, x: Any) -> Any:
    order, x = setting(n), as_traced(x)
    if not isinstance(order, int | np.integer) or not 0 <= order <= HIGHEST_ORDER or x.dtype.kind == "c":
        raise NotCompiled
    if order == 0:
        return route(np.asarray, (sys.modules["scipy.special"].psi(x), DOUBLE), {})
    series = Map("zeta", DOUBLE, Constant(order + 1, DOUBLE), cast(node_of(x), DOUBLE))
    return route(np.asarray, ((-1.0) ** (order + 1) * math.factorial(order) * wrap(series, like=[x]),), {})
