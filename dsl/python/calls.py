"""What a call does, by the kind of thing that is called. Whatever is not named here is an exit."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from functools import partial
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import BuiltinFunctionType
from typing import Any, TypeVar

import numpy as np

from ...kernels.ir.graph import Constant, Input, Result
from ...kernels.ir.regions import beneath
from ...kernels.passes.subgraphs import call_of
from ..array import routing
from ..array.arrays import Traced
from ..array.operands import Foreign, Method, Operand
from ..array.primitives import as_traced
from ..array.scalars import as_numbers
from ..array.symbols import Exit, NotCompiled, Symbol, leaves
from ..array.trace import current_trace
from ..array.windows import axis_order
from ..tape.dispatcher import Dispatcher
from ..tape.steps import MISSING
from . import draws
from .attributes import attribute, bound, class_of, member
from .lifting import BY_LIBRARY, C_METHODS, RULES, is_plain_tuple
from .objects import Bound, Evaluation, Function, Instance, Partial, Silence, fixed, opened, read
from .protocols import mapping

Rule = TypeVar("Rule", bound=Callable[..., Any])

_PYTHONS_OWN = ("builtins", "collections", "_collections", "itertools", "operator")  # modules

_KEEP_CLASS = frozenset({
    "argmax", "argmin", "astype", "copy", "dot", "empty_like", "flatten", "full_like", "gradient", "nan_to_num",
    "ones_like", "ravel", "repeat", "reshape", "roll", "take", "tile", "zeros_like",
})  # fmt: skip

_RULED: list[Any] = []  # keeps the keys of `RULES` alive, so that their ids stay theirs


def evaluates(*functions: Any) -> Callable[[Rule], Rule]:
    """Puts `functions` on the allow-list. The rule takes the machine and then the call's arguments, unopened."""

    def register(rule: Rule) -> Rule:
        _RULED.extend(functions)
        RULES.update(dict.fromkeys(map(id, functions), rule))
        return rule

    return register


