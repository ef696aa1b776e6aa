"""Library functions that steps often call on single numbers and short arrays. Each is compiled with the user's loop.

Where one raises, the routine bails out, and CPython calls the real function.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ....kernels.ir.lengths import example
from ...array.arrays import Traced
from ...array.primitives import node_of, wrap
from ..objects import opened
from ..protocols import set_item
from .integers import is_single, is_varying, python_number
from .walker import BodyWalker

MOST_SORTED = 48  # elements; NumPy is better on more


def _isqrt(n: Any, /) -> Any:
    root = int(math.sqrt(n := operator.index(n)))
    return root - (root * root > n)


def _factorial(n: Any, /) -> int:
    if (n := operator.index(n)) < 0:
        raise ValueError
    return math.prod(range(2, n + 1))


def _comb(n: Any, k: Any, /) -> int:
    n, k = operator.index(n), operator.index(k)
    if n < 0 or k < 0:
        raise ValueError
    count = int(k <= n)
    for taken in range(min(k, n - k)):
        count = count * (n - taken) // (taken + 1)
    return count


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> bool:
    a, b, rel_tol, abs_tol = float(a), float(b), float(rel_tol), float(abs_tol)
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError
    gap = abs(b - a)
    is_near = (gap <= abs(rel_tol * b)) | (gap <= abs(rel_tol * a)) | (gap <= abs_tol)
    return (a == b) | (is_near & math.isfinite(a) & math.isfinite(b))  # type: ignore[no-any-return]


def _modular_power(base: int, exponent: int, modulus: int) -> int:
    if exponent < 0:
        raise ValueError
    result, base = 1 % modulus, base % modulus
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


def _bit_length(n: int) -> int:
    n, count = abs(n), 0
    while n:
        n, count = n >> 1, count + 1
    return count


def _is_less(a: Any, b: Any) -> Any:
    """In NumPy's order, in which NaN comes last."""
    return (a < b) | (np.isnan(b) & ~np.isnan(a))


def _search(values: Any, key: Any, is_right: bool) -> Any:
    low, high = 0, len(values)
    while low < high:
        middle = low + ((high - low) >> 1)
        if ~_is_less(key, values[middle]) if is_right else _is_less(values[middle], key):
            low = middle + 1
        else:
            high = middle
    return np.intp(low)


def _interpolated(x: Any, xs: Any, ys: Any) -> Any:
    k = _search(xs, x, True) - 1
    if k < 0 or k == len(xs) - 1 or xs[k] == x:
        y = np.float64(ys[max(k, np.intp(0))])
    else:
        x0, x1, y0, y1 = np.float64(xs[k]), np.float64(xs[k + 1]), np.float64(ys[k]), np.float64(ys[k + 1])
        y = (y1 - y0) / (x1 - x0) * (x - x0) + y0
    if np.isnan(y) or np.isnan(x):
        raise ValueError  # NumPy has more to try
    return y


def _sorted(values: Any) -> Any:
    values = values.copy()
    for k in range(1, len(values)):
        value, place = values[k], k
        while place > 0 and _is_less(value, values[place - 1]):
            values[place] = values[place - 1]
            place -= 1
        values[place] = value
    return values


