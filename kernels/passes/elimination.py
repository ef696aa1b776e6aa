"""Factorisations of one small matrix, in plain loops over its elements.

A compiled loop takes them as they are. For a stack they are run on elements that stand for all the matrices at once,
so nothing here branches on a value.

Each also says whether its answer is *sure*. Whether LAPACK finds a matrix singular can hang on its own rounding, so an
answer that is near to that, or is not finite, must be left to LAPACK.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

SMALLEST_PIVOT = 2.0**-30  # beside the numbers that it was made from
TINY = 2.0**-990


def eliminate(a: Any, b: Any, swap: Callable[[Any, int, Any, int], None]) -> Any:
    """Makes `a` upper triangular by partial pivoting, with the same steps on `b`. Gives the sign of the permutation.

    `swap(matrix, k, pivot, first)` exchanges two rows, from column `first` on. Below the diagonal, `a` is left as junk.
    """
    n = len(a)
    sign: Any = np.float64(1)
    for k in range(n - 1):
        pivot: Any = np.int64(k)
        largest = abs(a[k, k])
        for i in range(k + 1, n):
            is_larger = abs(a[i, k]) > largest
            pivot, largest = np.where(is_larger, i, pivot)[()], np.where(is_larger, abs(a[i, k]), largest)[()]
        swap(a, k, pivot, k)
        swap(b, k, pivot, 0)
        sign = np.where(pivot == k, sign, -sign)[()]
        divisor = np.where(largest == 0, 1, a[k, k])[()]  # a column of zeros is left as it is
        for i in range(k + 1, n):
            factor = a[i, k] / divisor
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
            for j in range(b.shape[1]):
                b[i, j] -= factor * b[k, j]
    return sign


def is_regular(upper: Any) -> Any:
    """After `eliminate`: whether it is sure that no pivot is zero."""
    is_sure = np.True_
    for k in range(len(upper)):
        column = np.float64(TINY)
        for i in range(k + 1):
            column += abs(upper[i, k])
        is_sure &= abs(upper[k, k]) > SMALLEST_PIVOT * column
    return is_sure


def substitute(upper: Any, b: Any) -> None:
    """After `eliminate`: turns each column of `b` into its solution."""
    for i in range(len(upper) - 1, -1, -1):
        for k in range(i + 1, len(upper)):
            for j in range(b.shape[1]):
                b[i, j] -= upper[i, k] * b[k, j]
        for j in range(b.shape[1]):
            b[i, j] /= upper[i, i]


def determinant(upper: Any, sign: Any) -> tuple[Any, Any]:
    """After `eliminate`. It is sure if the product stayed in range; NumPy adds logarithms."""
    product, has_zero, is_in_range = sign * upper[0, 0], upper[0, 0] == 0, np.True_
    for k in range(1, len(upper)):
        product *= upper[k, k]
        has_zero |= upper[k, k] == 0
        is_in_range &= abs(product) > TINY
    return product + 0, np.isfinite(product) & (is_in_range | has_zero)  # NumPy's is never -0.0


def log_determinant(upper: Any, sign: Any) -> tuple[Any, Any, Any]:
    """After `eliminate`: the determinant's sign, the logarithm of its magnitude, and whether these are sure."""
    product, is_sure = determinant(upper, sign)
    return product / abs(product), np.log(abs(product)), is_sure & is_regular(upper)


def cholesky(a: Any, lower: Any) -> Any:
    """Fills the lower triangle of `lower` from that of `a`. Gives whether it is sure that `a` is positive definite."""
    is_sure = np.True_
    for i in range(len(a)):
        square = a[i, i].real
        for j in range(i):
            rest = a[i, j]
            for k in range(j):
                rest -= lower[i, k] * np.conjugate(lower[j, k])
            lower[i, j] = rest / lower[j, j].real
            square -= (lower[i, j] * np.conjugate(lower[i, j])).real
        is_sure &= square > SMALLEST_PIVOT * abs(a[i, i].real) + TINY
        lower[i, i] = np.sqrt(square)
    return is_sure
