"""Calls that a region leaves to their library, said with operations that have derivatives.

These are slower than the library's own, or round otherwise, so they serve only values that are being differentiated.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.ir.graph import Map
from ..array.arrays import Traced
from ..array.primitives import as_traced, fails_if, node_of, wrap
from ..array.routing import route
from ..array.scalars import PYTHON_NUMBERS, is_number
from ..array.symbols import Exit, Symbol, real
from ..array.weak import weak
from ..python.objects import Evaluation, Function, opened
from ..python.protocols import items
from .numbers import is_computed

Equivalent = Callable[..., Any]  # it takes the machine, and then the call's arguments

_BY_NAME: dict[str, tuple[list[str], Equivalent]] = {}


def equivalent_of(callee: Any) -> Equivalent | None:
    """Of an opened callee. They are found by name, so that SciPy is not imported."""
    value = callee.ref.value if type(callee) is Function and callee.ref else callee
    if isinstance(value, Symbol) or (name := getattr(value, "__name__", None)) not in _BY_NAME:
        return None
    (package, *path), equivalent = _BY_NAME[name]
    found = sys.modules.get(package)
    for part in path:
        found = getattr(found, "__dict__", {}).get(part)
    return equivalent if found is value else None


def _stands_for(path: str) -> Callable[[Equivalent], Equivalent]:
    def register(equivalent: Equivalent) -> Equivalent:
        parts = path.split(".")
        _BY_NAME[parts[-1]] = parts, equivalent
        return equivalent

    return register


def _array(value: Any) -> Any:
    return as_traced(route(np.asarray, (value,), {}))


# Python and NumPy


@_stands_for("builtins.sorted")
def _sorted(machine: Evaluation, values: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    if opened(key) is not None or type(values := opened(values)) not in (list, tuple, Traced):
        return NotImplemented
    found = list(map(opened, items(machine, values)))
    if not all(is_computed(x) or is_number(x) for x in found) or (array := _array(found)).dtype.kind != "f":
        return NotImplemented
    ordered = -np.sort(-array, stable=True) if real(reverse) else np.sort(array, stable=True)
    return list(map(weak, ordered) if all(x.__class__ in PYTHON_NUMBERS for x in found) else ordered)


@_stands_for("numpy.apply_along_axis")
def _apply_along_axis(machine: Evaluation, func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    arr = _array(arr)
    axis = np.lib.array_utils.normalize_axis_index(real(axis), arr.ndim)
    rows = np.moveaxis(arr, axis, -1)
    results = [_array(machine.call(func1d, (rows[at], *args), kwargs)) for at in np.ndindex(*real(rows.shape[:-1]))]
    first, outer = results[0], arr.ndim - 1
    stacked = np.stack(results).astype(first.dtype).reshape(*rows.shape[:-1], *first.shape)
    return np.moveaxis(stacked, range(outer, outer + first.ndim), range(axis, axis + first.ndim))


@_stands_for("numpy.vander")
def _vander(_: Evaluation, x: Any, N: Any = None, increasing: Any = False) -> Any:
    if (x := _array(x)).ndim != 1:
        return NotImplemented
    x = x.astype(np.promote_types(x.dtype, int))
    powers = np.arange(len(x) if real(N) is None else real(N))
    return np.stack([x ** int(k) for k in (powers if real(increasing) else powers[::-1])], axis=1)


# SciPy's linear algebra


def _checked(check_finite: Any, *values: Any) -> list[Any]:
    """Where one is not finite, SciPy is left to raise."""
    arrays = list(map(_array, values))
    for array in arrays if real(check_finite) else ():
        fails_if(~np.isfinite(array).all())
    return arrays


def _triangle(a: Any, lower: Any) -> Any:
    return np.tril(a) if real(lower) else np.triu(a)


@_stands_for("scipy.linalg.cholesky")
def _cholesky(_: Evaluation, a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.cholesky(*_checked(check_finite, a), upper=not real(lower))


@_stands_for("scipy.linalg.cho_factor")
def _cho_factor(
    machine: Evaluation, a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    """SciPy promises nothing of the other triangle."""
    return _cholesky(machine, a, lower, check_finite=check_finite), real(lower)


@_stands_for("scipy.linalg.cho_solve")
def _cho_solve(
    machine: Evaluation, c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True
) -> Any:
    c, lower = items(machine, c_and_lower)
    for trans in "NC" if real(lower) else "CN":
        b = _solve_triangular(machine, c, b, trans, lower, check_finite=check_finite)
    return b


@_stands_for("scipy.linalg.solve_triangular")
def _solve_triangular(
    _: Evaluation,
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    a, b = _checked(check_finite, a, b)
    if a.ndim != 2 or b.ndim > 2:
        raise Exit("scipy.linalg.solve_triangular of a stack")
    a = _triangle(a, lower)
    if real(unit_diagonal):
        np.fill_diagonal(a, 1)
    turns = {"N": 0, "T": 1, "C": 2}.get(real(trans), real(trans))
    return np.linalg.solve((a, a.T, a.conj().T)[turns], b)


@_stands_for("scipy.linalg.solve")
def _solve(
    _: Evaluation,
    a: Any,
    b: Any,
    lower: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    assume_a: Any = None,
) -> Any:
    (a, b), kind = _checked(check_finite, a, b), real(assume_a)
    if kind in ("sym", "symmetric", "her", "hermitian", "pos", "positive definite"):  # one triangle is read
        half = _triangle(a, lower)
        a = np.where(_triangle(np.ones_like(a, bool), lower), half, half.mT if "sym" in kind else half.mT.conj())
    elif kind not in (None, "gen", "general"):
        raise Exit(f"scipy.linalg.solve with assume_a={kind!r}")
    if kind in ("pos", "positive definite"):
        np.linalg.cholesky(a)  # for its error
    return np.linalg.solve(a, b)


@_stands_for("scipy.linalg.inv")
def _inv(_: Evaluation, a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.inv(*_checked(check_finite, a))


@_stands_for("scipy.linalg.det")
def _det(_: Evaluation, a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.det(*_checked(check_finite, a))


@_stands_for("scipy.linalg.norm")
def _norm(
    _: Evaluation, a: Any, ord: Any = None, axis: Any = None, keepdims: Any = False, check_finite: Any = True
) -> Any:
    (a,) = _checked(check_finite, a)
    return np.linalg.norm(a, real(ord), real(axis), real(keepdims))


# SciPy's distances

_METRICS: dict[str, Callable[[Any], Any]] = {
    "euclidean": lambda gaps: np.linalg.norm(gaps, axis=-1),
    "sqeuclidean": lambda gaps: np.sum(gaps * gaps, -1),
    "cityblock": lambda gaps: np.sum(abs(gaps), -1),
    "chebyshev": lambda gaps: np.max(abs(gaps), -1),
}


@_stands_for("scipy.spatial.distance.cdist")
def _cdist(_: Evaluation, XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    a, b = _array(XA).astype(float), _array(XB).astype(float)
    if (a.ndim, b.ndim) != (2, 2) or a.shape[1] != b.shape[1] or opened(metric) not in _METRICS:
        return NotImplemented
    return _METRICS[opened(metric)](a[:, None] - b)


@_stands_for("scipy.spatial.distance.pdist")
def _pdist(machine: Evaluation, X: Any, metric: Any = "euclidean") -> Any:
    square = _cdist(machine, X, X, metric)
    return square if square is NotImplemented else square[route(np.triu_indices, (square.shape[0], 1), {})]


# SciPy's special functions and distributions


def _operands(*values: Any) -> list[Any]:
    """In the dtype of their sum."""
    dtype = _array(route(np.add, values, {})).dtype
    return [_array(value).astype(dtype) for value in values]


def _in_row(name: str, x: Traced) -> Any:
    return wrap(Map(name, x.dtype, node_of(x)), scalar=True)


@_stands_for("scipy.special.poch")
def _poch(_: Evaluation, z: Any, m: Any, /) -> Any:
    """The distributions of `scipy.stats` use it, as a ratio of gammas that does not overflow."""
    z, m = _operands(z, m)
    top = z + m
    by_logarithms = np.exp(_in_row("gammaln", top) - _in_row("gammaln", z))
    return np.where((z > 0) & (top > 0), by_logarithms, _in_row("gamma", top) / _in_row("gamma", z))[()]


@_stands_for("scipy.special.entr")
def _entr(_: Evaluation, x: Any, /) -> Any:
    x = _array(x)
    return np.where(x < 0, -np.inf, np.where(x == 0, 0, -x * np.log(x)))[()]


@_stands_for("scipy.special.rel_entr")
def _rel_entr(_: Evaluation, x: Any, y: Any, /) -> Any:
    x, y = _operands(x, y)
    elsewhere = np.where((x == 0) & (y >= 0), 0, np.where(np.isnan(x + y), x + y, np.inf))
    return np.where((x > 0) & (y > 0), x * np.log(x / y), elsewhere)[()]


@_stands_for("scipy.special.huber")
def _huber(_: Evaluation, delta: Any, r: Any, /) -> Any:
    delta, r = _operands(delta, r)
    return np.where(delta < 0, np.inf, np.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2)))[()]


@_stands_for("scipy.stats._multivariate.multivariate_normal_gen.logpdf")
def _normal_logpdf(_: Evaluation, __: Any, x: Any, mean: Any, cov: Any) -> Any:
    x, mean, cov = (_array(each).astype(float) for each in (x, mean, cov))
    if mean.ndim != 1 or cov.shape != mean.shape * 2 or x.shape[-1:] != mean.shape:
        return NotImplemented
    factor = np.linalg.cholesky(cov)
    whitened = (x - mean) @ np.linalg.inv(factor).T
    return np.squeeze(-np.sum(whitened**2 + np.log(2 * np.pi), -1) / 2 - np.log(np.diagonal(factor)).sum())[()]
