"""Selections. `x[mask]` stays a pair of whole arrays for as long as nothing needs its length."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...kernels.ir import regions
from ...kernels.ir.graph import DType, Iota, Shape
from ...kernels.ir.ops import BY_UFUNC, identity
from ..operators import OPERATORS
from ..tape.recorder import Ref
from . import elementwise, primitives, scalars
from .arrays import Traced
from .assignment import assign
from .masks import Mask
from .operands import ArrayFace
from .routing import compile_call, implements, is_opaque, route
from .staging import can_stage
from .symbols import Lower, NotCompiled, leaves

COSTLY = 100  # instructions an element, from which it pays to ask whether a computed mask picks few

_SELECTING = "selecting by a boolean mask"
_UFUNC_OF = {function: each.ufunc for each in OPERATORS.values() for function in (each.function, each.in_place)}
_IN_PLACE = {each.in_place for each in OPERATORS.values()}
_FOLDS: dict[Any, str] = {
    np.sum: "add",
    np.prod: "multiply",
    np.max: "maximum",
    np.amax: "maximum",
    np.min: "minimum",
    np.amin: "minimum",
    np.any: "logical_or",
    np.all: "logical_and",
}
_ELEMENTWISE = (
    np.real, np.imag, np.angle, np.clip, np.round, np.around, np.nan_to_num, np.sinc, np.isclose, np.zeros_like,
    np.ones_like, np.full_like, np.ndarray.astype, np.ndarray.clip, np.ndarray.copy, np.ndarray.conj,
)  # fmt: skip


class Selection(ArrayFace):
    """`whole[mask]`. Once something has needed its length, it stands for an array that is gathered by positions."""

    __slots__ = ("_array", "_axis", "_base", "_cost", "_has_views", "_mask", "_whole")
    _priority = 1

    def __init__(self, whole: Traced, mask: Mask, axis: int | None = None) -> None:
        """With `axis`, it selects the positions along that axis, as `np.nonzero` does."""
        self._whole, self._mask, self._axis = whole, mask, axis
        self._array: Traced | None = None
        self._base: tuple[Selection, Any] | None = None  # what it is a view of, and by which key
        self._has_views = False
        self._cost = 0  # of the work on each element since it was selected

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def dtype(self) -> DType:
        return self._whole.dtype

    @property
    def ndim(self) -> int:
        return self._whole.ndim - self._mask.array.ndim + 1

    @property
    def shape(self) -> Shape:
        return self._gathered().shape

    @property
    def size(self) -> int:
        return self._gathered().size

    def __len__(self) -> int:  # type: ignore[override]
        return len(self._gathered())

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return iter(self._gathered())

    def _value(self) -> Any:
        return self._gathered()._value()

    def _is_gathered(self) -> bool:
        return self._array is not None or (self._base is not None and self._base[0]._is_gathered())

    def _opened(self, dtype: Any = None) -> Any:
        return self._gathered() if self._is_gathered() else self

    def _gathered(self) -> Traced:
        if self._array is None:
            try:
                self._array = self._gather()
            except NotCompiled:  # NumPy must select it, so the exit goes back to where it was selected
                raise NotCompiled(_SELECTING, self._mask.step) from None
        return self._array

    def _gather(self) -> Any:
        if self._base is not None:
            return self._base[0]._gathered()[self._base[1]]
        positions = self._mask.positions()
        return positions[self._axis] if self._is_positions() else self._whole[positions]  # type: ignore[index]

    def _is_positions(self) -> bool:
        return self._axis is not None and not self._whole._storage.version

    def _lower(self, lower: Lower) -> Ref:
        is_alone = not (self._array is not None or self._base or self._has_views)
        if is_alone and can_stage() and self._mask.can_pack(self._whole):
            return self._mask.packed(self._whole, lower)
        return lower(self._gathered())

    def _answer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if any(map(is_opaque, leaves((args, kwargs)))):
            raise NotCompiled
        with suppress(NotCompiled):
            if function is operator.getitem or function is operator.setitem:
                return _index(function, *args)
            return _call(function, self, args, kwargs)
        for leaf in leaves((args, kwargs)):
            if type(leaf) is Selection:
                leaf._gathered()
        return route(function, args, kwargs)


def select(x: Traced, source: Traced) -> Any:
    mask = Mask(source)
    return x[mask.positions()] if mask.picks_few_of(x) else Selection(primitives.snapshot(x), mask)


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[Any, ...]:
    """The positions where a mask holds, which as an index do what the mask does."""
    x = primitives.as_traced(a)
    if not x.ndim:
        raise NotCompiled
    mask = Mask(x if x.dtype.kind == "b" else x != 0)
    if mask.picks_few_of(x):
        return mask.positions()
    positions = (regions.view(Iota(n), regions.arrangement(x.shape, [axis])) for axis, n in enumerate(x.shape))
    return tuple(Selection(primitives.wrap(node), mask, axis) for axis, node in enumerate(positions))


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    x = primitives.as_traced(a)
    return nonzero(x if x.ndim == 1 else np.ravel(x))[0]


@implements(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.transpose(np.stack(nonzero(a)))


def _index(function: Callable[..., Any], x: Any, key: Any, *value: Any) -> Any:
    """Indexing in which the array, the key or the assigned value is a selection."""
    parts = key if type(key) is tuple else (key,)
    if type(x) is Selection:  # only a basic index within each selected row
        if value or primitives.basic_key(key) is None or parts[:1] != (slice(None),):
            raise NotCompiled
        view = Selection(x._whole[parts[:1] * x._mask.array.ndim + parts[1:]], x._mask)
        view._base, x._has_views = (x, key), True
        return view
    if parts and type(parts[0]) is Selection:  # `x[np.nonzero(mask)]` is `x[mask]`
        mask = parts[0]._mask
        is_intact = [type(p) is Selection and p._mask is mask and p._is_positions() for p in parts]
        axes = [part._axis for part, intact in zip(parts[: mask.array.ndim], is_intact, strict=False) if intact]
        if axes != list(range(mask.array.ndim)) or x.shape[: len(axes)] != mask.array.shape:
            raise NotCompiled
        parts = (mask.array, *parts[len(axes) :])
    if not parts or type(parts[0]) is not Traced or parts[0].dtype.kind != "b" or Selection in map(type, parts):
        raise NotCompiled
    return compile_call(function, (x, parts, *value), {})


def _whole_of(value: Any, mask: Mask, ndim: int) -> Any:
    """What stands for `value` beside a selection of `ndim` axes, in a calculation on every element."""
    if type(value) is Selection:
        if value.ndim != ndim or not value._mask.matches(mask):
            raise NotCompiled
        return value._whole
    if scalars.is_number(value):
        return value
    array = primitives.as_traced(value)
    if array.ndim >= ndim:
        raise NotCompiled
    return array


def assign_where(x: Traced, source: Traced, value: Any) -> None:
    mask = Mask(source)
    if type(value) is Selection or not mask.picks_few_of(x):
        with suppress(NotCompiled):
            whole = _whole_of(value, mask, x.ndim - source.ndim + 1)
            return assign(x, primitives.as_traced(whole, x.dtype), mask.spread(x.ndim))
    x[mask.positions()] = value


def _call(function: Callable[..., Any], first: Selection, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`function` on arguments of which `first` is a selection. Raises `NotCompiled` if it needs their length."""
    if (
        function in _FOLDS
        or function in (np.mean, np.var, np.std, np.count_nonzero)
        or (function is np.linalg.norm and len(args) == 1)
    ):
        if not args or args[0] is not first or len(args) > 2 or set(kwargs) - {"axis", "keepdims"}:
            raise NotCompiled
        axis = primitives.concrete(args[1] if len(args) > 1 else kwargs.get("axis"))
        if type(axis) is int and 0 < abs(axis) < first.ndim:  # within each selected row
            within = function(first._whole, **kwargs | {"axis": axis % first.ndim - first.ndim})
            return Selection(within, first._mask)
        if function is np.linalg.norm or "keepdims" in kwargs:
            raise NotCompiled
        return _reduce(function, first, axis)
    if not _is_elementwise(_UFUNC_OF.get(function, function), args, kwargs, first):
        raise NotCompiled
    ufunc: Any = _UFUNC_OF.get(function, function)
    row = BY_UFUNC.get(ufunc)
    cost = sum(x._cost for x in args if type(x) is Selection) + (row.cost if row else 1)
    if cost >= COSTLY and first._mask.picks_few_of(first._whole, is_costly=True):
        raise NotCompiled
    wholes = tuple(x if _is_setting(x) else _whole_of(x, first._mask, first.ndim) for x in args)
    if "out" in kwargs:
        (out,) = kwargs["out"]
        route(function, wholes, {"out": (_whole_of(out, first._mask, first.ndim),)})
        return out
    if function in _IN_PLACE and type(args[0]) is not Selection and np.ndim(args[0]):
        raise NotCompiled
    whole = route(function, wholes, {})
    if whole is first._whole:
        return first
    if type(whole) is not type(first._whole):
        raise NotCompiled
    result = Selection(whole, first._mask)
    result._cost = cost
    return result


