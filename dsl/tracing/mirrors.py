"""Mirrors: the trace's knowledge of one outside object. Reads become guarded steps, and assignments wait."""

from __future__ import annotations

import math
from collections import namedtuple
from collections.abc import Callable
from operator import contains, getitem
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple
from weakref import ref as weak

import numpy as np

from ..operators import OPERATORS
from . import arrays, callees, clone, draws, fallbacks, lifting, lowering, proxies, routing, scalars
from .tape import Ref
from .trace import NotCompiled, Symbol, Trace, active

DEEPEST = 64  # calls; each takes several frames, so deeper recursion is left to the plain function
MISSING: Any = object()
_FIELDS = (MemberDescriptorType, type(namedtuple("Pair", "first").first))  # type: ignore[attr-defined]
_C_METHODS = (MethodDescriptorType, WrapperDescriptorType, ClassMethodDescriptorType)
_BY_IDENTITY = (object.__eq__, object.__ne__, object.__hash__)


class Assignment(NamedTuple):
    """`function(owner, *arguments)`, waiting for its values to be computed."""

    function: Callable[..., Any]
    owner: Mirror
    arguments: tuple[Any, ...]

    def can_run_early(self) -> bool:
        """A container may yet change, so it is built as late as can be."""
        return is_value(self.arguments)

    def run(self, lower: lowering.Lowering | None = None) -> None:
        lower = lower or lowering.Lowering(self.owner.trace)
        self.owner.trace.has_acted = True
        self.owner.trace.tape.do(self.function, self.owner.lower(lower), *map(lower, self.arguments))


def is_value(value: Any) -> bool:
    """Whether this is an array, a number, a string, or a tuple of them."""
    if issubclass(type(value), tuple):
        return all(map(is_value, value))
    return issubclass(type(value), arrays.Traced | scalars.Number | int | float | complex | str | np.generic | None)


def class_member(classes: tuple[type, ...], name: str) -> tuple[type, Any]:
    """The first class that defines `name`, and what it defines."""
    return next(((kind, vars(kind)[name]) for kind in classes if name in vars(kind)), (object, MISSING))


