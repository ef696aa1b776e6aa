"""`np.pad`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_assigned, as_traced, node_of, wrap
from .assembly import concatenate
from .common import as_shape, at, filled, modelled_on, resized, setting, span, stand_in

_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if isinstance(pad_width, dict):
        raise NotCompiled
    array, pad_width = as_traced(array), setting(pad_width)
    is_constant = mode == "constant" and options.keys() <= {"constant_values"}
    if not is_constant and (options or mode not in _COPYING_MODES):
        raise NotCompiled
    widths = [as_shape(pair) for pair in np.broadcast_to(np.asarray(pad_width), (max(array.ndim, 1), 2))][: array.ndim]
    values = as_traced(options.get("constant_values", 0))
    padded = array
    if is_constant and values.ndim == 0:
        padded = _framed(array, widths, values)
    else:
        before: Any
        after: Any
        for axis, width in enumerate(widths):
            if is_constant:
                ends = zip(np.broadcast_to(values, (array.ndim, 2))[axis], width, strict=True)
                before, after = (
                    np.broadcast_to(as_assigned(value, array.dtype), resized(padded.shape, axis, count))
                    for value, count in ends
                )
            else:
                before, after = (_taken(padded, part, axis) for part in _sources(array.shape[axis], width, mode))
            padded = concatenate([before, padded, after], axis, dtype=array.dtype, casting="unsafe")
    return modelled_on(np.pad(stand_in(array), 1 if array.size else 0), node_of(padded))


def _framed(array: Traced, widths: list[tuple[int, ...]], value: Traced) -> Traced:
    axes = list(zip(array.shape, widths, strict=True))
    framed = wrap(filled(0, array.dtype, tuple(length + sum(width) for length, width in axes)))
    framed[...] = value[()]
    framed[tuple(slice(before, before + length) for length, (before, _) in axes)] = array
    return framed


def _sources(length: int, width: tuple[int, ...], mode: Any) -> tuple[Any, Any]:
    """Which positions the two margins copy. NumPy pads the positions that are near enough to an end to matter.

    On a long axis each margin copies from one end only, and the far end's positions are negative.
    """
    reach = max(width) + 1
    near = np.r_[:reach, -reach:0] if length >= 2 * reach else np.arange(int(length))
    sources = np.pad(near, width, mode)
    return sources[: width[0]], sources[len(sources) - width[1] :]


def _taken(array: Any, indices: Any, axis: int) -> Any:
    """`take`, as a view where the indices are evenly spaced."""
    if len(indices) == 0:
        return span(array, axis, 0, 0)
    first, steps = int(indices[0]), set(np.diff(indices).tolist())
    first += array.shape[axis] if first < 0 else 0
    if steps <= {0}:
        return np.broadcast_to(span(array, axis, first, first + 1), resized(array.shape, axis, len(indices)))
    if len(steps) == 1:
        return span(array[at(axis, slice(first, None, steps.pop()))], axis, 0, len(indices))
    return np.take(array, indices, axis)
