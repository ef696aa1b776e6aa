"""Series and frames of one NumPy dtype, on matching labels.

pandas does each operation on twins of one element, which gives the result's type, name, attributes and dtype. The
numbers are NumPy's, so only what pandas computes as NumPy does is fused.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Expanding, ExponentialMovingWindow, Rolling, SeriesGroupBy
from pandas.core import nanops
from pandas.core.computation import expressions

from ...kernels.ir.graph import DType
from ..array import NotCompiled, Traced, primitives, scalars
from ..array.masks import Mask
from ..array.weak import weak
from ..operators import COMPARISONS, OPERATORS
from ..tape.recorder import Ref
from .labelled import Grouped, Labelled, on_values, parts_of, sees_values
from .pandas_groups import GroupBy, PandasWindow
from .pandas_selections import Selected
from .pandas_series import METHODS, WINDOWS, can_hold
from .pandas_statistics import is_statistic, statistic
from .wrappers import IN_PLACE, UFUNC_OF, MethodCall, Named, Unsuited, is_elementwise, tried

_DIVISIONS = (np.floor_divide, np.remainder)
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_BY_NUMEXPR = (np.add, np.subtract, np.multiply, np.divide, np.power, *(OPERATORS[stem].ufunc for stem in COMPARISONS))
_NUMEXPR_TYPES = [np.dtype(code) for code in ("?", "i4", "i8", "f4", "f8")]  # each converts to those after it
_NUMEXPR_SIZE = 1_000_000
_WIDEST = {kind: np.dtype(code) for kind, code in zip("biufc", "?qqdD", strict=True)}


def _clip(x: Any, lower: Any = -np.inf, upper: Any = np.inf) -> Any:
    if not (scalars.is_number(lower) and scalars.is_number(upper) and lower <= upper):
        raise NotCompiled
    return np.where(x < lower, lower, np.where(x > upper, upper, x))


# Methods of float64 data. On narrower data, the dtype that pandas gives depends on the values.
_FLOAT_METHODS: dict[Any, Callable[..., Any]] = {
    np.clip: _clip,
    Named("clip"): _clip,
    Named("abs"): np.abs,
    Named("isna"): np.isnan,
    Named("notna"): lambda x: ~np.isnan(x),
    Named("fillna"): lambda x, value: np.where(np.isnan(x), value, x),
    Named("where"): lambda x, cond, other=np.nan: np.where(cond, x, other),
    Named("mask"): lambda x, cond, other=np.nan: np.where(cond, other, x),
}
_OPERAND_NAMES = {"lower", "upper", "value", "other"}
_BY_BOTTLENECK = ("min", "max", "var", "std")


class Parts(NamedTuple):
    data: Traced
    axes: tuple[Ref, ...]  # an Index for each axis
    name: Any
    attrs: dict[Any, Any]


class Pandas(Labelled):
    @staticmethod
    def _labels_of(value: Any) -> tuple[Any, dict[Any, Any], bool]:
        return value.name if type(value) is pd.Series else None, value.attrs, value.flags.allows_duplicate_labels

    def _column_class(self, value: Any) -> type[Labelled] | None:
        return Pandas if type(value) is pd.Series and self.__class__ is pd.DataFrame else None

    def _take_apart(self) -> Parts:
        if self.__class__ is pd.DataFrame:  # its values may be a copy
            self._mind_writes()
        self._guard_labels()
        data = self._machine.lift(self._read(_values))
        name, attrs, allows_duplicates = self._labels_of(self._model)
        if type(data) is not Traced or not data.size or not allows_duplicates:
            raise Unsuited
        axes = tuple(self._read(getattr, axis) for axis in ("index", "columns")[: data.ndim])
        return Parts(data, axes, name, deepcopy(attrs))

    def _assembly(self) -> tuple[Callable[..., Any], Iterable[Ref]]:
        return partial(_assembled, self._made.name, self._made.attrs), self._made.axes

    def _attribute(self, name: str) -> Any:
        return self._shared_values() if name == "values" else super()._attribute(name)

    def _shared_values(self) -> Any:
        """Only a real Series is sure to give a view."""
        if self._ref is None or self.__class__ is pd.DataFrame:
            raise NotCompiled
        return self._parts().data[...]

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        is_first = bool(args) and args[0] is self
        if function in (Named("to_numpy"), np.asarray) and is_first and len(args) == 1 and not kwargs:
            return self._shared_values()
        if sees_values(function) and function is not np.asarray:
            return on_values(function, args, kwargs, Pandas)
        if is_statistic(function) and is_first and len(args) == 1:
            return self._fuse_statistic(function, kwargs)
        if function is getitem and is_first:
            return self._selected(args[1])
        if is_first and (function in METHODS or function in WINDOWS or function == Named("groupby")):
            return self._along_rows(MethodCall(function, args, kwargs))
        if function in IN_PLACE and self._ref is None and is_first:
            return self._update(IN_PLACE[function].function, args[1])
        is_method = function in _FLOAT_METHODS and len(args) <= 3 and kwargs.keys() <= _OPERAND_NAMES
        if not is_method and (kwargs or not is_elementwise(function, len(args))):
            raise NotCompiled
        return Pandas(self._machine, None, *self._map(function, (*args, *kwargs.values()), tuple(kwargs)))

    def _along_rows(self, call: MethodCall) -> Any:
        if call.function == Named("groupby"):
            return GroupBy._of(call)
        if not can_hold((data := self._numbers()).dtype, call.kwargs.get("fill_value", 0)):
            raise NotCompiled  # pandas warns of it, and must not do so for the twin
        twin = call.on_twin(self._twin())
        if call.function in WINDOWS:
            return PandasWindow(self._machine, twin, call, call.instead(WINDOWS[call.function]))
        if (values := _values(twin) if type(twin) is self.__class__ else None) is None:
            raise NotCompiled
        return self._like(twin, call.instead(METHODS[call.function], data, values.dtype))

    def _numbers(self) -> Any:
        """The data, if it is of a dtype that pandas has loops of its own for."""
        data = self._parts().data
        if data.dtype.kind == "c" or data.dtype == np.float16 or not data.dtype.isnative:
            raise NotCompiled
        return data

    @property
    def _element_dtype(self) -> DType:
        dtype: DType = self._parts().data.dtype
        return dtype

    def _twin(self) -> Any:
        return _twin(self._parts())

    def _like(self, twin: Any, data: Traced, index: Ref | None = None) -> Pandas:
        """A result with the labels of `twin`, on this object's axes or with another `index`."""
        if data.dtype != twin.to_numpy().dtype:
            raise NotCompiled
        rows, *columns = self._parts().axes
        return Pandas(self._machine, None, twin, _labelled_like(twin, data, (index or rows, *columns)))

    def _map(self, function: Any, operands: tuple[Any, ...], keywords: tuple[str, ...] = ()) -> tuple[Any, Parts]:
        found = [parts_of(operand, Pandas) for operand in operands]
        values = [parts.data if parts else _unlabelled(x) for x, parts in zip(operands, found, strict=True)]
        twins = [_twin(parts or value) for parts, value in zip(found, values, strict=True)]
        twin = tried(partial(scalars.call_named, function, keywords), twins)
        if type(twin) not in (pd.Series, pd.DataFrame):
            raise NotCompiled
        axes = self._common_axes([parts for parts in found if parts], values, by_column=function in UFUNC_OF)
        dtype = twin.to_numpy().dtype
        if function in _FLOAT_METHODS:
            return twin, _labelled_like(twin, _float_method(function, keywords, values, dtype), axes)
        return twin, _labelled_like(twin, self._operate(function, values, dtype), axes)

    def _common_axes(self, labelled: list[Parts], values: list[Any], by_column: bool) -> tuple[Ref, ...]:
        """The result's axes, if nothing needs aligning. With `by_column`, a Series may meet a frame's columns."""
        widest = max(labelled, key=lambda parts: len(parts.axes))
        shape = widest.data.shape
        if any(type(x) is Traced and x.shape not in ((), shape, shape[-1:] if by_column else ()) for x in values):
            raise NotCompiled
        for parts in labelled:
            for ours, theirs in zip(parts.axes, widest.axes[-len(parts.axes) :], strict=True):
                if ours is not theirs and not self._holds(_are_identical, ours, theirs):
                    raise Unsuited
        return widest.axes

    def _operate(self, function: Any, values: list[Any], dtype: DType) -> Any:
        """An operator or a ufunc, whose result pandas has said to be of `dtype`."""
        ufunc, kinds = UFUNC_OF.get(function, function), {_dtype(value).kind for value in values}
        if ufunc in _BITWISE and kinds != {"b"} and not kinds <= set("iu"):
            raise NotCompiled
        # A zero divisor makes pandas give float64, so any other dtype depends on the divisor's values.
        if ufunc in _DIVISIONS and not (dtype == np.float64 if type(values[1]) is Traced else values[1]):
            raise NotCompiled
        if ufunc in _BY_NUMEXPR and (common := self._numexpr_dtype(values)):
            values = [value.astype(common) if _is_array(value) else value for value in values]
            dtype = tried(function, [np.ones(1, common)] * 2).dtype
        if dtype.kind == "f" and tried(function, map(_twin, values)).dtype != dtype:  # NumPy's scalars are weak too
            values = [value if _is_array(value) else primitives.as_traced(value, dtype) for value in values]
        if tried(function, map(_twin, values)).dtype != dtype:
            raise NotCompiled
        return (pow if function is np.power else function)(*values)  # `**` has shortcuts, and pandas takes them

    def _numexpr_dtype(self, values: list[Any]) -> DType | None:
        """pandas hands large arrays to numexpr if that is installed, and numexpr promotes by a rule of its own."""
        tape, arrays = self._machine.tape, [value for value in values if _is_array(value)]
        dtypes = [value.dtype if _is_array(value) else _WIDEST[_dtype(value).kind] for value in values]
        if max(array.size for array in arrays) <= _NUMEXPR_SIZE or not set(dtypes) <= set(_NUMEXPR_TYPES):
            return None
        common = max(dtypes, key=_NUMEXPR_TYPES.index)
        if common == np.result_type(*map(_twin, values)):
            return None
        if not self._holds(getattr, tape.constant(expressions), tape.constant("USE_NUMEXPR")):
            return None
        if any(array.ndim > 1 for array in arrays):  # it goes by the size of each of the frame's blocks
            raise NotCompiled
        return common

    def _update(self, function: Any, other: Any) -> Any:
        """An augmented assignment to a result that nothing real refers to yet."""
        before = self._made
        _, after = self._map(function, (self, other))
        if after.data.shape != before.data.shape:
            raise NotCompiled
        self._made = before._replace(data=after.data)
        self._model = _twin(self._made)
        return self

    def _selected(self, key: Any) -> Selected:
        parts, of_key = self._parts(), parts_of(key, Pandas)
        mask = of_key.data if of_key else _unlabelled(key)
        if type(mask) is not Traced or mask.dtype != bool or (mask.ndim, parts.data.ndim) != (1, 1):
            raise NotCompiled
        self._common_axes([parts, of_key] if of_key else [parts], [mask], by_column=False)
        return Selected(self._like(_twin(parts), primitives.snapshot(parts.data)), Mask(mask))

    def _fuse_statistic(self, function: Any, kwargs: dict[str, Any]) -> Any:
        parts, options = self._parts(), {name: primitives.concrete(value) for name, value in kwargs.items()}
        name, axis, compute = statistic(function, parts.data, options)
        with primitives.ignoring(RuntimeWarning):
            twin, result = tried(partial(function, **options), [_twin(parts)]), compute()
        if not result.ndim:
            return self._scalar(name, result)
        return Pandas(self._machine, None, twin, _labelled_like(twin, result, (parts.axes[1 - axis],)))

    def _scalar(self, name: str, value: Any) -> Any:
        """Where bottleneck is installed, pandas asks it first, and keeps its Python float unless that is infinite."""
        tape = self._machine.tape
        primitives.fails_if(name == "mean" and np.isnan(value))  # the mean of nothing is a Python float too
        if name not in _BY_BOTTLENECK or not self._holds(getattr, *map(tape.constant, (nanops, "_USE_BOTTLENECK"))):
            return value
        primitives.fails_if(np.isinf(value))
        return weak(value)


