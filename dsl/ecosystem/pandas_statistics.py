"""pandas' reductions, as NumPy calls on the data. pandas skips NaN, and NumPy's functions call its methods."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...kernels.ir.graph import DType
from ..array import NotCompiled
from .wrappers import Named

_OF_FLOATS: dict[str, Callable[..., Any]] = {
    "sum": np.nansum,
    "prod": np.nanprod,
    "mean": np.nanmean,
    "min": np.fmin.reduce,
    "max": np.fmax.reduce,
    "var": np.nanvar,
    "std": np.nanstd,
    "count": lambda x, axis: np.sum(~np.isnan(x), axis),
}
_OF_INTEGERS: dict[str, Callable[..., Any]] = {"sum": np.sum, "mean": np.mean}
_BY_DTYPE: dict[DType, dict[str, Callable[..., Any]]] = {
    np.dtype(float): _OF_FLOATS,
    np.dtype(np.int64): _OF_INTEGERS,
    np.dtype(bool): _OF_INTEGERS | {"any": np.any, "all": np.all},
}
_METHODS = {name for table in _BY_DTYPE.values() for name in table}
_NAMES: dict[Any, str] = {Named(name): name for name in _METHODS} | {np.amin: "min", np.amax: "max"}
_NAMES |= {getattr(np, name): name for name in _METHODS - {"count"}}

is_statistic = _NAMES.__contains__


def statistic(function: Any, data: Any, options: dict[str, Any]) -> tuple[str, int, Callable[[], Any]]:
    """The method's name, the axis that it takes away, and what computes it."""
    name, is_method = _NAMES[function], type(function) is Named
    axis: Any = options.get("axis", 0 if is_method or data.ndim == 1 else None)
    takes_ddof = name in ("var", "std")
    ddof = {"ddof": options.get("ddof", int(is_method))} if takes_ddof else {}
    reduce = _BY_DTYPE.get(data.dtype, {}).get(name)
    is_known = options.keys() <= {"axis", *ddof} and all(type(value) is int for value in (axis, *ddof.values()))
    if reduce is None or not is_known or axis not in range(data.ndim):
        raise NotCompiled
    return name, axis, partial(reduce, data, axis, **ddof)
