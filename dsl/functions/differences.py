"""Finite differences and quadrature."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..array import Traced, implements, releases
from ..array.primitives import as_traced
from ..array.symbols import Exit
from .common import UNSET, along, indexed_axis, operand, resized, span


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = UNSET, append: Any = UNSET) -> Any:
    n = operator.index(n)
    if n == 0:
        raise Exit("numpy.diff")  # it gives back the very object, even a list
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    a = as_traced(a)
    if a.ndim == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = normalize_axis_index(axis, a.ndim)
    if prepend is not UNSET or append is not UNSET:
        edge = resized(a.shape, axis, 1)
        pieces = [as_traced(piece) for piece in (prepend, a, append) if piece is not UNSET]
        a = np.concatenate([piece if piece.ndim else np.broadcast_to(piece, edge) for piece in pieces], axis)
    difference = np.not_equal if a.dtype == np.bool_ else np.subtract
    for _ in range(n if n < 3 else min(n, max(a.shape[axis], 1))):
        a = difference(span(a, axis, 1, None), span(a, axis, None, -1))
    return a


@implements(np.ediff1d)
def ediff1d(ary: Any) -> Any:
    flat: Any = np.ravel(as_traced(ary))
    return flat[1:] - flat[:-1]


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = as_traced(y)
    if x is None:
        widths = operand(dx)
    else:
        x = as_traced(x)
        widths = along(diff(x), indexed_axis(axis, y.ndim), y.ndim) if x.ndim == 1 else diff(x, axis=axis)
    inner = indexed_axis(axis, y.ndim)
    return np.sum(widths * (span(y, inner, 1, None) + span(y, inner, None, -1)) / 2.0, axis)


@implements(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = as_traced(f)
    axes = tuple(range(f.ndim)) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = tuple(map(operand, spacings)) or (1.0,)
    if len(spacings) == 1 and np.ndim(spacings[0]) == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    if f.dtype.kind in "iu":
        f = f.astype(np.float64)
    slopes = [_slope(f, axis, spacing, edge_order) for axis, spacing in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slope(f: Any, axis: int, spacing: Any, edge_order: int) -> Any:
    if f.shape[axis] < edge_order + 1:
        raise ValueError(
            "Shape of array too small to calculate a numerical gradient: edge_order + 1 elements are needed."
        )
    line = np.moveaxis(f, axis, 0)
    if np.ndim(spacing) == 0:
        pieces = _even_slopes(line, spacing, edge_order)
    else:
        steps = along(_steps(spacing, line.shape[0]), 0, f.ndim)
        even, uneven = _even_slopes(line, steps[0], edge_order), _uneven_slopes(line, steps, edge_order)
        is_even = np.all(steps == steps[0])  # NumPy then rounds differently
        pieces = tuple(np.where(is_even, *pair) for pair in zip(even, uneven, strict=True))
    result = np.empty_like(f)
    for index, piece in zip((0, slice(1, -1), -1), pieces, strict=True):
        np.moveaxis(result, axis, 0)[index] = piece
    return result


def _steps(coordinates: Traced, length: int) -> Any:
    if coordinates.ndim != 1:
        raise ValueError("distances must be either scalars or 1d")
    if coordinates.shape[0] != length:
        raise ValueError("when 1d, distances must match the length of the corresponding dimension")
    if coordinates.dtype.kind in "iu" and coordinates.dtype.itemsize == 8 and releases.gradient_subtracts_integers():
        before, after, rises = coordinates[:-1], coordinates[1:], diff(coordinates.astype(np.uint64))
        return np.where(after < before, -(-rises).astype(np.float64), rises.astype(np.float64))
    return diff(coordinates.astype(np.float64) if coordinates.dtype.kind in "iu" else coordinates)


def _even_slopes(f: Any, h: Any, edge_order: int) -> tuple[Any, ...]:
    """The derivative along axis 0: at the first point, inside, and at the last point."""
    inside = (f[2:] - f[:-2]) / (2.0 * h)
    if edge_order == 1:
        return (f[1] - f[0]) / h, inside, (f[-1] - f[-2]) / h
    first = -1.5 / h * f[0] + 2.0 / h * f[1] + -0.5 / h * f[2]
    last = 0.5 / h * f[-3] + -2.0 / h * f[-2] + 1.5 / h * f[-1]
    return first, inside, last


def _uneven_slopes(f: Any, steps: Any, edge_order: int) -> tuple[Any, ...]:
    """The same from the parabola through three points, whose two gaps are `p` and `q`."""

    def parabola(p: Any, q: Any, weights: tuple[Any, ...], points: tuple[Any, ...]) -> Any:
        scales = p * (p + q), p * q, q * (p + q)
        left, middle, right = (w / s * y for w, s, y in zip(weights, scales, points, strict=True))
        return left + middle + right

    p, q = steps[:-1], steps[1:]
    inside = parabola(p, q, (-q, q - p, p), (f[:-2], f[1:-1], f[2:]))
    if edge_order == 1:
        return (f[1] - f[0]) / steps[0], inside, (f[-1] - f[-2]) / steps[-1]
    p, q = steps[0], steps[1]
    first = parabola(p, q, (-(2.0 * p + q), p + q, -p), (f[0], f[1], f[2]))
    p, q = steps[-2], steps[-1]
    return first, inside, parabola(p, q, (q, -(q + p), 2.0 * q + p), (f[-3], f[-2], f[-1]))