def _float_method(function: Any, keywords: tuple[str, ...], values: list[Any], dtype: DType) -> Any:
    numbers = values[2:] if function in (Named("where"), Named("mask")) else values
    are_real = all(np.asarray(_twin(value)).dtype.kind in "iuf" for value in numbers)
    if not are_real or _dtype(values[0]) != np.float64 or dtype not in (np.float64, bool):
        raise NotCompiled
    return scalars.call_named(_FLOAT_METHODS[function], keywords, *values)


def _values(value: Any) -> Any:
    """The values, if they are all of one of NumPy's own dtypes."""
    dtypes = [value.dtype] if type(value) is pd.Series else value.dtypes.unique()
    is_numeric = len(dtypes) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in "biufc"
    return value.to_numpy() if is_numeric else None


def _are_identical(left: Any, right: Any) -> bool:
    return left is right or bool(left.identical(right))


def _assembled(name: Any, attrs: dict[Any, Any], data: Any, *axes: Any) -> Any:
    result = pd.Series(data, *axes, name=name, copy=False) if data.ndim == 1 else pd.DataFrame(data, *axes, copy=False)
    if attrs:
        result.attrs = deepcopy(attrs)
    return result


def _labelled_like(twin: Any, data: Traced, axes: tuple[Ref, ...]) -> Parts:
    return Parts(data, axes, *Pandas._labels_of(twin)[:2])


def _unlabelled(operand: Any) -> Any:
    if type(operand) is np.ndarray:
        return primitives.as_traced(operand)
    if type(operand) is not Traced and not scalars.is_number(operand):
        raise NotCompiled
    return operand


def _is_array(value: Any) -> bool:
    return type(value) is Traced and value.ndim > 0


def _dtype(value: Any) -> DType:
    dtype: DType = np.dtype(getattr(value, "dtype", value.__class__))
    return dtype


def _twin(value: Any) -> Any:
    if type(value) is Parts:
        ones, axes = _twin(value.data), [pd.RangeIndex(1)] * value.data.ndim
        return _assembled(value.name, value.attrs, ones, *axes)
    if type(value) is Traced:
        return np.ones((1,) * value.ndim, value.dtype)[()]
    return value._ref.value if type(value) is scalars.Number else value


WRAPPERS = {pd.Series: Pandas, pd.DataFrame: Pandas, SeriesGroupBy: GroupBy, DataFrameGroupBy: GroupBy}
WRAPPERS |= dict.fromkeys((Rolling, Expanding, ExponentialMovingWindow), Grouped)
