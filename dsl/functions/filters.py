"""The filters of scipy.signal, on real floats. Each step is rounded as SciPy rounds it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...kernels.ir.graph import DType
from ..array import NotCompiled
from ..array.primitives import as_traced, fails_if
from ..array.routing import implements_named
from .common import at, integer, resized, span
from .recurrences import recurrence

MOST_DELAYS = 32  # each is a variable of the kernel


@implements_named("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    b, a = (np.atleast_1d(as_traced(each)) for each in (b, a))
    dtype, x, axis = _prepared(x, axis, b, a, zi)
    if b.ndim != 1 or a.ndim != 1 or not (b.size and a.size):
        raise NotCompiled
    b, a, delays = b.astype(dtype), a.astype(dtype), max(len(a), len(b)) - 1
    state = _state(zi, resized(x.shape, axis, delays), dtype)
    fails_if(a[0] == 0)
    y, zf = _convolved(b / a[0], x, axis, state) if a.size == 1 else _direct_form(b / a[0], a / a[0], x, axis, state)
    return y if zi is None else (y, zf)


@implements_named("scipy.signal.sosfilt")
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    sos = np.atleast_2d(as_traced(sos))
    dtype, x, axis = _prepared(x, axis, sos, zi)
    if sos.shape[1:] != (6,) or not 0 < len(sos) <= MOST_DELAYS // 2:
        raise NotCompiled
    zi, has_state = _state(zi, (len(sos), *resized(x.shape, axis, 2)), dtype), zi is not None
    fails_if(np.any(sos[:, 3] != 1))

    def step(*z: Any) -> list[Any]:
        y, delays = x, []
        for (b0, b1, b2, _, a1, a2), first, second in zip(sos.astype(dtype), z[::2], z[1::2], strict=True):
            given, y = y, b0 * y + first
            delays += [b1 * given - a1 * y + second, b2 * given - a2 * y]
        return [y, *delays]

    y, ends = _run(step, x, axis, [start for state in zi for start in _delays(state, axis)])
    y = np.moveaxis(np.moveaxis(y, axis, -1).copy(), -1, axis)
    if not has_state:
        return y
    rows = np.stack([end[at(axis, 0)] for end in ends], -1)
    return y, np.moveaxis(rows.copy().reshape(*rows.shape[:-1], len(sos), 2), (-2, -1), (0, axis + 1))


def _prepared(x: Any, axis: Any, *others: Any) -> tuple[DType, Any, int]:
    """The dtype of the work, the signal in that dtype, and the axis. SciPy has the errors."""
    x, axis = as_traced(x), integer(axis)
    dtype = np.result_type(x.dtype, *(as_traced(each).dtype for each in others if each is not None))
    if dtype not in (np.float32, np.float64) or not -x.ndim <= axis < x.ndim or not x.size:
        raise NotCompiled
    return dtype, as_traced(x, dtype), axis % x.ndim


def _state(zi: Any, shape: tuple[int, ...], dtype: DType) -> Any:
    state: Any = np.broadcast_to(as_traced(0, dtype), shape) if zi is None else as_traced(zi, dtype)
    if state.shape != shape:
        raise NotCompiled
    return state


def _delays(state: Any, axis: int) -> list[Any]:
    return [span(state, axis, k, k + 1) for k in range(state.shape[axis])]


def _run(step: Any, x: Any, axis: int, starts: list[Any]) -> tuple[Any, list[Any]]:
    """The output and the last delays. `step` takes the delays, and gives the output and the next delays."""
    y, *delays = recurrence(lambda _, *z: step(*z), [x.dtype.type(0), *starts], x, axis)
    return y, [span(each, axis, -1, None) for each in delays]


def _direct_form(b: Any, a: Any, x: Any, axis: int, state: Any) -> tuple[Any, Any]:
    """Direct form II, transposed."""
    delays = state.shape[axis]
    if delays > MOST_DELAYS:
        raise NotCompiled
    b, a = ([*each, *[0] * (delays + 1 - len(each))] for each in (b, a))

    def step(*z: Any) -> list[Any]:
        y = z[0] + b[0] * x
        return [y, *(z[k] + x * b[k] - y * a[k] for k in range(1, delays)), x * b[-1] - y * a[-1]]

    y, ends = _run(step, x, axis, _delays(state, axis))
    return y.copy(), np.concatenate(ends, axis).copy()


def _convolved(b: Any, x: Any, axis: int, state: Any) -> tuple[Any, Any]:
    """With no feedback, each output is a sum of its own."""
    delays, length = b.size - 1, x.shape[axis]
    fails_if(~np.all(np.isfinite(b)))  # such a tap would spoil the margins
    margins = [(delays, delays) if k == axis else (0, 0) for k in range(x.ndim)]
    full = np.sum(sliding_window_view(np.pad(x, margins), b.size, axis) * b[::-1], -1)
    full = np.moveaxis(np.moveaxis(full, axis, -1).copy(), -1, axis)
    full[at(axis, slice(delays))] += state
    return span(full, axis, 0, length), span(full, axis, length, None)
