"""Fourier transforms. Each axis is one call of NumPy's own code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...backends.numpy_internals import gufunc_of
from ...kernels.ir.graph import Iota, cast
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, memory_order, wrap
from .common import any_length, converted, integer, is_weak, kernel_dtype, resized, takes_out
from .library import called

_INVERSE_NORMS = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


@implements(np.fft.fft)
@takes_out
def fft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform("fft", a, n, axis, norm)


@implements(np.fft.ifft)
@takes_out
def ifft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform("ifft", a, n, axis, _INVERSE_NORMS[norm])


@implements(np.fft.rfft)
@takes_out
def rfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform("rfft", a, n, axis, norm)


@implements(np.fft.irfft)
@takes_out
def irfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform("irfft", a, n, axis, _INVERSE_NORMS[norm])


@implements(np.fft.hfft)
def hfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return irfft(np.conjugate(as_traced(a)), n, axis, _INVERSE_NORMS[norm])


@implements(np.fft.ihfft)
def ihfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return np.conjugate(rfft(a, n, axis, _INVERSE_NORMS[norm]))


@implements(np.fft.fftn)
def fftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    return _in_turn(fft, a, _lengths_and_axes(a, s, axes)[::-1], norm)


@implements(np.fft.ifftn)
def ifftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    return _in_turn(ifft, a, _lengths_and_axes(a, s, axes)[::-1], norm)


@implements(np.fft.rfftn)
def rfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    *others, last = _lengths_and_axes(a, s, axes)
    return _in_turn(fft, rfft(a, *last, norm), others[::-1], norm)


@implements(np.fft.irfftn)
def irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    *others, (n, axis) = _lengths_and_axes(a, s, axes)
    return irfft(_in_turn(ifft, a, others, norm), 2 * (n - 1) if s is None else n, axis, norm)


def _on_two_axes(general: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, s=None, axes=(-2, -1), norm=None: general(a, s, axes, norm)


implements(np.fft.fft2)(_on_two_axes(fftn))
implements(np.fft.ifft2)(_on_two_axes(ifftn))
implements(np.fft.rfft2)(_on_two_axes(rfftn))
implements(np.fft.irfft2)(_on_two_axes(irfftn))


@implements(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    unit, cycles = _lowest_frequency(n := any_length(n), d), wrap(Iota(n))
    return np.where(cycles < (n + 1) // 2, cycles, cycles - n) * unit


@implements(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return _lowest_frequency(n := any_length(n), d) * wrap(Iota(n // 2 + 1))


def _lowest_frequency(n: int, spacing: Any) -> Any:
    if n < 1 or (is_weak(spacing) and spacing == 0):
        raise NotCompiled
    return 1.0 / (as_traced(spacing) * n)


def _lengths_and_axes(a: Any, s: Any, axes: Any) -> list[tuple[int, int]]:
    """NumPy warns of lengths that come with no axes, and of None among them."""
    shape = as_traced(a).shape
    if axes is None and s is None:
        axes = range(len(shape))
    if type(axes) not in (list, tuple, range) or not axes or not (s is None or type(s) in (list, tuple)):
        raise NotCompiled
    lengths = [-1] * len(axes) if s is None else map(any_length, s)
    return [(shape[axis] if n == -1 else n, axis) for n, axis in zip(lengths, map(integer, axes), strict=True)]


def _in_turn(transform: Callable[..., Any], a: Any, steps: list[tuple[int, int]], norm: Any) -> Any:
    for n, axis in steps:
        a = transform(a, n, axis, norm)
    return a


def _transform(name: str, a: Any, n: Any, axis: Any, norm: Any) -> Traced:
    """`norm` is as the forward transform means it."""
    a = as_traced(a)
    axis = normalize_axis_index(integer(axis), a.ndim)
    n = any_length(n) if n is not None else 2 * (a.shape[axis] - 1) if name == "irfft" else a.shape[axis]
    if n < 1 or norm not in _INVERSE_NORMS:
        raise ValueError("the number of points or the norm is invalid")
    real = np.result_type(a.real.dtype, 1.0)
    dtype = kernel_dtype(real if name == "irfft" else np.result_type(a.dtype, 1j))
    factor: Any = 1
    if norm in ("ortho", "forward"):
        points: Any = as_traced(n, real)
        factor = np.reciprocal(np.sqrt(points) if norm == "ortho" else points)
    if name == "rfft":
        name, n = "rfft_n_odd" if n % 2 else "rfft_n_even", n // 2 + 1
    if (gufunc := gufunc_of(name)) is None:
        raise NotCompiled
    *dtypes, _ = gufunc.resolve_dtypes((kernel_dtype(a.dtype), getattr(factor, "dtype", int), dtype))
    (result,) = called(name, *map(converted, (a, factor), dtypes), axis=axis, length=n)
    return wrap(cast(result, dtype), memory_order(np.empty_like(a, shape=resized(a.shape, axis, n))))