def call(machine: Evaluation, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    callee = opened(callee)
    kind = type(callee)
    if kind is Bound:
        return call(machine, callee.function, (callee.owner, *args), kwargs)
    if kind is Function:
        if _is_offered(callee, args):
            return routing.route(machine.tape.check_identity(callee.ref), args, kwargs)
        return machine.inline(callee, args, kwargs)
    if kind is Method:
        return _in_class_of(callee.owner, callee.name, _as_symbols(callee(*args, **kwargs)), kwargs)
    if kind is Partial:
        return call(machine, callee.function, (*callee.args, *args), callee.kwargs | kwargs)
    if kind is Silence:
        if kwargs or any(each is not None for each in args):  # it is a decorator here
            raise Exit("numpy.errstate")
        return None
    if draw := draws.rule_for(machine, callee, args):
        return draw(*args[1:], **kwargs)
    if kind is Instance:
        return _call_instance(machine, callee, args, kwargs)
    if issubclass(kind, Symbol):
        raise TypeError("the object is not callable")
    if rule := RULES.get(id(callee)):
        return rule(machine, *args, **kwargs)
    if issubclass(kind, Dispatcher):
        return callee._inline(machine, args, kwargs)
    if routing.knows(callee):
        result = _as_symbols(routing.route(callee, args, kwargs))
        return _in_class_of(args[0], callee.__name__, result, kwargs) if args and callee is not np.copy else result
    if kind in C_METHODS and args:
        return _call_method(machine, callee, opened(args[0]), args[1:], kwargs)
    if issubclass(kind, type):
        return _construct(machine, callee, args, kwargs)
    raise _unknown(callee)


def _unknown(callee: Any) -> Exit:
    """Tidying up, raising and handling Python's own containers are no fallbacks: NumPy has no part in them."""
    owner = getattr(callee, "__objclass__", callee)
    is_pythons = getattr(owner, "__module__", None) in _PYTHONS_OWN
    is_error_or_enum = isinstance(callee, type) and issubclass(callee, BaseException | Enum)
    name = routing.name_of(callee)
    return Exit(name) if (is_pythons and callee is not print) or is_error_or_enum else NotCompiled(name)


def _is_offered(function: Function, args: tuple[Any, ...]) -> bool:
    """A function of a library that has arrays of its own, such as `xr.where`, is left to the symbols for those."""
    if function.ref is None or str(function.ref.value.__module__).partition(".")[0] not in BY_LIBRARY:
        return False
    return any(isinstance(x, Foreign) for x in map(opened, args))


def _as_symbols(result: Any) -> Any:
    """A composite may give a real array that depends on nothing. Each call must have a new one."""
    if type(result) is np.ndarray:
        return as_traced(result)
    if type(result) in (tuple, list) and any(type(leaf) is np.ndarray for leaf in leaves(result)):
        return type(result)(map(_as_symbols, result))
    return as_numbers(result)


def _in_class_of(source: Any, name: str, result: Any, kwargs: dict[str, Any]) -> Any:
    """NumPy's copies of a memory map are of its class, although they map nothing."""
    is_of_map = name in _KEEP_CLASS and opened(source).__class__ is np.memmap
    if is_of_map and "out" not in kwargs and opened(kwargs.get("subok", True)):
        for leaf in leaves(result):
            if type(leaf) is Traced and leaf._storage.ref is None and not leaf._scalar:
                leaf._storage.kind = np.memmap
    return result


def _call_instance(machine: Evaluation, callee: Instance, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if callee.kind is partial and callee.ref is not None:
        function, given = fixed(machine, callee.ref, "func"), read(machine, getattr, callee.ref, "args")._opened()
        if any(type(each.ref.value).__name__ == "_PlaceholderType" for each in given):
            raise Exit("functools.Placeholder")
        return call(
            machine, function, (*given, *args), mapping(read(machine, getattr, callee.ref, "keywords")) | kwargs
        )
    method = member(machine, callee.kind, "__call__")
    if type(method) is not Function and not isinstance(method, Dispatcher):
        raise _unknown(callee.ref.value if callee.ref else callee.kind)
    return call(machine, method, (callee, *args), kwargs)


def _call_method(machine: Evaluation, method: Any, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A method in C that has no rule."""
    if type(owner) is np.ufunc:
        return routing.route(getattr(owner, method.__name__), args, kwargs)
    if isinstance(owner, Operand) and isinstance(owner, method.__objclass__):
        return call(machine, attribute(machine, owner, method.__name__), args, kwargs)
    raise _unknown(method)


def _construct(machine: Evaluation, kind: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    maker, initialiser = member(machine, kind, "__new__"), member(machine, kind, "__init__")
    is_plain = member(machine, type(kind), "__call__") is type.__call__
    if not is_plain or (type(maker) is BuiltinFunctionType and maker is not object.__new__):
        raise _unknown(kind)
    if maker is object.__new__ and initialiser is object.__init__ and (args or kwargs):
        raise TypeError(f"{kind.__name__}() takes no arguments")
    if maker is object.__new__:
        made = new_instance(machine, kind)
    else:
        made = opened(call(machine, bound(machine, maker, MISSING, kind), (kind, *args), kwargs))
    if initialiser is object.__init__ or not issubclass(class_of(made), kind):
        return made
    if opened(call(machine, member(machine, class_of(made), "__init__"), (made, *args), kwargs)) is not None:
        raise TypeError("__init__() should return None")
    return made


@evaluates(object.__new__)
def new_instance(machine: Evaluation, kind: Any, /) -> Instance:
    """An object that is never built unless it outlives the region, so that the arrays it holds need not be stored."""
    kind = opened(kind)
    if member(machine, kind, "__del__") is not MISSING:
        raise Exit("an object with a __del__")
    object.__new__(kind)  # refuses an abstract class, or one that is written in C
    return Instance(machine, kind)


@evaluates(tuple.__new__)
def _new_tuple(machine: Evaluation, kind: Any, values: Any, /) -> Any:
    if not is_plain_tuple(kind := opened(kind)) or isinstance(values := opened(values), Instance):
        raise Exit("a subclass of tuple")
    return tuple.__new__(kind, values)


def bind(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The values of the function's parameters, in the order of their slots."""
    code, extra = function.code, dict(kwargs)
    count, names = code.co_argcount, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    values = list(args[:count])
    if any(name in extra for name in names[code.co_posonlyargcount : len(values)]):
        raise TypeError("an argument is given twice")
    for position, name in enumerate(names[len(values) :], len(values)):
        if name in extra and position >= code.co_posonlyargcount:
            values.append(extra.pop(name))
        elif position < count:
            values.append(function.part("__defaults__")[position - count])
        else:
            values.append(function.part("__kwdefaults__")[name])
    rest = [(CO_VARARGS, args[count:]), (CO_VARKEYWORDS, extra)]
    if any(given and not code.co_flags & flag for flag, given in rest):
        raise TypeError("the function does not take these arguments")
    return values + [given for flag, given in rest if code.co_flags & flag]


def as_subgraph(compute: Callable[[], Any], arguments: Any) -> Any:
    """What a spec or a jit function computes becomes a call node, so that a large one is planned only once."""
    trace = current_trace()
    if trace.loop or trace.is_whole:
        return compute()
    given = [leaf._storage.node for leaf in leaves(arguments) if type(leaf) is Traced and leaf._storage.node]
    older = len(trace.storages)
    result = compute()
    born = set(trace.storages[older:])
    made = dict.fromkeys(leaf._storage for leaf in leaves(result) if type(leaf) is Traced and leaf._storage in born)
    outputs = {
        storage: Result(node, axis_order(storage.layout))
        for storage in made
        if (node := storage.node) and storage.ref is None and not isinstance(beneath(node), (Constant, Input))
    }
    for storage, pick in zip(outputs, call_of(list(outputs.values()), given), strict=True):
        storage.node, storage.latest = pick, None
    return result
