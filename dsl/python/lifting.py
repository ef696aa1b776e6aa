"""Into a region: what stands for each kind of value of the caller's, and the guards that go with it."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from operator import getitem
from types import (
    BuiltinFunctionType,
    CellType,
    ClassMethodDescriptorType,
    CodeType,
    FunctionType,
    GenericAlias,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    UnionType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from ..array import routing
from ..array.arrays import is_array, outside_array
from ..array.scalars import is_quantity, number
from ..tape.dispatcher import Dispatcher, class_member
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from .bytecode.listing import Absent
from .containers import OutsideDict, OutsideList
from .objects import Bound, Cell, Evaluation, Function, Instance, Outside, fixed, read

LONGEST_TUPLE = 256  # items; a longer one is read as a list is

# What each function or class that may be evaluated does, by its id. `calls.evaluates` fills this in.
RULES: dict[int, Callable[..., Any]] = {}

# For each of CuPy's functions, by its id: NumPy's of the same name.
TWINS: dict[int, Any] = {}

# For each library that has arrays of its own: what makes the symbol for one of its objects, or gives None.
BY_LIBRARY: dict[str, Callable[[Evaluation, Ref], Any]] = {}

C_METHODS = (MethodDescriptorType, WrapperDescriptorType)

_EMPTY = ()  # Python has only one
_BY_VALUE = (str, bytes, range, np.str_)
_BY_IDENTITY = (
    type(None), type(...), type(NotImplemented), Absent, type, ModuleType, CodeType, np.ufunc, routing.DISPATCHED,
    Dispatcher, property, staticmethod, classmethod, GetSetDescriptorType, MemberDescriptorType, *C_METHODS, np.finfo,
    type(np._NoValue),
)  # fmt: skip
_NAMED_TUPLES_OWN = {"__new__", "__repr__", "__getnewargs__", "__replace__", "__class_getitem__", "__annotate__"}


def lift(machine: Evaluation, ref: Ref) -> Any:
    """What the evaluator works with in place of `ref.value`. Whatever it can see of that value is guarded."""
    value, tape = ref.value, machine.tape
    kind = type(value)
    if is_quantity(value):
        return number(ref)
    if kind in _BY_VALUE or kind is UnionType or (issubclass(kind, np.dtype) and routing.is_compiled(value)):
        return machine.trace.pin(ref)
    if issubclass(kind, _BY_IDENTITY) or value is MISSING or id(value) in RULES or _is_shared_function(value):
        return tape.check_identity(ref)
    if is_hint(value):
        return tape.check_identity(ref)
    if id(value) in machine.lifted:
        symbol, first = machine.lifted[id(value)]
        tape.check_same(ref, first)
        return symbol
    symbol = outside_array(ref) if is_array(value) else _lift_object(machine, ref)
    if kind not in (tuple, slice, MethodType, BuiltinFunctionType):  # two of these may be one by chance
        machine.lifted[id(value)] = symbol, ref
    if symbol is not _EMPTY:
        machine.sources[id(symbol)] = symbol, ref
    return symbol


def is_hint(value: Any) -> bool:
    """Whether it is a type hint that is no class, such as `list[int]`. None of them can be changed."""
    return type(value) in (GenericAlias, UnionType) or type(value).__module__ == "typing"


def _is_shared_function(value: Any) -> bool:
    """A function of a C module, or one of NumPy's or SciPy's that has a composite."""
    if type(value) is BuiltinFunctionType:
        return not _class_method(value) and (value.__self__ is None or isinstance(value.__self__, ModuleType | type))
    return type(value) is FunctionType and routing.knows(value)


def _class_method(function: BuiltinFunctionType) -> Any:
    """The descriptor of a class method in C, which is bound anew at each use. None for any other function."""
    found = class_member(function.__self__, function.__name__) if isinstance(function.__self__, type) else None
    return found if type(found) is ClassMethodDescriptorType else None


def _lift_object(machine: Evaluation, ref: Ref) -> Any:
    value, tape = ref.value, machine.tape
    kind = type(value)
    tape.check_type(ref)
    if is_plain_tuple(kind) and len(value) <= LONGEST_TUPLE:
        length = machine.trace.pin(tape.read(len, ref))
        items = (_item(machine, ref, position) for position in range(length))
        return tuple.__new__(kind, items)
    if kind is slice:
        return slice(*(fixed(machine, ref, name) for name in ("start", "stop", "step")))
    if kind is list or kind is tuple:
        return OutsideList(machine, ref)
    if kind in (dict, OrderedDict, defaultdict):
        return OutsideDict(machine, ref)
    if kind is CellType:
        return Cell(machine, ref=ref)
    if kind is FunctionType:
        return Function(machine, {}, ref)
    if kind is MethodType:
        return Bound(fixed(machine, ref, "__func__"), fixed(machine, ref, "__self__"))
    if kind is BuiltinFunctionType and (method := _class_method(value)):
        tape.check_value(fixed(machine, ref, "__name__").ref)
        return Bound(method, tape.check_identity(fixed(machine, ref, "__self__").ref))
    if kind is BuiltinFunctionType and (method := _unbound(machine, ref)):
        return Bound(method, fixed(machine, ref, "__self__"))
    library = BY_LIBRARY.get(str(kind.__module__).partition(".")[0])
    symbol = library(machine, ref) if library else None
    return Instance(machine, kind, ref) if symbol is None else symbol


def _item(machine: Evaluation, ref: Ref, position: int) -> Outside:
    if ref.is_constant:
        return Outside(machine, machine.tape.constant(ref.value[position]))
    return read(machine, getitem, ref, position)


def _unbound(machine: Evaluation, ref: Ref) -> Any:
    """The descriptor that a bound method in C came from, if it is the one that its object's class has."""
    owner, name = ref.value.__self__, ref.value.__name__
    method = class_member(type(owner), name)
    if type(method) is not MethodDescriptorType or method.__get__(owner) != ref.value:
        return None
    machine.tape.check_value(fixed(machine, ref, "__name__").ref)
    machine.tape.check_type(fixed(machine, ref, "__self__").ref)
    return method


def is_plain_tuple(kind: type) -> bool:
    """A tuple, or a named tuple with no special method of its own, which builtins would run on its symbols."""
    if kind is tuple or not (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return kind is tuple
    names = (name for base in kind.__mro__[:-2] for name, member in vars(base).items() if callable(member))
    return all(not name.startswith("__") or name in _NAMED_TUPLES_OWN or "annotate" in name for name in names)
