"""What a call from traced code does, by the kind of thing that is called."""

from __future__ import annotations

import builtins
import copy
import functools
import math
import sys
import typing
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, FunctionType, GenericAlias, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from . import (
    arrays,
    clone,
    draws,
    fallbacks,
    laps,
    lifting,
    lowering,
    mirrors,
    places,
    primitives,
    proxies,
    routing,
    scalars,
)
from .operands import Operand
from .trace import Trace, active

_PACKAGE = __name__.rsplit(".", 3)[0]

# These touch their arguments only through Python's protocols, and keep no state, so they run on symbols as they are.
_TRANSPARENT_BUILTINS = (
    "__build_class__ abs all any ascii bin bool callable chr classmethod delattr dict divmod enumerate "
    "filter format frozenset getattr hash hex iter len list locals map next oct ord property "
    "repr reversed round set setattr slice sorted staticmethod str sum tuple zip"
)
_TRANSPARENT = {id(getattr(builtins, name)) for name in _TRANSPARENT_BUILTINS.split()}
_TRANSPARENT |= {id(x) for x in (functools.reduce, partial, typing.cast, copy.copy, OrderedDict, deque, np.ndindex)}
_WITH_STATE = ("cache_info", "clear_cache", "explain")


def jit_class() -> type:
    return sys.modules[f"{__package__}.jit"].Jit  # type: ignore[no-any-return]


def is_transparent(value: Any) -> bool:
    if id(value) in _TRANSPARENT:
        return True
    kind = type(value)
    if kind is GenericAlias or (kind.__module__ == "typing" and not issubclass(kind, type)):
        return True  # for the annotations of inner functions
    if isinstance(value, type):
        return issubclass(value, BaseException) or value.__module__ in ("itertools", "operator")
    return type(value) is BuiltinFunctionType and value.__module__ == "_operator"


def callee_of(mirror: mirrors.Mirror) -> Callable[..., Any]:
    trace, value = mirror.trace, mirror.value
    kind, module = type(value), str(getattr(value, "__module__", ""))
    if kind in (MethodType, BuiltinFunctionType) and draws.is_draw(value.__self__, getattr(value, "__name__", "_")):
        return draws.method(mirror.lifted(getattr, "__self__"), mirror.lifted(getattr, "__name__"))
    if draws.is_seeder(value):
        return draws.seeder(mirror.pin())
    if kind is MethodType:
        return partial(mirror.lifted(getattr, "__func__"), mirror.lifted(getattr, "__self__"))
    if kind is partial:
        function, args, keywords = (mirror.lifted(getattr, name) for name in ("func", "args", "keywords"))
        return partial(function, *args, **keywords)
    if isinstance(value, jit_class()):
        return mirror.pin()._inline  # type: ignore[no-any-return]
    if id(value) in _LIFTED:
        mirror.pin()
        return partial(_LIFTED[id(value)], trace)
    if routing.knows(value):
        function = mirror.pin()
        return lambda *args, **kwargs: routing.route(function, args, kwargs)
    if (
        value is float
        or value is int
        or value is complex
        or (kind is BuiltinFunctionType and module in ("math", "cmath"))
    ):
        return partial(_on_numbers, mirror.pin())
    if kind is FunctionType and module == "dataclasses" and value.__name__ == "replace":
        mirror.pin()
        return partial(_replace, trace)
    if kind is FunctionType and value.__globals__.get("__name__", "").startswith(f"{_PACKAGE}.dsl."):
        return partial(_call_ours, mirror.pin())
    if kind is FunctionType and not clone.is_library(trace, value) and not places.uses(value.__code__, "DELETE_GLOBAL"):
        return clone.clone_of(mirror)
    if isinstance(value, type) and _is_plain_class(trace, value):
        return partial(_construct, trace, value)
    if isinstance(value, type) and lifting.is_plain_tuple(value):
        return value
    owner, method = mirrors.class_member(kind.__mro__, "__call__")
    if (
        type(method) is FunctionType
        and not clone.is_library(trace, method)
        and owner.__module__.partition(".")[0] != _PACKAGE
    ):
        return mirror.bound(owner, method, "__call__")  # type: ignore[no-any-return]
    return lambda *args, **kwargs: fallbacks.call_foreign(mirror.proxy, args, kwargs)


