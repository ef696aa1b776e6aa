"""Convolution and correlation, as folds over a sliding window."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.ir.graph import BOOL, Map, Node, Reduce, Region, cast
from ...kernels.ir.regions import Span, box, view
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, fails_if, wrap
from ..array.trace import current_trace
from .common import accumulator, converted, filled, kernel_dtype, setting, stand_in

MOST_TAPS_ON_DEVICE = 512  # for more, CuPy's Fourier transforms win
LONG_END, BLOCKS = 512, 6

_MODES = {"valid": "valid", "same": "same", "full": "full", 0: "valid", 1: "same", 2: "full"}


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = np.atleast_1d(as_traced(a)), np.atleast_1d(as_traced(v))
    dtype = np.convolve(stand_in(a), stand_in(v), mode := _mode(mode)).dtype
    signal, taps = (v, a) if v.shape[0] > a.shape[0] else (a, v)
    return _correlated(signal, taps[::-1], mode, dtype)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = as_traced(a), as_traced(v)
    dtype = np.correlate(stand_in(a), stand_in(v), mode := _mode(mode)).dtype
    v = np.conjugate(v) if v.dtype.kind == "c" else v
    if v.shape[0] > a.shape[0]:
        return _correlated(v, a, mode, dtype)[::-1].copy()
    return _correlated(a, v, mode, dtype)


def _mode(mode: Any) -> Any:
    if type(mode := setting(mode)) not in (str, int) or mode not in _MODES:
        raise NotCompiled
    return _MODES[mode]


def _correlated(signal: Traced, taps: Traced, mode: str, dtype: Any) -> Any:
    """The taps, which are no more than the signal's elements, slide along it."""
    (n,), (m,) = signal.shape, taps.shape
    if current_trace().on_device and m > MOST_TAPS_ON_DEVICE:
        raise NotCompiled
    dtype = kernel_dtype(dtype)
    x, weights = (cast(converted(each, dtype), accumulator(dtype)) for each in (signal, taps))
    before, after = {"valid": (0, 0), "same": (m // 2, m - 1 - m // 2), "full": (m - 1, m - 1)}[mode]
    # The copy lets fusion make a signal with gaps dense, before it is read once for each tap.
    inside = cast(_sums(Map("copy", x.dtype, x), weights, Span(0, n - m + 1), Span(0, m)), dtype)
    if before == 0:
        return wrap(inside)
    if dtype.kind in "fc":  # NumPy leaves out the terms that hang over an end, where a zero times such a tap is NaN
        fails_if(~np.all(np.isfinite(wrap(weights))))
    # With zeros between the signal's end and its start, one short array has the terms of the outputs at both ends.
    ends = [wrap(x)[n - m + 1 :], wrap(filled(0, x.dtype, (before,))), wrap(x)[: m - 1]]
    joined = converted(np.concatenate(ends), x.dtype)
    first = [_sums(joined, weights, Span(m - 1 + a, m - 1 + b), Span(before - b + 1, m)) for a, b in _blocks(before)]
    last = [_sums(joined, weights, Span(a, b), Span(0, m - 1 - a)) for a, b in _blocks(after)]
    return np.concatenate([wrap(cast(piece, dtype)) for piece in (*first, inside, *last)])


def _blocks(count: int) -> list[tuple[int, int]]:
    """Many outputs at an end are made in blocks, each of which skips the taps that meet only zeros."""
    blocks = 0 if count == 0 else 1 if count < LONG_END else BLOCKS
    return [(count * k // blocks, count * (k + 1) // blocks) for k in range(blocks)]


def _sums(signal: Node, weights: Node, starts: Span, taps: Span) -> Node:
    """For each of the `starts`, the sum of `signal[start + k] * weights[k]` over the `taps` k."""
    shape = (starts.stop - starts.start, taps.stop - taps.start)
    windows = view(signal, Region(shape, (starts.start + taps.start,), ((1, 1),)))
    times, plus = ("logical_and", "logical_or") if signal.dtype == BOOL else ("multiply", "add")
    return Reduce(plus, Map(times, signal.dtype, windows, view(weights, box([taps]))), (1,))
