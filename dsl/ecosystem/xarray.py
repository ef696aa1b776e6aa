"""Data arrays on matching labels.

A twin is a real DataArray with the real coordinates, and a traced duck array as its data. So xarray itself broadcasts
by name, skips NaN and merges attributes, and the NumPy calls that it makes for this join the graph.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.core.options import OPTIONS

from ..tracing import NotCompiled, Traced, lowering, primitives, scalars
from ..tracing.tape import Ref
from ..tracing.trace import Trace
from .ducks import Duck
from .labelled import ON_VALUES, Labelled, on_values, parts_of
from .wrappers import Method, is_elementwise, wrapper_of

# What these do to the data does not depend on the values of coordinates, and they keep or drop each coordinate whole.
_SHARED_WITH_NUMPY = "all any clip cumprod cumsum max mean median min prod round std sum transpose var"
_OWN = "astype conj count dot fillna isnull notnull where"
_FUSED = {
    *map(Method, f"{_SHARED_WITH_NUMPY} {_OWN}".split()),
    *(getattr(np, name) for name in _SHARED_WITH_NUMPY.split() if name != "median"),
    xr.where,
    xr.dot,
}
_RULES = ("keep_attrs", "arithmetic_broadcast", "arithmetic_compat")  # the options that can change a result


class Parts(NamedTuple):
    data: Any  # a traced array, or a Dask array's proxy
    twin: Any
    coordinates: dict[Hashable, Ref]  # each is a variable, with its index or None


class Dataset(Labelled):
    has_columns = True


class DataArray(Labelled):
    has_columns = True

    def __init__(self, trace: Trace, ref: Ref | None, twin: Any = None, parts: Parts | None = None) -> None:
        super().__init__(trace, ref, twin, parts)
        if ref is not None:  # if this call proves too small to trace, a larger one is still to be tried
            trace.tape.check_value(self.read(getattr, "shape"))

    def take_apart(self) -> Parts:
        self.guard_labels(_labels)
        array, data = self.value, self.data(_data)
        has_plain_indexes = all(type(index) is xr.indexes.PandasIndex for index in array._indexes.values())
        if not has_plain_indexes or not (type(data) is Traced or wrapper_of(data)):
            raise NotCompiled
        coordinates = {name: self.read(_coordinate, name) for name in array._coords}
        twin = _assembler(array)(Duck(data), *(ref.value for ref in coordinates.values()))
        return Parts(data, twin, coordinates)

    def build(self, parts: Parts, data: Ref) -> Ref:
        return self.trace.tape.do(_assembler(parts.twin), data, *parts.coordinates.values())

    def attribute(self, name: str) -> Any:
        if name in ("data", "values") and not self.trace.eager:
            with suppress(NotCompiled):
                if type(data := self.parts().data) is Traced:
                    return data
        return self.attribute("transpose")() if name == "T" else super().attribute(name)

    def fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function in ON_VALUES:
            return on_values(function, args, kwargs, DataArray)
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
                twin = lowering.call_named(function, tuple(kwargs), *twins)
        except (AttributeError, NotImplementedError, TypeError) as error:  # a real array may do what a duck cannot
            raise NotCompiled from error
        if type(twin) is not xr.DataArray or type(twin.data) is not Duck:
            raise NotCompiled
        data = twin.data.value
        if type(data) is Traced:
            data = twin.data.value = primitives.as_traced(data)  # a DataArray holds no scalar, but an array of shape ()
        coordinates = {name: _source(name, twin, labelled) for name in twin._coords}
        return DataArray(self.trace, None, twin, Parts(data, twin, coordinates)).new_proxy()

    def _guard_agreement(self, operands: list[Parts]) -> None:
        """Indexes that differ need aligning. Other coordinates may differ, if they go on doing so."""
        met: dict[Hashable, list[Ref]] = {}
        for parts in operands:
            for name, ref in parts.coordinates.items():
                for other in met.setdefault(name, []):
                    differs = other is not ref and not self.holds(_are_equal, ref, other)
                    if differs and (ref.value[1] is not None or other.value[1] is not None):
                        raise NotCompiled
                met[name].append(ref)


def _unlabelled(operand: Any, is_arithmetic: bool) -> Any:
    """xarray looks at the numbers that its methods are given, so they become guards."""
    if type(operand) is Traced or (type(operand) is scalars.Number and is_arithmetic):
        return Duck(operand)
    return lowering.real(operand)


def _data(array: Any) -> Any:
    return array.data


def _labels(array: Any) -> Any:
    """All but the values, of the data and of the coordinates."""
    indexes = array._indexes
    coordinates = [
        (name, variable.dims, variable.dtype.name, variable.attrs, type(indexes.get(name)))
        for name, variable in array._coords.items()
    ]
    return array.name, array.dims, array.attrs, array.encoding, coordinates, list(map(OPTIONS.get, _RULES))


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


MIRRORS = {xr.DataArray: DataArray, xr.Dataset: Dataset}
