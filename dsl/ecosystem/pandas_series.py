"""pandas' methods for time series: what their arguments mean. Those that a function here lacks are left to pandas."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from inspect import signature
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from ..array import NotCompiled, scalars
from ..array.primitives import as_traced, concrete, fails_if
from .rolling import Expanding, Windows, rolling
from .series import Decay, accumulated, shifted
from .wrappers import Named, whole_number

# Of `pct_change`. Before pandas 3 it is not None: gaps are filled first, with a warning.
_FILL_METHOD = signature(pd.Series.pct_change).parameters["fill_method"].default


def _real_number(value: Any) -> Any:
    if not isinstance(value, int | float | np.integer | np.float64):
        raise NotCompiled
    return value


def _flag(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise NotCompiled
    return bool(value)


def _axis(x: Any, axis: Any) -> int:
    if (axis := concrete(axis)) not in range(x.ndim):
        raise NotCompiled
    return int(axis)


def can_hold(dtype: Any, fill: Any) -> bool:
    """Whether data of `dtype` takes this value in its gaps. NaN makes floats of integers, as having none does."""
    fill = concrete(_real_number(fill))
    if dtype.kind not in "iu" or fill != fill:
        return True
    return bool(np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max and fill == int(fill))


# Each of these takes the data, and the dtype that pandas gives for it.


def _shift(x: Any, dtype: Any, periods: Any = 1, *, axis: Any = 0, fill_value: Any = np.nan) -> Any:
    periods, fill = whole_number(periods), concrete(_real_number(fill_value))
    if periods == 0:  # the dtype is then another
        return x.copy("K")
    return shifted(x.astype(dtype), _axis(x, axis), periods, fill)


def _diff(x: Any, dtype: Any, periods: Any = 1) -> Any:
    """Integers are subtracted as integers."""
    if x.dtype.name not in ("float32", "float64", "int64"):
        raise NotCompiled
    periods = whole_number(periods)
    if x.dtype.kind == "f":
        return x - shifted(x, 0, periods)
    return (x - shifted(x, 0, periods, 0)) + shifted(np.zeros_like(x, dtype), 0, periods)


def _pct_change(x: Any, dtype: Any, periods: Any = 1, fill_method: Any = _FILL_METHOD) -> Any:
    if dtype != np.float64 or fill_method not in (None, _FILL_METHOD):
        raise NotCompiled
    fails_if(fill_method is not None and np.any(np.isnan(x)))
    return x / shifted(x.astype(dtype), 0, whole_number(periods)) - 1


def _cumulative(ufunc: np.ufunc, x: Any, dtype: Any, axis: Any = 0, skipna: Any = True) -> Any:
    axis = _axis(x, axis)
    return accumulated(ufunc, x, axis) if _flag(skipna) else ufunc.accumulate(x, axis)


def _astype(x: Any, result: Any, /, dtype: Any) -> Any:
    """pandas refuses to make integers of some values."""
    if result.kind == "i" and x.dtype.kind == "f":
        fails_if(~np.all(np.isfinite(x)))
    elif result.kind != "f" and x.dtype.kind != "b":
        raise NotCompiled
    return x.astype(result)


METHODS: dict[Any, Callable[..., Any]] = {
    Named("shift"): _shift,
    Named("diff"): _diff,
    Named("pct_change"): _pct_change,
    Named("cumsum"): partial(_cumulative, np.add),
    Named("cumprod"): partial(_cumulative, np.multiply),
    Named("cummax"): partial(_cumulative, np.maximum),
    Named("cummin"): partial(_cumulative, np.minimum),
    Named("astype"): _astype,
}


def _finite(x: Any) -> Any:
    """To pandas' windows, an infinite value is a missing one."""
    wide = as_traced(x, np.float64)
    return np.where(np.isfinite(wide), wide, np.nan) if x.dtype.kind == "f" else wide


class _Window:
    """Its methods take the data first."""

    def _of(self, statistic: Callable[[Windows], Any], x: Any) -> Any:
        raise NotImplementedError

    def count(self, x: Any) -> Any:
        return self._of(methodcaller("sum"), ~np.isnan(x))

    def sum(self, x: Any) -> Any:
        return self._of(methodcaller("sum"), x)

    def mean(self, x: Any) -> Any:
        return self._of(methodcaller("mean"), x)

    def min(self, x: Any) -> Any:
        return self._of(methodcaller("min"), x)

    def max(self, x: Any) -> Any:
        return self._of(methodcaller("max"), x)

    def var(self, x: Any, ddof: Any = 1) -> Any:
        return self._of(methodcaller("var", whole_number(ddof)), x)

    def std(self, x: Any, ddof: Any = 1) -> Any:
        return np.sqrt(self.var(x, ddof))


class _Rolling(_Window):
    def __init__(self, window: Any, min_periods: Any = None, center: Any = False) -> None:
        self._window, self._center = whole_number(window), _flag(center)
        self._least = self._window if min_periods is None else whole_number(min_periods)
        if not (self._window >= 1 and 0 <= self._least <= self._window):
            raise NotCompiled

    def _of(self, statistic: Callable[[Windows], Any], x: Any) -> Any:
        return rolling(statistic, _finite(x), 0, self._window, self._least, self._center)


class _Expanding(_Window):
    def __init__(self, min_periods: Any = 1) -> None:
        self._least = whole_number(min_periods)
        if self._least < 0:
            raise NotCompiled

    def _of(self, statistic: Callable[[Windows], Any], x: Any) -> Any:
        return Expanding(_finite(x), 0).statistic(statistic, self._least)


class _Exponential:
    def __init__(
        self,
        com: Any = None,
        span: Any = None,
        halflife: Any = None,
        alpha: Any = None,
        min_periods: Any = 0,
        adjust: Any = True,
        ignore_na: Any = False,
    ) -> None:
        ((name, value),) = (
            each for each in zip(_CENTRES, (com, span, halflife, alpha), strict=True) if each[1] is not None
        )
        centre = scalars.calculate(_CENTRES[name], _real_number(value))
        if not 0 <= centre < np.inf:
            raise NotCompiled
        self._settings = centre, whole_number(min_periods), _flag(adjust), _flag(ignore_na)

    def mean(self, x: Any) -> Any:
        centre, _, adjust, _ = self._settings
        return Decay(_finite(x), *self._settings).mean(not adjust and _fills_gaps() and bool(centre == 1))

    def var(self, x: Any, bias: Any = False) -> Any:
        return Decay(_finite(x), *self._settings).var(_flag(bias))

    def std(self, x: Any, bias: Any = False) -> Any:
        return np.sqrt(self.var(x, bias))


@cache
def _fills_gaps() -> bool:
    """Some versions of pandas do, for this one decay."""
    return bool(pd.Series([0, np.nan, 1]).ewm(com=1, adjust=False).mean()[2] == 0.75)


# The centre of mass, from each way of giving the decay. It is negative for a value that pandas refuses.
_CENTRES: dict[str, Callable[[Any], float]] = {
    "com": float,
    "span": lambda span: float((span - 1) / 2),
    "halflife": lambda time: float(1 / (1 - np.exp(np.log(0.5) / time)) - 1) if time > 0 else -1.0,
    "alpha": lambda alpha: float((1 - alpha) / alpha) if alpha > 0 else -1.0,
}

WINDOWS: dict[Any, Callable[..., Any]] = {
    Named("rolling"): _Rolling,
    Named("expanding"): _Expanding,
    Named("ewm"): _Exponential,
}
