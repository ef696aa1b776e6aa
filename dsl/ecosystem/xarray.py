"""Data arrays on matching labels.

A twin is a real DataArray with the real coordinates, and a traced duck array as its data. So xarray itself broadcasts
by name, skips NaN and merges attributes, and the NumPy calls that it makes for this join the graph.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from copy import deepcopy
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.core.indexes import PandasIndex
from xarray.core.options import OPTIONS

from ..array import NotCompiled, Traced, primitives, scalars
from ..array.symbols import plain, real
from ..python.objects import Evaluation
from ..tape.recorder import Ref
from .ducks import Duck
from .labelled import Grouped, Labelled, on_values, parts_of, sees_values
from .rolling import rolling
from .series import shifted
from .wrappers import MethodCall, Named, Unsuited, Wrapper, is_elementwise, tried, whole_number

# What these do to the data does not depend on the values of coordinates, and they keep or drop each coordinate whole.
_SHARED_WITH_NUMPY = "all any clip cumprod cumsum max mean median min prod round std sum transpose var"
_OWN = "astype conj count dot fillna isnull notnull where"
_FUSED = {
    *map(Named, f"{_SHARED_WITH_NUMPY} {_OWN}".split()),
    *(getattr(np, name) for name in _SHARED_WITH_NUMPY.split() if name != "median"),
    xr.where,
    xr.dot,
}
_ALONG_A_DIMENSION = (Named("diff"), Named("rolling"), Named("shift"))
_MISSING = object()
_RULES = ("keep_attrs", "arithmetic_broadcast", "arithmetic_compat")  # the options that can change a result


class Parts(NamedTuple):
    data: Any  # a traced array, or the symbol for a Dask array
    twin: Any
    coordinates: dict[Hashable, Ref]  # each is a variable, with its index or None


class Dataset(Labelled):
    _harmless = Labelled._harmless - {"groupby", "rolling"}  # what these give has no symbol

    @staticmethod
    def _labels_of(dataset: Any) -> Any:
        return dataset.attrs

    def _column_class(self, value: Any) -> type[Labelled] | None:
        return DataArray if type(value) is xr.DataArray else None


class DataArray(Dataset):
    """Its coordinates are selected as a dataset's variables are."""

    @staticmethod
    def _labels_of(array: Any) -> Any:
        """All but the values, of the data and of the coordinates."""
        indexes = array._indexes
        coordinates = [
            (name, variable.dims, variable.dtype.name, variable.attrs, type(indexes.get(name)))
            for name, variable in array._coords.items()
        ]
        return array.name, array.dims, array.attrs, array.encoding, coordinates, list(map(OPTIONS.get, _RULES))

    def _take_apart(self) -> Parts:
        self._guard_labels()
        array, data = self._model, self._machine.lift(self._read(getattr, "data"))
        has_plain_indexes = all(type(index) is PandasIndex for index in array._indexes.values())
        if not has_plain_indexes or not isinstance(data, Traced | Wrapper):
            raise Unsuited
        coordinates = {name: self._read(_coordinate, name) for name in array._coords}
        twin = _assembler(array)(Duck(data), *(ref.value for ref in coordinates.values()))
        return Parts(data, twin, coordinates)

    def _assembly(self) -> tuple[Callable[..., Any], Iterable[Ref]]:
        return _assembler(self._made.twin), self._made.coordinates.values()

    def _attribute(self, name: str) -> Any:
        if name in ("data", "values") and type(data := self._parts().data) is Traced:
            return data
        return self.transpose() if name == "T" else super()._attribute(name)

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if sees_values(function):
            return on_values(function, args, kwargs, DataArray)
        if function in _ALONG_A_DIMENSION and args[0] is self and type(self._parts().data) is Traced:
            call = MethodCall(function, args, kwargs)
            return call.instead(getattr(self, f"_{function.name}"), call)
        is_arithmetic = is_elementwise(function, len(args)) and not kwargs
        if not is_arithmetic and (function not in _FUSED or "out" in kwargs):
            raise NotCompiled
        operands = (*args, *kwargs.values())
        found = [parts_of(operand, DataArray) for operand in operands]
        labelled = [parts for parts in found if parts is not None]
        self._guard_agreement(labelled)
        twins = [
            _unlabelled(operand, is_arithmetic) if parts is None else parts.twin
            for operand, parts in zip(operands, found, strict=True)
        ]
        try:
            with primitives.ignoring(RuntimeWarning):
                twin = scalars.call_named(function, tuple(kwargs), *twins)
        except (AttributeError, NotImplementedError, TypeError) as error:  # a real array may do what a duck cannot
            raise NotCompiled from error
        if type(twin) is not xr.DataArray or type(twin.data) is not Duck:
            raise NotCompiled
        data = twin.data.value
        if type(data) is Traced:
            data = twin.data.value = primitives.as_traced(data)  # a DataArray holds no scalar, but an array of shape ()
        coordinates = {name: _source(name, twin, labelled) for name in twin._coords}
        return DataArray(self._machine, None, twin, Parts(data, twin, coordinates))

    def _like(self, twin: Any, data: Any, coordinates: dict[Hashable, Ref] | None = None) -> DataArray:
        """A result with the labels of `twin`, whose own data is replaced."""
        coordinates = self._parts().coordinates | (coordinates or {})
        twin = _assembler(twin)(Duck(data), *(ref.value for ref in coordinates.values()))
        return DataArray(self._machine, None, twin, Parts(data, twin, coordinates))

    def _axes(self, given: Any, named: dict[str, Any]) -> dict[int, int]:
        """The number that a method is given for each axis: in a dict, or by keywords."""
        numbers, dims = named if given is None else given, self._parts().twin.dims
        if type(numbers) is not dict or (given is not None and named) or not numbers or not numbers.keys() <= {*dims}:
            raise NotCompiled
        return {dims.index(name): whole_number(plain(number)) for name, number in numbers.items()}

    def _shift(self, _: MethodCall, shifts: Any = None, fill_value: Any = _MISSING, **named: Any) -> DataArray:
        data, twin, _ = self._parts()
        given = {} if fill_value is _MISSING else {"fill_value": real(fill_value)}
        model = tried(partial(xr.Variable("x", np.ones(2, data.dtype)).shift, x=1, **given), ())
        data = primitives.as_traced(data, model.dtype)
        for axis, periods in self._axes(shifts, named).items():
            data = shifted(data, axis, periods, model.values[0])
        return self._like(twin, data)

    def _diff(self, _: MethodCall, dim: Any, n: Any = 1, *, label: Any = "upper") -> DataArray:
        data, twin, coordinates = self._parts()
        if dim not in twin.dims or label not in ("upper", "lower") or real(whole_number(n)) != 1 or data.dtype == bool:
            raise NotCompiled
        tape, part = self._machine.tape, slice(1, None) if label == "upper" else slice(-1)
        cut = {
            name: tape.read(partial(_part, dim, part), ref)
            for name, ref in coordinates.items()
            if dim in ref.value[0].dims
        }
        model = twin.copy(data=np.broadcast_to(data.dtype.type(0), twin.shape)).head(2).diff(dim)
        return self._like(model, np.diff(data, axis=twin.dims.index(dim)), cut)

    def _rolling(
        self, call: MethodCall, dim: Any = None, min_periods: Any = None, center: Any = False, **named: Any
    ) -> Any:
        data, twin, _ = self._parts()
        (axis, window), *others = self._axes(dim, named).items()
        least = window if min_periods is None else whole_number(min_periods)
        if others or type(center) is not bool or data.dtype.name not in ("float32", "float64"):
            raise NotCompiled
        if not 1 <= least <= window <= data.shape[axis]:
            raise NotCompiled
        return Rolling(self._machine, twin.rolling({twin.dims[axis]: 1}), call, (axis, window, least, center))

    def _guard_agreement(self, operands: list[Parts]) -> None:
        """Indexes that differ need aligning. Other coordinates may differ, if they go on doing so."""
        met: dict[Hashable, list[Ref]] = {}
        for parts in operands:
            for name, ref in parts.coordinates.items():
                for other in met.setdefault(name, []):
                    has_index = ref.value[1] is not None or other.value[1] is not None
                    if other is not ref and not has_index:
                        self._mind_writes()
                    if other is not ref and not self._holds(_are_equal, ref, other) and has_index:
                        raise Unsuited
                met[name].append(ref)


