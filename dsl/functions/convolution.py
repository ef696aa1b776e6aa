"""Convolution and correlation, as folds over a sliding window."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.ir.graph import BOOL, Constant, Iota, Map, Node, Reduce, Section, cast, length_value
from ...kernels.ir.regions import Span, box, view
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, wrap
from ..array.trace import current_trace
from .common import accumulator, converted, kernel_dtype, setting, stand_in
from .library import leave_to_device_library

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
        leave_to_device_library()
    dtype = kernel_dtype(dtype)
    x, weights = (cast(converted(each, dtype), accumulator(dtype)) for each in (signal, taps))
    before, after = {"valid": (0, 0), "same": (m // 2, m - 1 - m // 2), "full": (m - 1, m - 1)}[mode]
    # The copy lets fusion make a signal with gaps dense, before it is read once for each tap.
    inside = cast(_sums(Map("copy", x.dtype, x), weights, Span(0, n - m + 1), Span(0, m)), dtype)
    if before == 0:
        return wrap(inside)
    # With the signal's end joined to its start, a window over the joint has the terms of an output at either end.
    joined = converted(np.concatenate([wrap(x)[n - m + 1 :], wrap(x)[: m - 1]]), x.dtype)
    first = [_at_an_end(joined, weights, starts, True) for starts in _blocks(m - 1 - before, before)]
    last = [_at_an_end(joined, weights, starts, False) for starts in _blocks(0, after)]
    return np.concatenate([wrap(cast(piece, dtype)) for piece in (*first, inside, *last)])


def _blocks(first: int, count: int) -> list[Span]:
    """Many outputs at an end are made in blocks, each of which skips the taps that hang over in all of it."""
    blocks = 0 if count == 0 else 1 if count < LONG_END else BLOCKS
    return [Span(first + count * k // blocks, first + count * (k + 1) // blocks) for k in range(blocks)]


def _at_an_end(joined: Node, weights: Node, starts: Span, is_start: bool) -> Node:
    """The terms that hang over are masked, since a padding of zeros would turn an infinite tap into NaN."""
    (m,) = weights.shape
    is_term = Map("greater_equal" if is_start else "less", BOOL, Iota(2 * m - 2), length_value(m - 1))
    mixed = Span(m - starts.stop, m - 1 - starts.start)  # the taps that hang over for some of these outputs
    if m < LONG_END:
        return _sums(joined, weights, starts, Span(mixed.start, m) if is_start else Span(0, mixed.stop), is_term)
    whole = _sums(joined, weights, starts, Span(mixed.stop, m) if is_start else Span(0, mixed.start))
    return Map(whole.op, whole.dtype, whole, _sums(joined, weights, starts, mixed, is_term))


def _sums(signal: Node, weights: Node, starts: Span, taps: Span, is_term: Node | None = None) -> Reduce:
    """For each of the `starts`, the sum of `signal[start + k] * weights[k]` over the `taps` k."""
    dtype = signal.dtype
    windows = Section((starts.stop - starts.start, taps.stop - taps.start), (starts.start + taps.start,), ((1, 1),))
    times, plus = ("logical_and", "logical_or") if dtype == BOOL else ("multiply", "add")
    terms = Map(times, dtype, view(signal, windows), view(weights, box([taps])))
    if is_term is not None:
        terms = Map("where", dtype, view(is_term, windows), terms, Constant(0, dtype))
    return Reduce(plus, terms, (1,))
