"""The steps of a lambdified function that are no single NumPy call. Each takes traced and real arrays alike."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..array import routing
from ..array.scalars import PYTHON_NUMBERS

# These are Python functions, but like a ufunc's, their results' shapes and dtypes follow from their operands'.
_LIKE_UFUNCS = ("lambertw", "polygamma", "spherical_jn", "spherical_yn", "zeta")


def routed(function: Callable[..., Any], *operands: Any) -> Any:
    """Calls a function that cannot see a traced array for itself: a user's, or one that makes an array from numbers."""
    return routing.route(function, operands, {})


def in_scipy(name: str, *operands: Any, output: int | None = None) -> Any:
    """A function of `scipy.special`, or one of its outputs."""
    function = _scipy_function(name)
    if isinstance(function, np.ufunc):
        return function(*operands) if output is None else function(*operands)[output]
    return routed(function, *operands)


def is_elementwise_in_scipy(name: str) -> bool:
    return name in _LIKE_UFUNCS or isinstance(_scipy_function(name), np.ufunc)


def _scipy_function(name: str) -> Any:
    from scipy import special

    return getattr(special, name)


def total(*terms: Any, added: int) -> Any:
    """The first terms are added, and the others subtracted, since an unsigned array cannot add -1."""
    first, *others = _widened(terms)
    kept = max(added - 1, 0)
    return reduce(operator.sub, others[kept:], reduce(operator.add, others[:kept], first if added else -first))


def quotient(*factors: Any, above: int) -> Any:
    """The product of the first factors, divided by each of the others: `x / 3` is not `x * (1 / 3)`."""
    widened = _widened([*factors, 1.0] if len(factors) > above else factors)[: len(factors)]
    return reduce(operator.truediv, widened[above:], reduce(operator.mul, widened[:above]))


def _widened(operands: Sequence[Any]) -> Sequence[Any]:
    """Integer arrays in the result's dtype. SymPy's terms have no order, so none may wrap for having come first."""
    kinds = list(map(_kind, operands))
    dtypes = [kind for kind in kinds if isinstance(kind, np.dtype)]
    if not any(dtype.kind in "biu" for dtype in dtypes):
        return operands
    joint = reduce(np.result_type, [kind for kind in kinds if kind is not None], dtypes[0])
    is_narrow = [isinstance(kind, np.dtype) and kind.kind in "biu" and kind != joint for kind in kinds]
    return [x.astype(joint) if narrow else x for x, narrow in zip(operands, is_narrow, strict=True)]


def _kind(x: Any) -> Any:
    """What stands for `x` in `np.result_type`: its dtype, or a zero for a Python number. None if it has neither."""
    if x.__class__ in PYTHON_NUMBERS:
        return x.__class__()
    dtype = getattr(x, "dtype", None)
    return dtype if isinstance(dtype, np.dtype) else None


def piecewise(*pieces: Any) -> Any:
    """Takes each value and then its condition. NaN stands where none holds, so the result is never an integer."""
    values, conditions = pieces[::2], pieces[1::2]
    result = np.result_type(*(np.float64 if kind is None else kind for kind in map(_kind, values)), np.nan).type(np.nan)
    for value, condition in zip(values[::-1], conditions[::-1], strict=True):
        result = np.where(condition, value, result)
    return result


def element(array: Any, *index: Any) -> Any:
    return array[index]


def joint_dtype(values: Sequence[Any]) -> Any:
    """Python's integers are weak, but not so weak as to overflow."""
    dtype = np.result_type(*values)
    if dtype.kind not in "iu":
        return dtype
    limits = np.iinfo(dtype)
    outliers = [value for value in values if type(value) is int and not limits.min <= value <= limits.max]
    return np.result_type(dtype, *map(np.min_scalar_type, outliers))


def assembled(shape: tuple[int, ...], entries: Sequence[Any], entry_shape: tuple[int, ...] = ()) -> Any:
    """An array of `shape` entries. The axes that the entries broadcast to come last."""
    entry_shape = np.broadcast_shapes(entry_shape, *{np.shape(entry) for entry in entries})
    array = routed(np.empty, shape + entry_shape, joint_dtype(entries or [float]))
    for position, entry in zip(np.ndindex(shape), entries, strict=True):
        array[position] = entry
    return array
