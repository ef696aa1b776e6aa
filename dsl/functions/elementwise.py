"""Elementwise functions that are not ufuncs."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...kernels.ir.graph import BOOL, Map, Node, cast
from ...kernels.ir.lengths import Length
from ...kernels.ir.ops import OPS
from ..array import NotCompiled, Traced, implements, releases
from ..array.primitives import as_traced, compiled_dtype, node_of, warn, wrap
from .common import (
    UNSET,
    filled,
    holds_traced,
    is_weak,
    kernel_dtype,
    long_stand_in,
    modelled_on,
    operand,
    scalar_if_0d,
    shape_of,
    stand_in,
    takes_out,
)


@implements(np.where)
def where(condition: Any, x: Any, y: Any, /) -> Traced:
    condition, x, y = as_traced(condition), operand(x), operand(y)
    dtype = compiled_dtype(np.result_type(*(0 if type(value) is Length else value for value in (x, y))))

    def branch(value: Any) -> Node:
        if not holds_traced(value):
            value = np.where(True, value, dtype.type())  # NumPy's rule for a number that does not fit
        return cast(node_of(as_traced(value)), dtype)

    node = Map("where", dtype, cast(node_of(condition), BOOL), branch(x), branch(y))
    return wrap(node, like=[value for value in (condition, x, y) if not is_weak(value)])


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = UNSET,
    a_max: Any = UNSET,
    out: Any = None,
    *,
    min: Any = UNSET,
    max: Any = UNSET,
    **options: Any,
) -> Any:
    low: Any
    high: Any
    if a_min is UNSET and a_max is UNSET:
        low, high = (None if bound is UNSET else bound for bound in (min, max))
    else:
        low, high, first, second = (bound if bound is UNSET else 0 for bound in (a_min, a_max, min, max))
        np.clip(0, low, high, min=first, max=second)  # refuses one bound alone, and a mix of the two spellings
        low, high = a_min, a_max
    a, options = as_traced(a), options | {"out": out}
    if a.dtype.kind in "iu":
        limits = np.iinfo(a.dtype)
        weak = (int,) if a.dtype == np.int64 else (int, Length)
        low = None if low.__class__ in weak and low <= limits.min else low
        high = None if high.__class__ in weak and high >= limits.max else high
    if low is None:
        return np.positive(a, **options) if high is None else np.minimum(a, high, **options)
    if high is None:
        return np.maximum(a, low, **options)
    assert OPS["clip"].ufunc is not None
    return OPS["clip"].ufunc(a, low, high, **options)


@implements(np.round, np.around)
@takes_out
def round_(a: Any, decimals: Any = 0) -> Any:
    given, a, decimals = a, as_traced(a), operator.index(decimals)
    model = np.round(small := long_stand_in(a), decimals)
    if model is small and isinstance(given, np.ndarray):  # an older NumPy hands integers back
        return given
    if a.dtype.kind in "iu" and decimals >= 0:
        return modelled_on(model, node_of(a))
    if decimals == 0:
        return modelled_on(model, node_of(np.rint(a)))
    if a.dtype.kind == "c":
        return modelled_on(model, _from_parts(round_(a.real, decimals), round_(a.imag, decimals), a))
    if abs(decimals) > 22:  # beyond this, powers of ten are not exact
        raise NotCompiled
    scale = 10.0 ** abs(decimals)
    rounded = np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale
    return modelled_on(model, node_of(rounded))


def _from_parts(real: Any, imag: Any, like: Traced) -> Node:
    return Map("complex", kernel_dtype(like.dtype), node_of(real), node_of(imag))


@implements(np.fix)
@takes_out
def fix(x: Any) -> Any:
    if releases.is_at_least(2, 5):
        advice = "Use numpy.trunc instead, which is faster and follows the Array API standard."
        warn(f"numpy.fix is deprecated. {advice}", DeprecationWarning)
    return np.trunc(as_traced(x))


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Traced:
    conditions, choices = [as_traced(c) for c in condlist], [operand(c) for c in choicelist]
    default = operand(default)
    dtype = compiled_dtype(
        np.select(list(map(stand_in, conditions)), list(map(stand_in, choices)), stand_in(default)).dtype
    )
    node = cast(node_of(as_traced(default)), dtype)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        node = Map("where", dtype, node_of(condition), cast(node_of(as_traced(choice)), dtype), node)
    return wrap(node)


@implements(np.nan_to_num)
def nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if (not copy and not isinstance(x, Traced)) or nan is None or any(map(shape_of, (nan, posinf, neginf))):
        raise NotCompiled
    x = as_traced(x)

    def finite(part: Any) -> Traced:
        largest = np.finfo(part.dtype).max
        high = as_traced(largest if posinf is None else posinf, part.dtype)
        low = as_traced(-largest if neginf is None else neginf, part.dtype)
        bounded = where(part == np.inf, high, where(part == -np.inf, low, part))
        return where(np.isnan(part), as_traced(nan, part.dtype), bounded)

    if x.dtype.kind == "c":
        cleaned = wrap(_from_parts(finite(x.real), finite(x.imag), x))
    else:
        cleaned = finite(x) if x.dtype.kind == "f" else x
    result = np.empty_like(x) if copy else x
    result[...] = cleaned
    return scalar_if_0d(result)


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x = as_traced(x)
    total = np.zeros_like(x)
    for coefficient in as_traced(p):
        total = total * x + coefficient
    return total


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    a, b = operand(a), operand(b)
    if np.result_type(b).kind in "biu":
        b = b * 1.0
    close = (np.less_equal(abs(a - b), operand(atol) + operand(rtol) * abs(b)) & np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@implements(np.sinc)
def sinc(x: Any) -> Any:
    angle = np.pi * as_traced(x)
    has_epsilon = angle.dtype.kind == "f" and releases.is_at_least(2, 3)
    angle = where(angle, angle, np.finfo(angle.dtype).eps if has_epsilon else 1e-20)
    return np.sin(angle) / angle


@implements(np.angle)
def angle(z: Any, deg: Any = False) -> Any:
    z = as_traced(z)
    radians = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


@implements(np.isposinf)
@takes_out
def isposinf(x: Any) -> Any:
    return np.isinf(as_traced(x)) & ~np.signbit(x)


@implements(np.isneginf)
@takes_out
def isneginf(x: Any) -> Any:
    return np.isinf(as_traced(x)) & np.signbit(x)


@implements(np.isreal)
def isreal(x: Any) -> Any:
    return np.imag(x) == 0


@implements(np.iscomplex)
def iscomplex(x: Any) -> Any:
    x = as_traced(x)
    return x.imag != 0 if x.dtype.kind == "c" else modelled_on(np.iscomplex(stand_in(x)), filled(False, BOOL, x.shape))