def _call_ours(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """numfuse's own functions know traced values."""
    given, named = routing.plain(args), {name: routing.plain(value) for name, value in kwargs.items()}
    if function.__name__ in _WITH_STATE or any(map(proxies.is_proxy, routing.leaves((given, named)))):
        return fallbacks.call_foreign(function, args, kwargs)
    return function(*given, **named)


def _on_numbers(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if function is math.prod:
        return function(*args, **kwargs)
    if len(args) == 1 and type(args[0]) in (float, np.float64) and not kwargs:
        return function(*args)
    args = routing.plain(args)
    found = list(routing.leaves((args, kwargs)))
    if any(map(proxies.is_proxy, found)) or any(hasattr(leaf, "__next__") for leaf in found):
        return function(*args, **kwargs)
    if any(type(leaf) is arrays.Traced for leaf in found):
        return fallbacks.call_on_scalars(function, args, kwargs)
    return scalars.calculate(function, *args, **kwargs)


def _is_plain_class(trace: Trace, kind: type) -> bool:
    is_made_plainly = (
        type(kind).__call__ is type.__call__ and mirrors.class_member(kind.__mro__, "__new__")[0] is object
    )
    return kind is SimpleNamespace or (
        is_made_plainly and not clone.is_library(trace, kind) and not hasattr(kind, "__del__")
    )


def _construct(trace: Trace, kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """An instance that lives in its mirror, so that arrays held by a passing object are never stored."""
    if trace.eager or (kind.__init__ is object.__init__ and (args or kwargs)) or (kind is SimpleNamespace and args):
        return fallbacks.call_foreign(kind, args, kwargs)
    mirror = mirrors.Mirror(trace, None, kind.__new__(kind))
    proxy = mirror.new_proxy()
    if kind is SimpleNamespace:
        mirror.known.update(kwargs)
    else:
        mirror.bound(*mirrors.class_member(kind.__mro__, "__init__"), "__init__")(*args, **kwargs)
    return proxy


def _replace(trace: Trace, instance: Any, /, **changes: Any) -> Any:
    import dataclasses

    kind = type(proxies.peek(instance))
    fields = getattr(kind, "__dataclass_fields__", None)
    if fields is None or len(dataclasses.fields(kind)) != len(fields) or not all(f.init for f in fields.values()):
        return fallbacks.call_foreign(dataclasses.replace, (instance,), changes)
    kept = {name: getattr(instance, name) for name in fields if name not in changes}
    return lifting.lift(trace, trace.tape.constant(kind))(**kept, **changes)


def is_index_trick(value: Any) -> bool:
    return any(value is trick for trick in (np.s_, np.index_exp, np.r_, np.c_, np.mgrid, np.ogrid))


def index_trick(trace: Trace, trick: Any, key: Any) -> Any:
    if trick is np.s_ or trick is np.index_exp:
        return trick[key]
    if trace.eager:
        return trick[lowering.real(key)]
    parts = [lowering.real(part) if type(part) is slice else part for part in (key if type(key) is tuple else (key,))]
    key = tuple(parts) if type(key) is tuple else parts[0]
    if trick.__getitem__ in routing.TABLE:
        return routing.route(trick.__getitem__, (key,), {})
    return fallbacks.call_foreign(trick.__getitem__, (key,), {})


# Builtins that must see through symbols


def _real_class(value: Any) -> type:
    return type(proxies.peek(value)) if proxies.is_proxy(value) or not isinstance(value, Operand) else value.__class__


def _classes(value: Any) -> Any:
    return tuple(map(_classes, value)) if type(value) is tuple else proxies.peek(value)


def _isinstance(trace: Trace, value: Any, classes: Any) -> bool:
    if isinstance(value, Operand):
        return issubclass(value.__class__, _classes(classes))
    return isinstance(proxies.peek(value), _classes(classes))


def _hasattr(trace: Trace, value: Any, name: str) -> bool:
    if isinstance(value, Operand):
        return hasattr(value.__class__, name)
    return (proxies.is_proxy(value) and hasattr(_real_class(value), name) and name.startswith("__")) or hasattr(
        value, name
    )


def _issubclass(trace: Trace, kind: Any, classes: Any) -> bool:
    return issubclass(proxies.peek(kind), _classes(classes))


def _type(trace: Trace, *args: Any) -> Any:
    frame = places.user_frame()
    if len(args) != 1 or frame is None:
        return fallbacks.call_foreign(type, args, {})
    return clone.class_for(trace, _real_class(args[0]), frame.f_code)


class Super:
    """`super()` on a proxy."""

    def __init__(self, kind: type, instance: Any) -> None:
        object.__setattr__(self, "bound_to", (kind, instance))

    def __getattribute__(self, name: str) -> Any:
        kind, instance = object.__getattribute__(self, "bound_to")
        mirror = proxies.mirror_of(instance)
        order = type(mirror.value).__mro__
        owner, member = mirrors.class_member(order[order.index(kind) + 1 :], name)
        if member is mirrors.MISSING:
            raise AttributeError(f"'super' object has no attribute {name!r}")
        return mirror.bound(owner, member, name)


def _super(trace: Trace, *args: Any) -> Any:
    frame = places.user_frame()
    if not args and frame is not None:
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    kind, instance = proxies.peek(args[0]), args[1]
    if not proxies.is_proxy(instance):
        return super(kind, instance)
    if isinstance(proxies.peek(instance), type):
        return fallbacks.call_foreign(super, args, {})
    return Super(kind, instance)


def _extreme(function: Callable[..., Any], trace: Trace, *args: Any, **kwargs: Any) -> Any:
    """`min` and `max` of computed numbers, with no branch if the result's type hardly depends on the winner."""
    numbers = args[0] if len(args) == 1 and type(args[0]) in (list, tuple) else args
    is_computed = [
        x._scalar if type(x) is arrays.Traced else type(x) is scalars.Number and x._ref.late for x in numbers
    ]
    if kwargs or len(numbers) < 2 or not any(is_computed) or not trace.tape.recording:
        return function(*args, **kwargs)
    kinds = {_real_class(x) for x in numbers}
    if kinds == {float, np.float64}:
        trace.mixes_floats = True
    elif len(kinds) > 1 or not issubclass(next(iter(kinds)), (int, float, np.integer, np.floating)):
        return function(*args)
    elif issubclass(kinds.pop(), np.generic) and not trace.mixes_floats:
        beats = np.less if function is min else np.greater
        best: Any = primitives.as_traced(numbers[0])
        for number in numbers[1:]:
            best = np.where(beats(number, best), number, best)
        return best[()]
    return fallbacks.call_on_scalars(function, tuple(numbers), {})


def _pow(trace: Trace, *args: Any, **kwargs: Any) -> Any:
    """Python asks only the base of a modular power."""
    return pow(*args) if len(args) == 2 and not kwargs else _on_numbers(pow, *args, **kwargs)


def _globals(trace: Trace) -> Any:
    frame = places.user_frame()
    assert frame is not None
    trace.go_eager("globals")
    fallbacks.settle(trace)
    clone.refresh(trace)
    namespace: Any = frame.f_builtins
    return namespace.ref.value if type(namespace) is clone.Namespace else frame.f_globals


def _vars(trace: Trace, *args: Any) -> Any:
    frame = places.user_frame()
    return args[0].__dict__ if args or frame is None else frame.f_locals


def _evaluate(function: Callable[..., Any], trace: Trace, source: Any, *scopes: Any) -> Any:
    """`eval` and `exec` are traced like the code around them, unless they are given scopes of their own."""
    frame = places.user_frame()
    if scopes or frame is None:
        return fallbacks.call_foreign(function, (source, *scopes), {})
    return function(lowering.real(source), frame.f_globals, frame.f_locals)


def _errstate(trace: Trace, **settings: Any) -> Any:
    """Kernels raise no floating-point errors, so NumPy takes over if the code asks for them."""
    if not all(action in ("ignore", "warn", None) for action in settings.values()):
        trace.go_eager("numpy.errstate")
    return np.errstate(**lowering.real(settings))


def _deepcopy(trace: Trace, value: Any, memo: Any = None) -> Any:
    if isinstance(value, Operand) and active.get() is trace:
        return copy.copy(value)
    return fallbacks.call_foreign(copy.deepcopy, (value, memo), {})


_LIFTED: dict[int, Callable[..., Any]] = {
    id(isinstance): _isinstance,
    id(hasattr): _hasattr,
    id(issubclass): _issubclass,
    id(type): _type,
    id(min): partial(_extreme, min),
    id(max): partial(_extreme, max),
    id(pow): _pow,
    id(range): lambda trace, *args: laps.counted(trace, *args),
    id(super): _super,
    id(globals): _globals,
    id(eval): partial(_evaluate, eval),
    id(exec): partial(_evaluate, exec),
    id(vars): _vars,
    id(np.errstate): _errstate,
    id(copy.deepcopy): _deepcopy,
}
