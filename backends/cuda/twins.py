"""CuPy's functions beside NumPy's of the same names, and calls of NumPy's that are left to CuPy."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from . import device
from .device import is_device_array
from .memory import to_host

# These take their arguments in another order, have other defaults, or move data between the host and the device.
_UNLIKE = frozenset({"histogram2d", "histogramdd", "put", "ravel_multi_index", "from_dlpack", "load", "save"})

# Parameters that CuPy takes only on the device. Others, such as a shape or a count, it may want on the host.
_OPERANDS = frozenset({
    "a", "b", "v", "m", "x", "y", "x1", "x2", "xp", "fp", "arr", "array", "ar1", "ar2", "bins", "condition", "element",
    "test_elements", "values", "vals", "weights", "mask", "p", "src", "sorter", "prepend", "append",
})  # fmt: skip
_SEQUENCES = frozenset({"arrays", "tup", "keys", "condlist", "choicelist", "operands"})
_REFUSALS = (TypeError, ValueError, AttributeError, NotImplementedError)


def twins(cupy: Any) -> Iterator[tuple[Any, Any]]:
    """Each of CuPy's functions that means what one of NumPy's does, with that one."""
    for theirs, ours in ((cupy, np), *((getattr(cupy, name, None), getattr(np, name)) for name in ("linalg", "fft"))):
        for name in set(ours.__all__) - _UNLIKE:
            function, twin = getattr(theirs, "__dict__", {}).get(name), vars(ours).get(name)
            if callable(function) and callable(twin) and function is not twin and not isinstance(function, type):
                yield function, twin


def call_on_device(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """One of NumPy's functions, on operands from either side. CuPy does it if it can, and otherwise NumPy does."""
    return _either_side(function, _names(function, len(args)), args, kwargs)


def call_method(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """The same, for a method of the array that comes first. Its parameters are named as the function's are."""

    def method(array: Any, /, *rest: Any, **keywords: Any) -> Any:
        return getattr(array, name)(*rest, **keywords)

    return _either_side(method, _names(getattr(np, name, method), len(args)), args, kwargs)


def _either_side(function: Any, names: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not any(map(is_device_array, _leaves((args, kwargs)))):
        return function(*args, **kwargs)
    with suppress(*_REFUSALS):  # if the call itself is wrong, NumPy will say how
        return function(*map(_uploaded, names, args), **{name: _uploaded(name, x) for name, x in kwargs.items()})
    return _call_on_host(function, args, kwargs)


def _names(function: Any, count: int) -> list[str]:
    if isinstance(function, np.ufunc):
        return ["x"] * min(count, function.nin) + ["out"] * (count - function.nin)
    names: list[str] = []
    with suppress(ValueError):  # it has no signature
        for each in inspect.signature(function).parameters.values():
            names += [each.name] * (count if each.kind is each.VAR_POSITIONAL else 1)
    return [*names, *[""] * count][:count]


def _uploaded(name: str, value: Any) -> Any:
    if name in _SEQUENCES and type(value) in (list, tuple):
        return type(value)(_uploaded("x", item) for item in value)
    is_array = type(value) is np.ndarray or (type(value) in (list, tuple) and name in _OPERANDS)
    if not is_array or name not in _OPERANDS | _SEQUENCES or any(map(is_device_array, _leaves(value))):
        return value
    return device.upload(np.asarray(value))


def _call_on_host(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    copies = {id(leaf): (leaf, to_host(leaf)) for leaf in _leaves((args, kwargs)) if is_device_array(leaf)}
    args, kwargs = _mapped(lambda leaf: copies[id(leaf)][1] if id(leaf) in copies else leaf, (args, kwargs))
    result = function(*args, **kwargs)
    originals = {id(copy): original for original, copy in copies.values()}

    def on_device(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | np.generic) or leaf.dtype.kind not in "biufc":
            return leaf
        if id(leaf) not in originals:
            return device.upload(np.asarray(leaf))
        originals[id(leaf)][...] = device.upload(np.asarray(leaf))  # an `out`
        return originals[id(leaf)]

    if result is None and args and id(args[0]) in originals:  # such a function writes to its first argument
        on_device(args[0])
    return _mapped(on_device, result)


def _mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: _mapped(convert, item) for key, item in value.items()}
    if type(value) is list:
        return [_mapped(convert, item) for item in value]
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_mapped(convert, item) for item in value])
    return convert(value)


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, value)
    return found
