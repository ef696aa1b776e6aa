"""Sends a NumPy call to whoever can do it: the tracer, a composite, or NumPy itself."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator
from functools import cache
from types import BuiltinFunctionType, FunctionType
from typing import Any, TypeVar

import numpy as np

from . import arrays, elementwise, fallbacks, lifting, lowering, masks, memo, primitives, proxies, scalars
from .operands import Operand
from .trace import NotCompiled, Symbol, Trace, active, begin_operation

Composite = TypeVar("Composite", bound=Callable[..., Any])

TABLE: dict[Any, Callable[..., Any]] = {}
DISPATCHED = type(np.sum)
MOST_JOINED = 100  # pieces that are computed already; for more, planning their copies costs too much

# On plain numbers these give a plain number, which Python code then goes on to use.
_ON_NUMBERS = (
    np.sum, np.prod, np.max, np.min, np.amax, np.amin, np.mean, np.any, np.all, np.argmax, np.argmin, np.clip,
    np.round, np.around, np.isclose, np.allclose, np.array_equal, np.dot, np.linalg.norm, np.sinc, np.real, np.imag,
)  # fmt: skip
_WRITERS = (operator.setitem, np.ndarray.sort, np.ndarray.partition, np.ndarray.put, np.ndarray.fill)
_OPERANDS_OF_METHOD = {"reduce": 1, "accumulate": 1, "reduceat": 2, "outer": 2}
_TABLE_MAKERS = (
    "triu_indices", "tril_indices", "diag_indices", "hanning", "hamming", "blackman", "bartlett", "kaiser", "fftfreq",
    "rfftfreq", "leggauss", "hermgauss", "laggauss", "chebgauss",
)  # fmt: skip
_JOINERS = (np.array, np.asarray, np.stack, np.concatenate, np.vstack, np.hstack, np.column_stack)
_FILE_WRITERS = (np.save, np.savez, np.savez_compressed, np.savetxt)


def implements(*functions: Any) -> Callable[[Composite], Composite]:
    """Registers a function over traced arrays as the meaning of NumPy's `functions`, or of a ufunc method's name."""

    def register(composite: Composite) -> Composite:
        TABLE.update(dict.fromkeys(functions, composite))
        return composite

    return register


def leaves(value: Any) -> Iterator[Any]:
    """Everything in nested tuples, lists and dicts."""
    kind: Any = type(value)
    if kind is dict or issubclass(kind, tuple | list):
        for item in value.values() if kind is dict else value:
            if type(item) in (tuple, list, dict) or issubclass(type(item), tuple):
                yield from leaves(item)
            else:
                yield item
    else:
        yield value


def plain(value: Any, keep_selections: bool = False) -> Any:
    """`value` in the terms that composites know: traced arrays and numbers of this trace, and plain Python."""
    kind = type(value)
    if kind is slice:
        return lowering.real(value)
    if kind is tuple or kind is list:
        return kind([plain(item, keep_selections) for item in value])
    if not issubclass(kind, Symbol):
        return tuple(plain(item, keep_selections) for item in value) if issubclass(kind, tuple) else value
    trace = active.get()
    if trace is not None and proxies.trace_of(value) is not trace:
        return plain(lifting.lift(trace, trace.tape.constant(lowering.real(value))))
    if kind is masks.Selection:
        return value if keep_selections and masks.is_lazy(value) else plain(value._resolve())
    if issubclass(kind, proxies.Proxy):
        opened = proxies.mirror_of(value).opened()
        return opened if opened is value else plain(opened, keep_selections)
    return value


def is_opaque(value: Any) -> bool:
    """Whether only the value's own library knows what NumPy's functions mean on it."""
    kind = type(value)
    if kind is np.ndarray or issubclass(kind, np.generic):
        return not primitives.is_compiled(value.dtype) and not issubclass(kind, str)
    if issubclass(kind, Operand):
        return False
    if kind in (tuple, list):
        return any(map(is_opaque, value))
    return not issubclass(kind, _SETTINGS)


_SETTINGS = (int, float, complex, str, type(None), type(...), type, np.dtype, range, slice, np.ufunc, type(np._NoValue))


def plainly(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls `function` on real values, with no trace."""
    return function(*map(lowering.real, args), **(lowering.real(kwargs) if kwargs else kwargs))


def route(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], method: str | None = None) -> Any:
    """One NumPy call of the user's, or of a composite's. With `method`, it was written `args[0].method(...)`."""
    trace = begin_operation()
    if trace is not None:
        operands = (*args, *kwargs, *kwargs.values())
        return memo.remembered(trace, (function, len(args)), operands, dispatch, trace, function, args, kwargs)
    if method is not None:
        return plainly(getattr(lowering.real(args[0]), method), args[1:], kwargs)
    return plainly(function, args, kwargs)


