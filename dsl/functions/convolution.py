"""Convolution and correlation, as folds over a sliding window."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.ir.graph import BOOL, Constant, Empty, Iota, Map, Node, Reduce, Region, Update, cast, length_value
from ...kernels.ir.regions import Span, box, view
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, wrap
from ..array.trace import current_trace
from .common import accumulator, converted, kernel_dtype, setting, stand_in

MOST_TAPS_ON_DEVICE = 512  # for more, CuPy's Fourier transforms win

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
    """The taps, which are no more than the signal's elements, slide along it.

    Where they hang over an end, NumPy leaves terms out. Padding would turn an infinite tap into NaN.
    """
    (n,), (m,), trace = signal.shape, taps.shape, current_trace()
    if trace.on_device and m > MOST_TAPS_ON_DEVICE:
        raise NotCompiled
    dtype = kernel_dtype(dtype)
    x, weights = (cast(converted(each, dtype), accumulator(dtype)) for each in (signal, taps))
    before, after = {"valid": (0, 0), "same": (m // 2, m - 1 - m // 2), "full": (m - 1, m - 1)}[mode]
    inside = Span(before, before + n - m + 1)
    # The copy lets fusion make a signal with gaps dense, before it is read once for each tap.
    pieces = {inside: _sums(_windows(Map("copy", x.dtype, x), Span(0, n - m + 1), m), weights)}
    if before > 0:
        # With the signal's start joined to its end, a window over the joint has the terms of an output at either end.
        joined = converted(np.concatenate([wrap(x)[n - m + 1 :], wrap(x)[: m - 1]]), x.dtype)
        for place, rows, side in (
            (Span(0, before), Span(m - 1 - before, m - 1), "greater_equal"),
            (Span(inside.stop, inside.stop + after), Span(0, after), "less"),
        ):
            is_term = Map(side, BOOL, Iota(2 * m - 2), length_value(m - 1))
            if place.start < place.stop:
                pieces[place] = _sums(_windows(joined, rows, m), weights, _windows(is_term, rows, m))
    if len(pieces) == 1:
        return wrap(cast(pieces[inside], dtype))
    result: Node = Empty(dtype, (inside.stop + after,))
    for place, piece in pieces.items():
        result = Update(result, box([place]), cast(piece, dtype))
    return wrap(result)


def _windows(vector: Node, starts: Span, length: int) -> Node:
    return view(vector, Region((starts.stop - starts.start, length), (starts.start,), ((1, 1),)))


def _sums(windows: Node, weights: Node, is_term: Node | None = None) -> Node:
    dtype = weights.dtype
    times, plus = ("logical_and", "logical_or") if dtype == BOOL else ("multiply", "add")
    terms = Map(times, dtype, windows, weights)
    return Reduce(plus, terms if is_term is None else Map("where", dtype, is_term, terms, Constant(0, dtype)), (1,))