class Mirror:
    """An instance of any class. One that the traced code made has no `ref` until it leaves the trace."""

    def __init__(self, trace: Trace, ref: Ref | None, blank: Any = None) -> None:
        self.trace, self.ref = trace, ref
        self._blank = blank
        self._known: dict[Any, Any] = {}  # what was read or assigned since the last foreign call
        self._generation = trace.generation
        self.is_written = False
        self.callee: Callable[..., Any] | None = None

    def new_proxy(self) -> proxies.Proxy:
        proxy = proxies.proxy_for(self)
        self._proxy = weak(proxy)
        return proxy

    @property
    def proxy(self) -> Any:
        proxy = self._proxy()
        return self.new_proxy() if proxy is None else proxy

    @property
    def value(self) -> Any:
        return self._blank if self.ref is None else self.ref.value

    @property
    def known(self) -> dict[Any, Any]:
        self.refresh()
        return self._known

    def refresh(self) -> None:
        if self._generation != self.trace.generation and self.ref is not None:
            self.forget()

    def forget(self) -> None:
        self._known, self._generation, self.callee = {}, self.trace.generation, None

    def is_live(self) -> bool:
        if active.get() is self.trace:
            return True
        if self.ref is None:  # code that runs outside the trace has got hold of it
            self.lower(lowering.Handover(self.trace))
        return False

    def read(self, function: Callable[..., Any], *arguments: Any) -> Ref:
        assert self.ref is not None
        return self.trace.tape.read(function, self.ref, *map(self.trace.tape.constant, arguments))

    def lifted(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return lifting.lift(self.trace, self.read(function, *arguments))

    def length(self) -> int:
        length = self.read(len)
        self.trace.tape.check_value(length)
        return int(length.value)

    def pin(self) -> Any:
        """The object, which later calls must then have too."""
        if self.ref is not None:
            self.trace.tape.check_identity(self.ref)
        return self.value

    def opened(self) -> Any:
        """What NumPy's functions are to be given for it. The proxy itself, if only foreign code can use it."""
        return self.proxy

    def real(self) -> Any:
        return self.escape("an object that Python needs") if self.is_live() else self.value

    def escape(self, name: str) -> Any:
        """Hands the real object to code that the trace cannot follow."""
        self.trace.go_eager(name)
        value = self.lower(fallbacks.settle(self.trace)).value
        clone.refresh(self.trace)
        return value

    def lower(self, lower: lowering.Lowering) -> Ref:
        if self.ref is None:
            tape, kind = self.trace.tape, type(self._blank)
            self.ref = tape.do(kind.__new__, tape.constant(kind))
            self.trace.objects[id(self.ref.value)] = self.proxy
            self._generation = self.trace.generation
            for name, value in self._known.items():
                tape.do(object.__setattr__, self.ref, tape.constant(name), lower(value))
        return self.trace.expose(self.ref)

    def offer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The last chance to keep in the trace a foreign call that has this object among its arguments."""
        raise NotCompiled

    def foreign(self, function: Callable[..., Any], *args: Any, name: str | None = None) -> Any:
        name = f"{type(self.value).__name__}.{name or function.__qualname__}"
        return fallbacks.call_foreign(function, (self.proxy, *args), {}, name)

    def foreign_method(self, name: str) -> Callable[..., Any]:
        def call(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(owner, name)(*args, **kwargs)

        proxy, label = self.proxy, f"{type(self.value).__name__}.{name}"
        return lambda *args, **kwargs: fallbacks.call_foreign(call, (proxy, *args), kwargs, label)

    def assign(self, key: Any, function: Callable[..., Any], *arguments: Any) -> None:
        """A later assignment with the same key replaces this one."""
        if self.trace.eager:
            if is_value(arguments) and not self.trace.assignments:  # spares a slow loop the settling
                function(self.lower(lowering.Lowering(self.trace)).value, *lowering.real(arguments))
                self.trace.generation += 1
            else:
                self.foreign(function, *arguments)
            return
        self.trace.run_checks()
        self.trace.assignments[self, key] = Assignment(function, self, arguments)
        self.is_written = True

    # Attributes

    def attribute(self, name: str) -> Any:
        known = self.known
        if name in known:
            return known[name]
        kind = type(self.value)
        if draws.is_draw(self.value, name):
            return draws.method(self.proxy, name)
        if name == "__dict__":
            self.escape("an object's __dict__")
            return vars(self.value)
        if name.startswith("__array") or type(kind.__getattribute__) is FunctionType:
            getattr(self.value, name)
            return self.foreign(getattr, name, name=name)
        owner, member = class_member(kind.__mro__, name)
        is_own = name in getattr(self.value, "__dict__", ()) and not hasattr(member, "__set__")
        if not is_own and (type(member) is FunctionType or (member is MISSING and hasattr(kind, "__getattr__"))):
            self._guard_lack_of(name)
            if member is not MISSING:
                return self.bound(owner, member, name)
            return self.bound(*class_member(kind.__mro__, "__getattr__"), "__getattr__")(name)
        if is_own or isinstance(member, _FIELDS) or not hasattr(type(member), "__get__"):
            return self._field(name, owner, member)
        return self.bound(owner, member, name)

    def _guard_lack_of(self, name: str) -> None:
        """The instance may gain an attribute of its own, which hides what its class gives."""
        if self.ref is not None and hasattr(self.value, "__dict__"):
            tape = self.trace.tape
            tape.check_identity(tape.read(contains, self.read(getattr, "__dict__"), tape.constant(name)))

    def _field(self, name: str, owner: type, member: Any) -> Any:
        if self.ref is None:
            getattr(self._blank, name)  # raises, unless the class has it
            return _member(self.trace, owner, name)
        value = self.lifted(getattr, name)
        if not self.trace.eager:
            self.known[name] = value
        return value

    def bound(self, owner: type, member: Any, name: str) -> Any:
        """What the class member `name` gives on this instance."""
        tape, order = self.trace.tape, type(self.value).__mro__
        for kind in order[: order.index(owner)] if owner is not object else ():  # a subclass may gain its own
            tape.check_identity(tape.read(contains, tape.read(vars, tape.constant(kind)), tape.constant(name)))
        if type(member) is FunctionType or isinstance(member, callees.jit_class()):
            return MethodType(_member(self.trace, owner, name), self.proxy)
        if type(member) is property:
            return _member(self.trace, owner, name).fget(self.proxy)
        if type(member) is staticmethod:
            return _member(self.trace, owner, name).__func__
        if type(member) is classmethod:
            kind = lifting.lift(self.trace, self.trace.tape.constant(type(self.value)))
            return MethodType(_member(self.trace, owner, name).__func__, kind)
        if member is object.__setattr__:
            return self.set_field
        if member is object.__init__:
            return lambda: None
        if not hasattr(type(member), "__get__"):
            return _member(self.trace, owner, name)
        if isinstance(member, _C_METHODS):
            proxy, label = self.proxy, f"{type(self.value).__name__}.{name}"
            if isinstance(member, ClassMethodDescriptorType):
                return self.foreign_method(name)
            return lambda *args, **kwargs: fallbacks.call_foreign(member, (proxy, *args), kwargs, label)
        if type(self.value) is FunctionType:  # __name__, __doc__ and the like
            return self.lifted(getattr, name)
        return self.foreign(getattr, name, name=name)

    def set_attribute(self, name: str, value: Any) -> None:
        kind = type(self.value)
        owner, setter = class_member(kind.__mro__, "__setattr__")
        if type(setter) is FunctionType:
            self.bound(owner, setter, "__setattr__")(name, value)
        elif owner is object or owner.__name__ == "SimpleNamespace":
            self.set_field(name, value)
        else:
            self.foreign(setattr, name, value)

    def set_field(self, name: str, value: Any) -> None:
        """`object.__setattr__`."""
        owner, member = class_member(type(self.value).__mro__, name)
        has_room = hasattr(self.value, "__dict__") and not hasattr(member, "__set__")
        if type(member) is property and member.fset is not None:
            _member(self.trace, owner, name).fset(self.proxy, value)
        elif not has_room and type(member) is not MemberDescriptorType:
            self.foreign(object.__setattr__, name, value)
        else:
            if self.ref is not None:
                self.assign(name, object.__setattr__, name, value)
            if self.ref is None or not self.trace.eager:
                self.known[name] = value

    # Calls and operators

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.refresh()
        callee = self.callee or callees.callee_of(self)
        if self.ref is not None:
            self.callee = callee
        if self.trace.calls > DEEPEST:
            return fallbacks.call_foreign(self.proxy, args, kwargs)
        self.trace.calls += 1
        try:
            return callee(*args, **kwargs)
        finally:
            self.trace.calls -= 1

    def special(self, name: str, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """The special method `name`, which `function` calls on a real object."""
        kind = type(self.value)
        owner, member = class_member(kind.__mro__, name)
        self.trace.suppresses |= name == "__enter__"
        if name == "__getitem__" and callees.is_index_trick(self.value):
            return callees.index_trick(self.trace, self.pin(), *args)
        if type(member) is FunctionType and not clone.is_library(self.trace, member):
            return self.bound(owner, member, name)(*args)
        if name == "__bool__" and member is MISSING:
            return len(self.proxy) > 0 if hasattr(kind, "__len__") else True
        if name == "__ne__" and member is object.__ne__:
            equal = self.special("__eq__", lambda left, right: left == right, args)
            return equal if equal is NotImplemented else not equal
        if member in _BY_IDENTITY:
            self.pin()
            return hash(self.value) if not args else self._equals(args[0])
        if member is MISSING and name[3:-2] in OPERATORS and name.startswith("__i"):
            return NotImplemented
        if member is MISSING and name[2:-2] in OPERATORS and args and proxies.is_proxy(args[0]):
            return NotImplemented
        if kind in (set, frozenset) and name == "__contains__" and isinstance(args[0], str | int):
            return self.lifted(contains, lowering.real(args[0]))
        if is_record(self.value) and name in ("__getitem__", "__iter__", "__len__"):
            return function(tuple(self.lifted(getitem, k) for k in range(self.length())), *args)
        return self.foreign(function, *args)

    def _equals(self, other: Any) -> Any:
        if proxies.is_proxy(other):
            return True if proxies.mirror_of(other).pin() is self.value else NotImplemented
        return True if other is self.value else NotImplemented


BY_LIBRARY: dict[str, Callable[[type], type[Mirror]]] = {}  # chooses the mirrors of a library's classes


def class_of(kind: type) -> type[Mirror]:
    choose = BY_LIBRARY.get(str(kind.__module__).partition(".")[0])
    return choose(kind) if choose else Mirror


def is_record(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def _member(trace: Trace, owner: type, name: str) -> Any:
    tape = trace.tape
    members = tape.read(vars, tape.constant(owner))
    return lifting.lift(trace, tape.read(getitem, members, tape.constant(name)))


class Fixed(Mirror):
    """A class or a ufunc, guarded by identity."""

    def attribute(self, name: str) -> Any:
        value = self.value
        if isinstance(value, np.ufunc):
            found = getattr(value, name)
            return (lambda *args, **kwargs: routing.route(found, args, kwargs)) if callable(found) else found
        if value is object and name == "__setattr__":
            return _set_field
        if name == "dtype" and scalars.is_scalar_class(value):
            return np.dtype(value)  # how NumPy recognises a dtype that is not a class
        owner, member = class_member(value.__mro__, name)
        if type(member) is classmethod:
            return MethodType(_member(self.trace, owner, name).__func__, self.proxy)
        if isinstance(member, ClassMethodDescriptorType):
            return self.foreign_method(name)
        return self.lifted(getattr, name)

    def set_attribute(self, name: str, value: Any) -> None:
        self.foreign(setattr, name, value)

    def opened(self) -> Any:
        return self.value

    def real(self) -> Any:
        return self.value

    def special(self, name: str, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        is_about_types = name in (
            "__eq__",
            "__ne__",
            "__hash__",
            "__or__",
            "__ror__",
            "__repr__",
            "__str__",
            "__format__",
        )
        if is_about_types and all(
            isinstance(x, type | np.dtype | str | None) or not isinstance(x, Symbol) for x in args
        ):
            return function(self.value, *map(proxies.peek, args))
        return super().special(name, function, args)


def _set_field(owner: Any, name: str, value: Any) -> None:
    if proxies.is_proxy(owner):
        proxies.mirror_of(owner).set_field(name, value)
    else:
        object.__setattr__(owner, name, value)


class Module(Mirror):
    def attribute(self, name: str) -> Any:
        members = vars(self.value)
        namespace = self.trace.namespaces.get(id(members))
        if namespace is not None and name in members:
            return namespace.value_of(name)
        known = self.known
        if name not in known:
            if name == "__dict__":
                return super().attribute(name)
            tape = self.trace.tape
            ref = tape.read(getitem, tape.constant(members), tape.constant(name)) if name in members else None
            if ref is not None and self.value in (np, math) and type(ref.value) is float:  # pi, inf and the like
                tape.check_identity(ref)
                ref = tape.constant(ref.value)
            known[name] = lifting.lift(self.trace, ref or self.read(getattr, name))
        return known[name]