class Rolling(Grouped):
    """`settings` are the axis, the window, the fewest values and whether it is centred."""

    def __init__(self, machine: Evaluation, twin: Any, call: MethodCall, settings: tuple[int, int, int, bool]) -> None:
        super().__init__(machine, None, twin, call)
        self._settings = settings

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = getattr(function, "name", None)
        options = {"ddof": whole_number(kwargs.get("ddof", 0))} if name in ("std", "var") else {}
        if name not in ("max", "mean", "min", "std", "sum", "var") or len(args) > 1 or kwargs.keys() - options.keys():
            raise NotCompiled
        assert self._call is not None
        owner = self._call.args[0]
        data, twin, _ = owner._parts()
        primitives.fails_if(np.any(np.isinf(data)))  # what these give depends on which of xarray's helpers it finds
        result = rolling(methodcaller(name, **options), data.astype(np.float64), *self._settings)
        model = twin.copy(deep=False)
        model.attrs, model.encoding = {} if OPTIONS["keep_attrs"] is False else twin.attrs, {}
        return owner._like(model, result.astype(data.dtype))


def _part(dim: Hashable, part: slice, coordinate: tuple[Any, Any]) -> tuple[Any, Any]:
    variable, index = coordinate
    if index is None:
        return variable.isel({dim: part}), None
    index = index.isel({dim: part})
    return index.create_variables({variable.name: variable})[variable.name], index


