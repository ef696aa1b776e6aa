"""Small systems of equations in a loop. The methods are written as loops, and compiled with the user's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ....kernels.ir.lengths import example
from ....kernels.passes.elimination import cholesky, determinant, eliminate, is_regular, log_determinant, substitute
from ...array.arrays import Traced
from ...array.routing import route
from ..objects import opened
from .walker import BodyWalker

LARGEST = 32  # rows; LAPACK is better on more

_SLOGDET_RESULT = type(np.linalg.slogdet([[1.0]]))


def _swap(rows: Any, k: int, pivot: Any, first: int) -> None:
    if pivot != k:
        for j in range(first, rows.shape[1]):
            rows[k, j], rows[pivot, j] = rows[pivot, j], rows[k, j]


def _insist(is_sure: Any) -> None:
    """Otherwise the routine bails out, and LAPACK answers or refuses."""
    if not is_sure:
        raise np.linalg.LinAlgError


def _solved(a: Any, b: Any) -> None:
    eliminate(a, b, _swap)
    _insist(is_regular(a))
    substitute(a, b)


def _determined(a: Any) -> Any:
    product, is_sure = determinant(a, eliminate(a, a[:, :0], _swap))
    _insist(is_sure)
    return product


def _log_determined(a: Any) -> Any:
    sign, logarithm, is_sure = log_determinant(a, eliminate(a, a[:, :0], _swap))
    _insist(is_sure)
    return sign, logarithm


def _factored(a: Any, lower: Any) -> None:
    _insist(cholesky(a, lower))


def _working_copies(*arrays: Any) -> tuple[list[Any], Any] | None:
    """In double precision, as NumPy works, and the dtype of its answer. None unless the first is a small square."""
    a, *_ = arrays = tuple(map(opened, arrays))
    if not all(type(x) is Traced and x.dtype != np.float16 for x in arrays) or a.ndim != 2:
        return None
    if not 0 < example(a.shape[0]) <= LARGEST or not 0 < a.shape[0] <= LARGEST or a.shape[0] != a.shape[1]:
        return None
    dtype = np.result_type(*(x.dtype if x.dtype.kind in "fc" else float for x in arrays))
    return [x.astype(np.promote_types(dtype, float), order="C") for x in arrays], dtype


def _solve(machine: BodyWalker, a: Any, b: Any) -> Any:
    if (found := _working_copies(a, b)) is None or found[0][1].ndim not in (1, 2):
        return NotImplemented
    (a, b), dtype = found
    if b.shape[0] != a.shape[0]:
        raise ValueError("the shapes do not match")
    machine.helper(_solved, a, b if b.ndim == 2 else b[:, None])
    return b.astype(dtype, copy=False)


def _inverse(machine: BodyWalker, a: Any) -> Any:
    if (found := _working_copies(a)) is None:
        return NotImplemented
    rows = route(np.arange, (found[0][0].shape[0],), {})
    return _solve(machine, a, (rows[:, None] == rows).astype(found[1]))


def _determinant(machine: BodyWalker, a: Any) -> Any:
    if (found := _working_copies(a)) is None:
        return NotImplemented
    (a,), dtype = found
    return machine.helper(_determined, a).astype(dtype)


def _log_determinant(machine: BodyWalker, a: Any) -> Any:
    if (found := _working_copies(a)) is None:
        return NotImplemented
    (a,), dtype = found
    sign, logarithm = machine.helper(_log_determined, a)
    return _SLOGDET_RESULT(sign.astype(dtype), logarithm.astype(np.finfo(dtype).dtype))


def _cholesky(machine: BodyWalker, a: Any, /, *, upper: Any = False) -> Any:
    if upper is not False or (found := _working_copies(a)) is None:
        return NotImplemented
    (a,), dtype = found
    machine.helper(_factored, a, lower := np.zeros_like(a))
    return lower.astype(dtype, copy=False)


SMALL_MATRICES: dict[Any, Callable[..., Any]] = {
    np.linalg.solve: _solve,
    np.linalg.inv: _inverse,
    np.linalg.det: _determinant,
    np.linalg.slogdet: _log_determinant,
    np.linalg.cholesky: _cholesky,
}