def _middle(values: Any) -> Any:
    values, n = _sorted(values), len(values)
    if np.isnan(values[-1]):
        raise ValueError
    return values[(n - 1) // 2 : n // 2 + 1].mean()


def _put(array: Any, places: Any, values: Any) -> None:
    """The places have been checked. The remainder shows that no step can fail after an earlier one has written."""
    for k in range(len(places)):
        array[int(places[k]) % len(array)] = values[k]


# The rules. One that gives NotImplemented leaves the call to the usual one.


def _is_real(array: Any) -> bool:
    """Comparisons of `uint64` with signed integers are exact, where a search would round them."""
    return type(array) is Traced and array.dtype.kind in "iuf" and array.dtype not in (np.uint64, np.float16)


def _as_numpy(machine: BodyWalker, number: Any) -> Any:
    """A Python number has a dtype of its own where NumPy makes an array of it."""
    return wrap(machine.body.node(number, np.dtype(number.__class__)), scalar=True) if is_single(number) else None


def _on_numbers(function: Callable[..., Any], machine: BodyWalker, /, *args: Any, **kwargs: Any) -> Any:
    values = list(map(opened, (*args, *kwargs.values())))
    applies = all(map(is_single, values)) and any(map(is_varying, values))
    return machine.helper(function, *args, **kwargs) if applies else NotImplemented


def _pow(machine: BodyWalker, *args: Any, **kwargs: Any) -> Any:
    applies = len(args) == 3 and not kwargs and all(opened(x).__class__ is int for x in args)
    return _on_numbers(_modular_power, machine, *args) if applies else NotImplemented


def _round(machine: BodyWalker, number: Any, ndigits: Any = None) -> Any:
    number, ndigits = opened(number), opened(ndigits)
    applies = type(number) is Traced and number._scalar and number.dtype.kind == "f" and ndigits is not None
    return machine.call(np.round, (number, ndigits), {}) if applies else NotImplemented


def _searchsorted(machine: BodyWalker, a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v, side = opened(a), _as_numpy(machine, opened(v)), opened(side)
    applies = _is_real(a) and a.ndim == 1 and _is_real(v) and side in ("left", "right") and opened(sorter) is None
    return machine.helper(_search, a, v, side == "right") if applies else NotImplemented


def _interp(machine: BodyWalker, x: Any, xp: Any, fp: Any, *args: Any, **kwargs: Any) -> Any:
    x, xp, fp = _as_numpy(machine, opened(x)), opened(xp), opened(fp)
    if args or kwargs or not all(map(_is_real, (x, xp, fp))) or xp.ndim != 1 or xp.shape != fp.shape:
        return NotImplemented
    return machine.helper(_interpolated, x.astype(float), xp, fp)


def _on_few(function: Callable[..., Any], machine: BodyWalker, a: Any, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs or not _is_real(a := opened(a)) or not a.ndim or (a.ndim > 1 and function is _sorted):
        return NotImplemented
    size = math.prod(a.shape)
    return machine.helper(function, a.ravel()) if example(size) <= MOST_SORTED >= size else NotImplemented


def _item(machine: BodyWalker, array: Any, *index: Any) -> Any:
    if type(array) is not Traced or (index and len(index) != array.ndim):
        return NotImplemented
    element = array[tuple(map(opened, index))] if index else array.reshape(())[()]
    if not element._scalar:
        raise TypeError("an integer is required")
    kind = type(array.dtype.type().item())
    return machine.call(int, (element,), {}) if kind is int else python_number(kind, node_of(element))


def _integer_method(function: Callable[..., Any], machine: BodyWalker, number: Any) -> Any:
    return _on_numbers(function, machine, number) if number.__class__ is int else NotImplemented


def scatter(machine: BodyWalker, array: Any, key: Any, value: Any) -> bool:
    """`array[places] = value`, along any one axis. False if the key is of another kind."""
    parts = list(map(opened, key if type(key) is tuple else [key]))
    axes = [axis for axis, part in enumerate(parts) if type(part) is not slice]
    if type(array) is not Traced or len(axes) != 1 or type(places := parts[axis := axes[0]]) not in (list, Traced):
        return False
    if type(places) is list and places:
        places = machine.call(np.array, (places,), {})
    if type(places) is not Traced or places.ndim != 1 or places.dtype.kind not in "iu":
        return False
    values = np.empty_like(array[(*parts[:axis], places, *parts[axis + 1 :])])
    set_item(machine, values, ..., value)
    target = np.moveaxis(array[(*parts[:axis], slice(None), *parts[axis + 1 :])], axis, 0)
    machine.trace.require(target.shape[0] - 1)
    if not target.flags.writeable:
        raise ValueError("the array is read-only")
    machine.helper(_put, target, places.astype(np.intp), np.moveaxis(values, axis, 0))
    return True


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    math.isqrt: partial(_on_numbers, _isqrt),
    math.factorial: partial(_on_numbers, _factorial),
    math.comb: partial(_on_numbers, _comb),
    math.isclose: partial(_on_numbers, _isclose),
    pow: _pow,
    round: _round,
    np.searchsorted: _searchsorted,
    np.interp: _interp,
    np.sort: partial(_on_few, _sorted),
    np.median: partial(_on_few, _middle),
}
METHODS: dict[str, Callable[..., Any]] = {
    "item": _item,
    "searchsorted": _searchsorted,
    "bit_length": partial(_integer_method, _bit_length),
}
