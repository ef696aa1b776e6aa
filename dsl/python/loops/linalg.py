"""Small systems of equations in a loop. The methods are written as loops, and compiled with the user's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ....kernels.ir.lengths import example
from ...array.arrays import Traced
from ...array.routing import route
from ..objects import opened
from .walker import Walker

LARGEST = 32  # rows; LAPACK is better on more


def _eliminate(a: Any, b: Any) -> Any:
    """Makes `a` upper triangular by partial pivoting, with the same row operations on `b`. Gives its determinant."""
    n, determinant = len(a), a.dtype.type(1)
    for k in range(n):
        pivot, largest = k, abs(a[k, k])
        for i in range(k + 1, n):
            if abs(a[i, k]) > largest:
                pivot, largest = i, abs(a[i, k])
        if largest == 0:
            raise np.linalg.LinAlgError
        if pivot != k:
            determinant = -determinant
            for j in range(n):
                a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
            for j in range(b.shape[1]):
                b[k, j], b[pivot, j] = b[pivot, j], b[k, j]
        determinant *= a[k, k]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
            for j in range(b.shape[1]):
                b[i, j] -= factor * b[k, j]
    return determinant


def _substitute(a: Any, b: Any) -> None:
    for i in range(len(a) - 1, -1, -1):
        for j in range(b.shape[1]):
            rest = b[i, j]
            for k in range(i + 1, len(a)):
                rest -= a[i, k] * b[k, j]
            b[i, j] = rest / a[i, i]


def _factor(a: Any, lower: Any) -> None:
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            if i == j and not rest > 0:
                raise np.linalg.LinAlgError
            lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]


def _working_copies(*arrays: Any) -> tuple[list[Any], Any] | None:
    """In double precision, as NumPy works, and the dtype of its answer. None unless the first is a small square."""
    a, *_ = arrays = tuple(map(opened, arrays))
    if not all(type(x) is Traced and x.dtype != np.float16 for x in arrays) or a.ndim != 2:
        return None
    if not 0 < example(a.shape[0]) <= LARGEST or not 0 < a.shape[0] <= LARGEST or a.shape[0] != a.shape[1]:
        return None
    dtype = np.result_type(*(x.dtype if x.dtype.kind in "fc" else float for x in arrays))
    return [x.astype(np.promote_types(dtype, float), order="C") for x in arrays], dtype


def _solve(machine: Walker, a: Any, b: Any) -> Any:
    if (found := _working_copies(a, b)) is None or found[0][1].ndim not in (1, 2):
        return NotImplemented
    (a, b), dtype = found
    if b.shape[0] != a.shape[0]:
        raise ValueError("the shapes do not match")
    columns = b if b.ndim == 2 else b[:, None]
    machine.helper(_eliminate, a, columns)
    machine.helper(_substitute, a, columns)
    return b.astype(dtype, copy=False)


def _inverse(machine: Walker, a: Any) -> Any:
    if (found := _working_copies(a)) is None:
        return NotImplemented
    rows = route(np.arange, (found[0][0].shape[0],), {})
    return _solve(machine, a, (rows[:, None] == rows).astype(found[1]))


def _determinant(machine: Walker, a: Any) -> Any:
    if (found := _working_copies(a)) is None:
        return NotImplemented
    (a,), dtype = found
    return machine.helper(_eliminate, a, a[:, :0]).astype(dtype)


def _cholesky(machine: Walker, a: Any, /, *, upper: Any = False) -> Any:
    if upper is not False or (found := _working_copies(a)) is None or found[1].kind == "c":
        return NotImplemented
    (a,), dtype = found
    machine.helper(_factor, a, lower := np.zeros_like(a))
    return lower.astype(dtype, copy=False)


SMALL_MATRICES: dict[Any, Callable[..., Any]] = {
    np.linalg.solve: _solve,
    np.linalg.inv: _inverse,
    np.linalg.det: _determinant,
    np.linalg.cholesky: _cholesky,
}
