"""Sends a NumPy call to what it means on symbols: a row of the table. A call that has none is an exit."""

from __future__ import annotations

import inspect
import operator
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from types import BuiltinFunctionType, FunctionType
from typing import Any, TypeVar

import numpy as np

from ...kernels.ir.graph import DType
from ...kernels.ir.lengths import Length
from ...kernels.ir.ops import DTYPES
from .symbols import NotCompiled, Symbol, leaves, plain
from .trace import active

Composite = TypeVar("Composite", bound=Callable[..., Any])

TABLE: dict[Any, Callable[..., Any]] = {}
NAMED: defaultdict[str, dict[str, Callable[..., Any]]] = defaultdict(dict)  # by function, and then by module
DISPATCHED = type(np.sum)

_COMPILED = {dtype: dtype for dtype in DTYPES}
_SETTINGS = (int, Length, float, complex, str, bool, type(None), type(...), range, slice, np.ufunc, type(np._NoValue))
_CLASSES = (bool, int, float, complex, str, bytes, object, np.ndarray)  # that NumPy takes as they are
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray)


class Routed(Symbol):
    """A symbol that NumPy's functions take. Of a call's operands, the one with the highest priority answers it."""

    __slots__ = ()
    _priority = 0

    def _answer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return compile_call(function, args, kwargs)

    def _is_hosts(self) -> bool | None:
        """Whether it is NumPy's array and not CuPy's, if that is settled."""
        return None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return route(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return route(function, args, kwargs)


def implements(*functions: Any) -> Callable[[Composite], Composite]:
    """Registers a function over traced arrays as the meaning of NumPy's `functions`, or of a ufunc method's name."""

    def register(composite: Composite) -> Composite:
        TABLE.update(dict.fromkeys(functions, composite))
        return composite

    return register


def implements_named(*names: str) -> Callable[[Composite], Composite]:
    """`implements`, for Python functions such as "scipy.special.softmax", whose library is not to be imported."""

    def register(composite: Composite) -> Composite:
        for module, _, function in (name.rpartition(".") for name in names):
            NAMED[function][module] = composite
        return composite

    return register


def composite_of(function: Any) -> Callable[..., Any] | None:
    if type(function) is FunctionType:
        for module, composite in NAMED.get(function.__name__, {}).items():
            is_the_librarys = str(function.__module__).startswith(module)
            if is_the_librarys and getattr(sys.modules.get(module), function.__name__, None) is function:
                return composite
    return TABLE.get(function)


def route(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """One call of the user's, or of a composite's. Where no region is being evaluated, it is simply made."""
    if (trace := active.get()) is None:
        return function(*args, **kwargs)
    try:
        dtype = _dtype_for_lists(function, args, kwargs)
        args = (
            (plain(args[0]), plain(args[1]), plain(args[2], dtype))
            if function is operator.setitem
            else plain(args, dtype)
        )
        kwargs = {name: plain(value, dtype) for name, value in kwargs.items()}
        found = list(leaves((args, kwargs)))
        routed = [leaf for leaf in found if issubclass(type(leaf), Routed)]
        first = max(routed, key=operator.attrgetter("_priority"), default=None)
        if first is not None and first._priority > 0:
            return first._answer(function, args, kwargs)
        if any(map(is_opaque, found)):
            raise NotCompiled
        if first is None or first._priority < 0:
            return TABLE[Routed](function, args, kwargs)
        earlier = len(trace.storages)
        result = compile_call(function, args, kwargs)
        if trace.on_device:
            _take_side(trace.storages[earlier:], {leaf._is_hosts() for leaf in routed})
        return result
    except NotCompiled as refusal:
        if refusal.step is None:  # the outermost call is the one that the user wrote
            refusal.what = name_of(function)
        raise


def _take_side(made: list[Any], sides: set[bool | None]) -> None:
    """What a call makes is CuPy's if an operand is, and NumPy's if all are, whatever its values come from."""
    for storage in made:
        if storage.ref is None and (False in sides or sides == {True}):
            storage.is_hosts = False not in sides


def _dtype_for_lists(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Where NumPy converts a list straight to a dtype, going through the list's own dtype could lose digits."""
    if function is operator.setitem:
        return getattr(args[0], "dtype", None)
    if isinstance(function, type):
        return function if issubclass(function, np.generic) else None
    is_conversion = any(function is each for each in _CONVERSIONS)
    return plain(args[1] if len(args) > 1 else kwargs.get("dtype")) if is_conversion else None


def compile_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is np.where and len(args) == 1:
        function = np.nonzero
    if isinstance(function, np.ufunc) and function not in TABLE:
        return TABLE[np.ufunc](function, args, kwargs)
    if method := ufunc_method(function):
        function, args = method, (function.__self__, *args)
    implementation = composite_of(function)
    if implementation is None or not binds(implementation, len(args), tuple(kwargs)):
        raise NotCompiled
    return implementation(*args, **kwargs)


@cache
def binds(implementation: Callable[..., Any], positional: int, keywords: tuple[str, ...]) -> bool:
    """A composite declares the parameters that it models, so any other argument sends the call to NumPy."""
    try:
        inspect.signature(implementation).bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def ufunc_method(function: Any) -> str | None:
    is_method = type(function) is BuiltinFunctionType and isinstance(function.__self__, np.ufunc)
    return function.__name__ if is_method else None


def knows(function: Any) -> bool:
    """Whether a call of `function` is to be routed here."""
    if type(function) in (np.ufunc, DISPATCHED) or ufunc_method(function):
        return True
    return type(function) in (type, FunctionType, BuiltinFunctionType) and composite_of(function) is not None


def is_opaque(value: Any) -> bool:
    """Whether only the value's own library knows what NumPy's functions mean on it."""
    kind = type(value)
    if kind is np.ndarray or issubclass(kind, np.generic):
        return not is_compiled(value.dtype) and kind is not np.str_
    if kind in (tuple, list):
        return any(map(is_opaque, value))
    if issubclass(kind, type):
        return not (any(value is each for each in _CLASSES) or issubclass(value, np.generic | np.dtype))
    return not (kind in _SETTINGS or issubclass(kind, Routed | np.dtype))


def compiled_dtype(dtype: Any) -> DType:
    """The dtype that kernels use for `dtype`. Raises `NotCompiled` if there is none."""
    given = np.dtype(dtype)
    if given not in _COMPILED or given.metadata:
        raise NotCompiled
    return _COMPILED[given]


def native(dtype: Any) -> DType:
    """`dtype` in the machine's byte order."""
    given: DType = np.dtype(dtype)
    return given if given.isnative else given.newbyteorder()


def is_compiled(dtype: DType) -> bool:
    return dtype.kind in "biufc" and native(dtype) in _COMPILED and not dtype.metadata


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", type(function).__name__)
    module = getattr(function, "__module__", None)
    if isinstance(owner, np.ufunc):
        return f"numpy.{owner.__name__}.{function.__name__}"
    return name if module in (None, "builtins", "_operator", "__main__") else f"{module}.{name}"
