"""Functions that write into an array that they are given."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, drops_imaginary
from .common import an_array, holds_traced, is_weak, operand, shape_of, stand_in


def main_diagonal(a: Any) -> Any:
    """A view that can be written, which `np.diagonal`'s cannot."""
    return np.einsum("i" * a.ndim + "->i", a[(slice(min(a.shape)),) * a.ndim])


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, Traced) or a.ndim < 2 or (a.ndim > 2 and any(n != a.shape[0] for n in a.shape)):
        raise NotCompiled
    if shape_of(val) not in ((), (min(a.shape),)):  # NumPy cycles through such values
        raise NotCompiled
    else:
        main_diagonal(a)[...] = as_traced(val, a.dtype)  # a NumPy scalar wraps here


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Traced):
        raise NotCompiled
    src = operand(src)
    small = stand_in(src) if is_weak(src) else np.zeros((), src.dtype)
    probe = np.empty((), dst.dtype)
    if casting == "unsafe" and drops_imaginary(np.result_type(small), dst.dtype):
        src, small = as_traced(as_traced(src), dst.dtype), 0  # it warns at every call, and the probe must not
    np.copyto(probe, small, casting, where if where is True else np.ones((), as_traced(where).dtype))
    value = as_traced(src, dst.dtype) if holds_traced(src) else probe
    dst[...] = value if where is True else np.where(np.broadcast_to(where, dst.shape), value, dst)


@implements(np.ndarray.fill)
def fill(a: Any, value: Any, /) -> None:
    if shape_of(value):
        raise ValueError("setting an array element with a sequence.")
    a[...] = value


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    if shape_of(mask) == an_array(a).shape and shape_of(values) in ((), np.shape(a)):
        values = values if isinstance(values, np.ndarray) else as_traced(values, a.dtype)
        copyto(a, values, "safe", as_traced(mask, bool))
    else:
        raise NotCompiled


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    """The elements that the mask picks take the values in turn, which start again if there are too few."""
    picked, values = as_traced(mask, bool).ravel(), as_traced(vals).ravel()
    if picked.size != an_array(arr).size or not values.size or not np.can_cast(values.dtype, arr.dtype):
        raise NotCompiled
    turns = (np.cumsum(picked) - 1) % values.size
    copyto(arr, np.take(values, turns).reshape(arr.shape), "safe", picked.reshape(arr.shape))