def _unlabelled(operand: Any, is_arithmetic: bool) -> Any:
    """xarray looks at the numbers that its methods are given, so they become guards."""
    if type(operand) is Traced or (type(operand) is scalars.Number and is_arithmetic):
        return Duck(operand)
    return real(operand)


def _coordinate(array: Any, name: Hashable) -> tuple[Any, Any]:
    return array._coords[name], array._indexes.get(name)


def _are_equal(left: tuple[Any, Any], right: tuple[Any, Any]) -> bool:
    if left[1] is not None and right[1] is not None:
        return bool(left[1].equals(right[1]))
    return left[0] is right[0] or bool(left[0].broadcast_equals(right[0]))


def _source(name: Hashable, result: Any, operands: list[Parts]) -> Ref:
    """The operand's coordinate that xarray gave to the result."""
    variable, index = _coordinate(result, name)
    for parts in operands:
        if ref := parts.coordinates.get(name):
            given, given_index = ref.value
            if (given.dtype, type(given_index)) == (variable.dtype, type(index)) and given.identical(variable):
                return ref
    raise NotCompiled


def _assembler(model: Any) -> Callable[..., Any]:
    """A function that makes an array with the labels of `model`, from data and coordinates."""
    return partial(_assembled, model.name, model.dims, *deepcopy((model.attrs, model.encoding)), tuple(model._coords))


def _assembled(name: Any, dims: Any, attrs: Any, encoding: Any, names: Any, data: Any, *coordinates: Any) -> Any:
    pairs = dict(zip(names, coordinates, strict=True))
    variables = {key: variable.copy(deep=False) for key, (variable, _) in pairs.items()}
    indexes = {key: index for key, (_, index) in pairs.items() if index is not None}
    variable = xr.Variable(dims, data, attrs and deepcopy(attrs), encoding and deepcopy(encoding), fastpath=True)
    return xr.DataArray(variable, variables, name=name, indexes=indexes, fastpath=True)


WRAPPERS = {xr.DataArray: DataArray, xr.Dataset: Dataset}
