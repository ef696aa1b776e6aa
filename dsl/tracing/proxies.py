"""The proxy that traced code holds in place of a module, an object, a list or a function.

It has no attributes of its own, so that it can have all of the real object's: a mirror does the work.
"""

from __future__ import annotations

import copy
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..operators import COMPARISONS, OPERATORS
from . import clone, lowering, mirrors, routing
from .operands import Operand
from .trace import Symbol, Trace


class Proxy(Symbol):
    __slots__ = ("__weakref__", "mirror")

    def __getattribute__(self, name: str) -> Any:
        mirror = mirror_of(self)
        if name == "__class__":
            # `isinstance` asks this from C, and takes only a real class.
            frame = sys._getframe(1)
            asked = frame.f_code
            is_users = "__class__" in asked.co_names and type(frame.f_builtins) is clone.Namespace and mirror.is_live()
            return clone.class_for(mirror.trace, type(mirror.value), asked) if is_users else type(mirror.value)
        if name == "__mro_entries__" and isinstance(mirror.value, type):
            return lambda bases: (mirror.escape("a class made inside the function"),)
        value = mirror.attribute(name) if mirror.is_live() else getattr(mirror.value, name)
        if type(value) is CallableProxy and isinstance(peek(value), type):
            return clone.as_seen_by(sys._getframe(1).f_code, value)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        mirror = mirror_of(self)
        if mirror.is_live():
            mirror.set_attribute(name, value)
        else:
            setattr(mirror.value, name, lowering.real(value))

    __array_ufunc__ = Operand.__array_ufunc__
    __array_function__ = Operand.__array_function__


class CallableProxy(Proxy):
    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        mirror = mirror_of(self)
        return mirror.call(args, kwargs) if mirror.is_live() else routing.plainly(mirror.value, args, kwargs)


class SequenceProxy(Proxy):
    """`match` tells sequences and mappings by their type."""

    __slots__ = ()


class MappingProxy(Proxy):
    __slots__ = ()


Sequence.register(SequenceProxy)
Mapping.register(MappingProxy)

_SLOT = Proxy.__dict__["mirror"]
mirror_of: Callable[[Any], mirrors.Mirror] = _SLOT.__get__


def proxy_for(mirror: mirrors.Mirror) -> Proxy:
    faces = (Callable, CallableProxy), (dict, MappingProxy), (list | tuple, SequenceProxy), (object, Proxy)
    proxy = next(face for kind, face in faces if isinstance(mirror.value, kind))()  # type: ignore[arg-type]
    _SLOT.__set__(proxy, mirror)
    return proxy


def is_proxy(value: Any) -> bool:
    return issubclass(type(value), Proxy)


def peek(value: Any) -> Any:
    """The object behind a proxy, with no guard: for its name or its type only."""
    return mirror_of(value).value if is_proxy(value) else value


def trace_of(symbol: Any) -> Trace:
    return mirror_of(symbol).trace if is_proxy(symbol) else symbol._trace


def _forward(name: str, function: Callable[..., Any], python_needs_it: bool = False) -> None:
    """Gives proxies the special method `name`, which `function` calls on a real object."""

    def method(self: Proxy, *args: Any) -> Any:
        mirror = mirror_of(self)
        if not mirror.is_live():
            return routing.plainly(function, (mirror.value, *args), {})
        result = mirror.special(name, function, args)
        return lowering.real(result) if python_needs_it else result

    setattr(Proxy, name, method)


def _reflected(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def swapped(right: Any, left: Any) -> Any:
        return function(left, right)

    swapped.__module__, swapped.__qualname__ = "builtins", function.__name__
    return swapped


def _method(name: str) -> Callable[..., Any]:
    def call(owner: Any, *args: Any) -> Any:
        return getattr(owner, name)(*args)

    call.__module__, call.__qualname__ = "builtins", name
    return call


_function: Any
for _function in (len, bool, hash, repr, str, format, int, float, complex, bytes, dir):
    _forward(f"__{_function.__name__}__", _function, python_needs_it=True)
for _function in (iter, next, reversed, round, delattr, copy.copy):
    _forward(f"__{_function.__name__}__", _function)
for _name in ("getitem", "setitem", "delitem", "contains"):
    _forward(f"__{_name}__", getattr(operator, _name))
for _name in ("__enter__", "__exit__", "__instancecheck__", "__subclasscheck__"):
    _forward(_name, _method(_name))
_forward("__index__", operator.index, python_needs_it=True)
for _stem, _ufunc, _function, _in_place in OPERATORS.values():
    _forward(f"__{_stem}__", _function)
    if _ufunc.nin == 2 and _stem not in COMPARISONS:
        _forward(f"__r{_stem}__", _reflected(_function))
    if _in_place:
        _forward(f"__i{_stem}__", _in_place)
