"""Traced values as duck arrays, which xarray computes on as it does on any other library's."""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np

from ..array import NotCompiled, Traced
from ..array.scalars import PYTHON_NUMBERS
from ..array.symbols import leaves
from ..operators import Operator, install_operators
from .wrappers import Wrapper


class Duck:
    """A traced array says that it is an ndarray, which would make xarray convert it. This does not."""

    def __init__(self, value: Any) -> None:
        self.value = value

    # xarray knows a duck array by a protocol, and from Python 3.12 on, a protocol does not ask `__getattr__`.
    shape, dtype, real, imag = (
        property(methodcaller("__getattr__", name)) for name in ("shape", "dtype", "real", "imag")
    )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise NotCompiled

    def __bool__(self) -> bool:
        raise NotCompiled

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if any(map(_is_xarrays, inputs)):
            return NotImplemented
        return _through(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function is np.result_type:
            return function(*(x.dtype if type(x) is Duck else x for x in args))
        return _through(function, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if self.value.__class__ in PYTHON_NUMBERS and name in ("dtype", "ndim", "shape"):  # or ufuncs would decline it
            return getattr(np.zeros((), self.value.__class__), name)
        found = getattr(self.value, name)
        is_method = callable(getattr(np.ndarray, name))
        return (lambda *args, **kwargs: _through(found, *args, **kwargs)) if is_method else _wrapped(found)

    def __getitem__(self, key: Any) -> Any:
        return _wrapped(self.value[_unwrapped(key)])


def _is_xarrays(value: Any) -> bool:
    return type(value).__module__.startswith("xarray")


def _wrapped(value: Any) -> Any:
    return Duck(value) if type(value) is Traced or isinstance(value, Wrapper) else value


def _unwrapped(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_unwrapped, value))
    return value.value if type(value) is Duck else value


def _through(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if any(map(_is_xarrays, leaves((args, kwargs)))):
        raise NotCompiled
    return _wrapped(function(*_unwrapped(args), **{name: _unwrapped(value) for name, value in kwargs.items()}))


def _operate(each: Operator, *operands: Any) -> Any:
    if not any(map(_is_xarrays, operands[1:])):
        return _through(each.function, *operands)
    # What the real value would do: a Python number declines, and an array calls the ufunc.
    return NotImplemented if operands[0].value.__class__ in PYTHON_NUMBERS else each.ufunc(*operands)


install_operators(Duck, _operate)
