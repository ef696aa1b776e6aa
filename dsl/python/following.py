"""Whether a call that is left to CPython should go to a compiled version of its callee."""

from __future__ import annotations

import sys
from functools import partial
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..array.arrays import Traced
from ..array.operands import Operand
from .bytecode.reader import IS_KNOWN_VERSION, listing_of
from .containers import OutsideDict, OutsideList
from .objects import Bound, Instance, Outside

LARGE = 10_000  # elements
MOST_SEARCHED = 200  # items and attributes, in looking for an array

# Code that names one of these needs one frame from its start to its end.
_NEEDS_ONE_FRAME = frozenset({"breakpoint", "set_trace", "exec", "settrace"})
# Code that names one of these must be called by CPython itself, since the portable dispatcher has frames of its own.
_READS_ITS_CALLER = frozenset({"_getframe", "f_back"})


def is_compilable(function: Any) -> bool:
    """Whether the function's body can be cut into regions."""
    if type(function) is not FunctionType or not IS_KNOWN_VERSION:
        return False
    code = function.__code__
    runs_later = code.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)
    return not runs_later and _NEEDS_ONE_FRAME.isdisjoint(code.co_names)


def package_of(function: Any) -> str:
    function = function.func if type(function) is partial else getattr(function, "__func__", function)
    name = getattr(function, "__globals__", {}).get("__name__") or getattr(function, "__module__", "")
    return str(name).partition(".")[0]


def is_worth_following(function: FunctionType, arguments: list[Any], home: str) -> bool:
    """The user's own helpers are, if they may meet an array or hold a loop. A library's are, given a large array."""
    if not _READS_ITS_CALLER.isdisjoint(function.__code__.co_names):
        return False
    package, largest = package_of(function), _largest_array(arguments)
    if package == home:
        names = [name for name in function.__code__.co_names if name in function.__globals__]
        return (
            largest > 0
            or any(_may_lead_to_arrays(function.__globals__[name], function) for name in names)
            or bool(function.__closure__)
            or bool(listing_of(function.__code__).heads)
        )
    return (
        largest >= LARGE
        and package not in sys.stdlib_module_names
        and package not in (__name__.partition(".")[0], "numpy", "cupy")
    )


def _may_lead_to_arrays(value: Any, function: FunctionType) -> bool:
    if type(value) is ModuleType:
        return value.__name__.partition(".")[0] not in sys.stdlib_module_names
    return value is not function and not isinstance(value, int | float | complex | str | type(len))


def _largest_array(arguments: list[Any]) -> int:
    """Among the arguments and what they hold, as far as a short look can tell."""
    pending, largest = list(arguments), 0
    for _ in range(MOST_SEARCHED):
        if not pending:
            break
        value = pending.pop(0)
        kind = type(value)
        if kind in (Outside, OutsideList, OutsideDict) or (kind is Instance and value.ref is not None):
            pending.insert(0, value.ref.value)
        elif kind is Traced or kind is np.ndarray:
            largest = max(largest, value.size if value.ndim else 0)
        elif issubclass(kind, Operand | np.ndarray) or (hasattr(kind, "__array_ufunc__") and hasattr(kind, "ndim")):
            largest = max(largest, int(not issubclass(value.__class__, np.generic | int | float | complex)))
        elif kind is Instance or kind is Bound or kind is MethodType:
            pending += (
                value._fields.values() if kind is Instance else [value.owner if kind is Bound else value.__self__]
            )
        elif kind in (tuple, list, dict) or issubclass(kind, tuple):
            pending += [item for item, _ in zip(value.values() if kind is dict else value, range(16), strict=False)]
        elif kind.__dictoffset__ and not issubclass(kind, type | ModuleType | FunctionType):
            pending.append(object.__getattribute__(value, "__dict__"))
    return largest