def dispatch(trace: Trace, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    trace.depth += 1
    try:
        given = plain(args, keep_selections=True)
        named = {name: plain(value, keep_selections=True) for name, value in kwargs.items()}
        found = list(leaves((given, named)))
        if any(map(is_opaque, found)):
            return fallbacks.call_foreign(function, args, kwargs)
        scalars.check_mixture(trace, found)
        if any(map(masks.is_lazy, found)):
            try:
                return masks.call(trace, function, given, named)
            except NotCompiled:
                return dispatch(trace, function, plain(given), {name: plain(value) for name, value in named.items()})
        has_arrays = any(type(leaf) in (arrays.Traced, np.ndarray) for leaf in found)
        if not has_arrays and _gives_number(function, given, named):
            return scalars.calculate(function, *given, **named)
        try:
            return compile_call(trace, function, given, named)
        except NotCompiled:
            pass
        return _hand_to_numpy(trace, function, given, named)
    finally:
        trace.depth -= 1


def _hand_to_numpy(trace: Trace, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """As a step of the tape where the result's shape is known, and otherwise as a force."""
    method = _ufunc_method(function)
    if function in _WRITERS or method == "at":
        return fallbacks.call_library(trace, function, args, kwargs, writes=True)
    if method or isinstance(function, np.ufunc):
        data = _OPERANDS_OF_METHOD[method] if method else function.nin
        writes = "out" in kwargs or any(type(x) is arrays.Traced for x in args[data:])
        # The axes settle the result's shape.
        args = (
            *args[:data],
            *(x if type(x) is arrays.Traced and not x._scalar else lowering.real(x) for x in args[data:]),
        )
        kwargs |= {name: lowering.real(kwargs[name]) for name in ("axis", "axes", "keepdims") if name in kwargs}
        return fallbacks.call_library(trace, function, args, kwargs, writes)
    if _is_pure(function, list(leaves((args, kwargs)))):
        return fallbacks.call_library(trace, function, lowering.real(args), lowering.real(kwargs), writes=False)
    if getattr(function, "__objclass__", None) is np.ndarray and args:
        function = getattr(args[0].__class__, function.__name__)  # a scalar has methods of its own
    return fallbacks.call_foreign(function, args, kwargs)


def _ufunc_method(function: Any) -> str | None:
    is_method = type(function) is BuiltinFunctionType and isinstance(function.__self__, np.ufunc)
    return function.__name__ if is_method else None


def _gives_number(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if isinstance(function, np.ufunc) or (isinstance(function, type) and issubclass(function, np.generic)):
        return not any(type(x) in (list, tuple, range) for x in args) and getattr(function, "signature", None) is None
    if function not in _ON_NUMBERS or not list(leaves(args)):  # the mean of nothing warns, at every call
        return False
    samples = [[_sample(x) for x in args], {name: _sample(value) for name, value in kwargs.items()}]
    with np.errstate(all="ignore"):
        return np.isscalar(function(*samples[0], **samples[1]))  # type: ignore[arg-type]


def _sample(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_sample, value))
    return value._ref.value if type(value) is scalars.Number else value


def knows(function: Any) -> bool:
    """Whether a call of `function` is to be routed here."""
    if type(function) in (np.ufunc, DISPATCHED) or _ufunc_method(function):
        return True
    return isinstance(function, type | FunctionType | BuiltinFunctionType) and (
        function in TABLE or _makes_table(function)
    )


def _makes_table(function: Any) -> bool:
    return function.__name__ in _TABLE_MAKERS and str(function.__module__).startswith("numpy")


def _is_pure(function: Any, found: list[Any]) -> bool:
    """Whether this is a call on numbers alone, which gives the same whenever they are the same."""
    is_known = (
        not isinstance(x, Symbol | np.ndarray) or (type(x) is scalars.Number and not x._ref.late) for x in found
    )
    return all(is_known) and knows(function) and function not in _FILE_WRITERS


def _is_computed(value: Any) -> bool:
    return type(value) is scalars.Number or (type(value) is arrays.Traced and value._storage.node is None)


def compile_call(trace: Trace, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is np.where and len(args) == 1:
        function = np.nonzero
    if function in _JOINERS and "out" not in kwargs and sum(map(_is_computed, leaves(args))) > MOST_JOINED:
        return fallbacks.call_on_tape(trace, function, args, kwargs, writes=False)
    if isinstance(function, np.ufunc) and elementwise.rows_of(function):
        return elementwise.call(trace, function, args, kwargs)
    if method := _ufunc_method(function):
        function, args = method, (function.__self__, *args)
    implementation = TABLE.get(function)
    if implementation is None or not _binds(implementation, len(args), tuple(kwargs)):
        raise NotCompiled
    return implementation(*args, **kwargs)


@cache
def _binds(implementation: Callable[..., Any], positional: int, keywords: tuple[str, ...]) -> bool:
    """A composite declares the parameters that it models, so any other argument sends the call to NumPy."""
    try:
        inspect.signature(implementation).bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True
