"""Symbols for Python's own objects: values not yet looked at, instances, functions, methods and cells."""

from __future__ import annotations

from collections.abc import Callable, Hashable, MutableMapping
from enum import Enum
from operator import setitem
from types import CellType, ClassMethodDescriptorType, CodeType, FunctionType, MethodType
from typing import Any, Protocol

import numpy as np

from ..array.symbols import Exit, Lower, Symbol, leaves, real
from ..array.trace import Trace, current_trace
from ..tape.recorder import Recorder, Ref
from ..tape.steps import MISSING

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range, frozenset, type(...), type(NotImplemented))


class Evaluation(Protocol):
    """What Python's operations need of the evaluator."""

    tape: Recorder
    lifted: dict[int, tuple[Any, Ref]]  # the symbol for each object of the caller's, by the object's id
    sources: dict[int, tuple[Any, Ref]]  # the reverse, by the symbol's id
    births: dict[int, tuple[Any, int]]  # the step that made a value, by the value's id

    @property
    def trace(self) -> Trace: ...

    @property
    def stores(self) -> dict[Hashable, tuple[Any, ...]]:
        """The assignments that wait: each a function, an owner, and arguments."""

    def lift(self, ref: Ref) -> Any: ...

    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def inline(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def variable(self, name: str | int, among_globals: bool = False) -> Any: ...


def is_constant(value: Any) -> bool:
    """Whether this is a real value that cannot change, and has no code of the user's."""
    kind = type(value)
    return kind in _SCALARS or kind in (np.finfo, np.iinfo) or issubclass(kind, np.generic | np.dtype)


class Unopened(Symbol):
    """It stands for a value that is yet to be looked at."""

    __slots__ = ()


class Outside(Unopened):
    """A value of the caller's that the region has not looked at. It can be passed on with no guard."""

    __slots__ = ("_found", "machine", "ref")

    def __init__(self, machine: Evaluation, ref: Ref) -> None:
        self.machine, self.ref, self._found = machine, ref, self

    def _opened(self, dtype: Any = None) -> Any:
        if self._found is self:
            self._found = self.machine.lift(self.ref)
        return self._found

    def _lower(self, lower: Lower) -> Ref:
        return self.ref


def opened(value: Any) -> Any:
    return value._opened() if issubclass(type(value), Unopened) else value


def read(machine: Evaluation, function: Callable[..., Any], owner: Ref, *arguments: Any) -> Outside:
    """`function(owner, *arguments)`, which the tape reads afresh at each call."""
    return Outside(machine, machine.tape.read(function, owner, *map(machine.tape.constant, arguments)))


def fixed(machine: Evaluation, owner: Ref, name: str) -> Outside:
    """An attribute that nobody can assign."""
    if owner.is_constant:
        return Outside(machine, machine.tape.constant(getattr(owner.value, name)))
    return read(machine, getattr, owner, name)


def key_of(value: Any) -> Any:
    """The real value, if hashing and comparing it runs no code of the user's."""
    key = real(value)
    for leaf in leaves(key):
        if type(type(leaf).__eq__) is FunctionType or not (
            is_constant(leaf) or callable(leaf) or isinstance(leaf, Enum)
        ):
            raise Exit("a key that is an object")
    return key


class Instance(Symbol):
    """An object of any class. One that the region makes has no `ref`."""

    __slots__ = ("_fields", "kind", "machine", "ref", "slots")

    def __init__(self, machine: Evaluation, kind: type, ref: Ref | None = None) -> None:
        self.machine, self.kind, self.ref = machine, kind, ref
        self.slots: dict[Any, Any] = {}  # what has been assigned through each descriptor of `__slots__`
        self._fields: Any = {} if ref is None else None

    @property
    def fields(self) -> MutableMapping[str, Any] | None:
        """Its `__dict__`, if its class gives it one."""
        if not self.kind.__dictoffset__:
            return None
        if self._fields is None:
            assert self.ref is not None
            self._fields = read(self.machine, getattr, self.ref, "__dict__")._opened()
        if not isinstance(self._fields, MutableMapping):
            raise Exit("an object that is its own __dict__")
        return self._fields

    def _opened(self, dtype: Any = None) -> Any:
        if issubclass(self.kind, Enum) and issubclass(self.kind, int | float):  # NumPy takes it for a scalar of its own
            return np.asarray(self._value())[()]
        is_copy_mode = self.kind is np._CopyMode  # libraries that follow the array API pass one as `copy`
        return {"ALWAYS": True, "NEVER": False, "IF_NEEDED": None}[self._value().name] if is_copy_mode else self

    def _value(self) -> Any:
        if self.ref is None or not issubclass(self.kind, Enum):
            return super()._value()
        return self.machine.tape.check_identity(self.ref)

    def _real(self) -> Any:
        """Only NumPy takes a member of an enum for a number."""
        return self._value()

    def _lower(self, lower: Any) -> Ref:
        if self.ref is not None:
            return self.ref
        tape = self.machine.tape
        base = next(kind for kind in self.kind.__mro__ if type(vars(kind).get("__new__")) is type(object.__new__))
        made: Ref = lower.note(self, tape.effect(base.__new__, lower(self.kind)))  # it may hold itself
        fields = tape.effect(object.__getattribute__, made, lower("__dict__")) if self._fields else made
        for name, value in self._fields.items():
            tape.effect(setitem, fields, lower(name), lower(value))
        for descriptor, value in self.slots.items():
            tape.effect(descriptor.__set__, made, lower(value))
        return made


class Cell(Symbol):
    """A variable that functions share. One that the region makes has no `ref`."""

    __slots__ = ("contents", "machine", "ref")

    def __init__(self, machine: Evaluation, contents: Any = MISSING, ref: Ref | None = None) -> None:
        self.machine, self.contents, self.ref = machine, contents, ref

    def get(self) -> Any:
        if self.contents is MISSING and self.ref is not None:
            self.contents = read(self.machine, getattr, self.ref, "cell_contents")
        if self.contents is MISSING:
            raise NameError("a variable is read before it is assigned")
        return self.contents

    def set(self, value: Any) -> None:
        self.contents = value
        if self.ref is not None:
            self.machine.stores[self.ref, None] = setattr, self.ref, "cell_contents", value

    def _lower(self, lower: Any) -> Ref:
        if self.ref is not None:
            return self.ref
        made: Ref = lower.note(self, self.machine.tape.effect(CellType))
        if self.contents is not MISSING:
            self.machine.tape.effect(setattr, made, lower("cell_contents"), lower(self.contents))
        return made


class Function(Symbol):
    """A Python function. One that the region makes has no `ref`, and all of its `parts` at hand."""

    __slots__ = ("machine", "parts", "ref")

    def __init__(self, machine: Evaluation, parts: dict[str, Any], ref: Ref | None = None) -> None:
        self.machine, self.parts, self.ref = machine, parts, ref

    def part(self, name: str) -> Any:
        """One of the function's special attributes, such as `__code__`."""
        if name not in self.parts and self.ref is not None:
            is_fixed = name in ("__globals__", "__closure__")
            found = fixed(self.machine, self.ref, name) if is_fixed else read(self.machine, getattr, self.ref, name)
            if name == "__globals__":  # a constant dict is quicker to read from
                found = Outside(self.machine, self.machine.tape.constant(self.machine.tape.check_identity(found.ref)))
            self.parts[name] = found._opened()
        return opened(self.parts.get(name))

    @property
    def code(self) -> CodeType:
        return self.part("__code__")  # type: ignore[no-any-return]

    def _lower(self, lower: Lower) -> Ref | None:
        return self.ref


class Bound(Symbol):
    """A method, with the object that it is called on."""

    __slots__ = ("function", "owner")

    def __init__(self, function: Any, owner: Any) -> None:
        self.function, self.owner = function, owner

    def _lower(self, lower: Lower) -> Ref:
        tape = current_trace().tape
        if type(self.function) is ClassMethodDescriptorType:
            return tape.effect(self.function.__get__, lower(None), lower(self.owner))
        if hasattr(self.function, "__objclass__"):  # it is written in C
            return tape.effect(self.function.__get__, lower(self.owner))
        return tape.effect(MethodType, lower(self.function), lower(self.owner))


class Partial(Symbol):
    """A `functools.partial` that the region makes."""

    __slots__ = ("args", "function", "kwargs")

    def __init__(self, function: Any, /, *args: Any, **kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs


class Super(Symbol):
    __slots__ = ("after", "owner")

    def __init__(self, after: type, owner: Any) -> None:
        self.after, self.owner = after, owner


class Silence(Symbol):
    """An `np.errstate` that only ignores errors, which kernels do anyway. It is also its own `__exit__`."""

    __slots__ = ("is_used",)

    def __init__(self) -> None:
        self.is_used = False