def _is_setting(value: Any) -> bool:
    return value is None or isinstance(value, type | np.dtype | str)


def _is_elementwise(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], first: Selection) -> bool:
    if not isinstance(function, np.ufunc):
        is_choice = function is np.where and len(args) == 3
        return not kwargs and (is_choice or function in _ELEMENTWISE)
    out = kwargs.get("out", (first,))
    if set(kwargs) - {"out"} or type(out) is not tuple or type(out[0]) is not Selection or len(args) != function.nin:
        return False
    # An element that is not selected must not raise.
    may_raise = function is np.power and first.dtype.kind in "biu" and not scalars.is_number(args[1])
    return len(elementwise.rows_of(function)) == 1 and not may_raise


def _reduce(function: Callable[..., Any], selection: Selection, axis: Any) -> Any:
    whole, mask = selection._whole, selection._mask
    if axis not in (None, 0) or whole.size == 0 or whole.dtype.type is np.float16:
        raise NotCompiled
    axes = None if axis is None else tuple(range(mask.array.ndim))
    chosen: Any = np.broadcast_to(mask.spread(whole.ndim), whole.shape)

    def total(terms: Any) -> Any:
        return np.sum(np.where(chosen, terms, terms.dtype.type(0)), axes)

    if function is np.sum:
        return total(whole)
    if function is np.count_nonzero:
        return total(whole != 0)
    if function in _FOLDS:
        row = _FOLDS[function]
        terms = whole != 0 if row.startswith("logical") else whole
        if row in ("maximum", "minimum"):
            primitives.fails_if(~np.any(mask.array))
        return function(np.where(chosen, terms, identity(row, primitives.native(terms.dtype))), axes)
    terms = whole if whole.dtype.kind in "fc" else whole.astype(np.float64)
    count = np.sum(mask.array) * (whole.size // mask.array.size if axis is None else 1)
    primitives.warn(primitives.EMPTY_MEAN if function is np.mean else primitives.NO_FREEDOM, when=count == 0)
    mean = (total(terms) / count).astype(terms.dtype.type)
    if function is np.mean:
        return mean
    squares = np.square(np.abs(terms - mean))
    variance = (total(squares) / count).astype(squares.dtype)
    return variance if function is np.var else np.sqrt(variance)
