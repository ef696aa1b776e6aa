"""Reading and assigning attributes, by Python's own rules for classes, descriptors and instances."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import MutableMapping
from functools import partial
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from ...backends.cuda import device
from ..array.arrays import Flags, Traced
from ..array.operands import Method, Operand
from ..array.scalars import as_numbers
from ..array.selections import Selection
from ..array.symbols import Exit, Symbol
from ..array.trace import current_trace
from ..tape.dispatcher import Dispatcher, class_member
from ..tape.steps import MISSING
from .containers import OutsideDict, OutsideList
from .lifting import C_METHODS, TWINS
from .objects import Bound, Evaluation, Function, Instance, Outside, Partial, Super, fixed, is_constant, opened, read

_IMMUTABLE_TYPE, _BINDS_AS_METHOD = 1 << 8, 1 << 17  # flags of a class
_TUPLE_FIELD = type(vars(namedtuple("Single", "field"))["field"])
_NAMES = ("__name__", "__qualname__", "__module__", "__doc__")
_UFUNC_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")
# Classes in C whose instances have attributes in the ordinary way.
_ORDINARY = (object, SimpleNamespace, FunctionType, tuple, list, dict, set, frozenset, int, float, str, partial)


def class_of(value: Any) -> type:
    """`type(value)`, for an opened value."""
    kind = type(value)
    if kind in (Instance, OutsideList, OutsideDict):
        return value.kind  # type: ignore[no-any-return]
    if issubclass(kind, Operand):
        return device.library().ndarray if is_on_device(value) else value.__class__  # type: ignore[no-any-return]
    if kind is Flags:
        return type(np.empty(0).flags)
    if kind is Function or kind is Partial:
        return FunctionType if kind is Function else partial
    if kind is Bound and not hasattr(value.function, "__objclass__"):
        return MethodType
    if issubclass(kind, Symbol) or hasattr(kind, "__next__") or kind.__module__ == "collections.abc":
        raise Exit("the type of an iterator, a view or a method")  # its stand-in is of another type
    return kind


def is_on_device(operand: Any) -> bool:
    """To composites it is NumPy's array or scalar all the same."""
    if type(operand) not in (Traced, Selection) or not current_trace().on_device:
        return False
    array: Any = operand._whole if type(operand) is Selection else operand
    return not array._storage.is_on_host()


def member(machine: Evaluation, kind: type, name: str) -> Any:
    """What the class holds under `name`, opened; or MISSING."""
    tape = machine.tape
    if kind.__flags__ & _IMMUTABLE_TYPE:
        return _constant(machine, class_member(kind, name))
    return read(machine, class_member, tape.constant(kind), name)._opened()


def _constant(machine: Evaluation, value: Any) -> Any:
    return Outside(machine, machine.tape.constant(value))._opened()


def attribute(machine: Evaluation, owner: Any, name: str) -> Any:
    """`owner.name`, or MISSING if it has no such attribute."""
    owner = opened(owner)
    kind = type(owner)
    if issubclass(kind, Operand) or kind is Flags:
        return _of_operand(owner, name)
    if kind is Super:
        return _inherited(machine, owner, name)
    if issubclass(kind, type):
        return _of_class(machine, owner, name)
    if kind is ModuleType:
        if vars(owner).get("__name__") == __name__.partition(".")[0]:
            getattr(owner, name, None)  # our own package imports its transforms on first use
        value = _constant(machine, vars(owner)).get(name, MISSING)
        if value is MISSING and ("__getattr__" in vars(owner) or name.startswith("__")):
            raise Exit("an attribute that a module makes on demand")
        return value
    if name in _UFUNC_METHODS and isinstance(TWINS.get(id(owner)), np.ufunc) and machine.trace.on_device:
        return attribute(machine, TWINS[id(owner)], name)
    if kind is np.ufunc and (name == "__doc__" or not hasattr(kind, name)):  # these can be assigned
        raise Exit(f"the attribute {name} of a ufunc")
    if is_constant(owner) or kind in (np.ufunc, slice):
        value = getattr(owner, name, MISSING)
        if type(method := class_member(kind, name)) in C_METHODS:
            return Bound(method, owner)
        return value if is_constant(value) or kind is slice else _constant(machine, value)
    if kind is Bound and name in ("__self__", "__func__"):
        return owner.owner if name == "__self__" else owner.function
    if issubclass(kind, Dispatcher) and name != "__dict__":
        return read(machine, getattr, machine.tape.constant(owner), name, MISSING)._opened()
    if kind is Bound or not (issubclass(kind, Symbol | tuple | list | dict)):
        raise Exit(f"the attribute {name}")
    return _of_instance(machine, owner, name)


def _of_operand(owner: Any, name: str) -> Any:
    """The symbol has attributes of its own, which the user's code must not see."""
    kind = class_of(owner)
    if (
        type(owner) is not Flags and kind is not owner.__class__ and hasattr(kind, name) != hasattr(np.ndarray, name)
    ):  # it is CuPy's
        raise Exit(f"ndarray.{name}")
    if not name.startswith("_"):
        return as_numbers(getattr(owner, name, MISSING))
    if name == "__class__":
        return kind
    if name == "__array_namespace__" and hasattr(owner.__class__, name):
        return Method(owner, name)
    if hasattr(owner.__class__, name) or owner.__class__.__dictoffset__:
        raise Exit(f"the attribute {name}")
    return MISSING


def _of_instance(machine: Evaluation, owner: Any, name: str) -> Any:
    kind = class_of(owner)
    getter = member(machine, kind, "__getattribute__")
    if type(getter) is Function:
        raise Exit("a class with a __getattribute__")
    if getattr(getter, "__objclass__", None) not in _ORDINARY:
        raise Exit(f"an attribute of a {kind.__name__}")
    value = ordinary_attribute(machine, owner, name)
    if value is MISSING and (fallback := member(machine, kind, "__getattr__")) is not MISSING:
        return machine.call(fallback, (owner, name), {})
    return value


def ordinary_attribute(machine: Evaluation, owner: Any, name: str) -> Any:
    """`object.__getattribute__`."""
    kind = class_of(owner)
    found = member(machine, kind, name)
    if not _is_data_descriptor(machine, found) and (fields := _fields_of(machine, owner, found)) is not None:
        value = fields.get(name, MISSING)
        if value is not MISSING:
            return value
    return bound(machine, found, owner, kind)


def _fields_of(machine: Evaluation, owner: Any, found: Any) -> MutableMapping[str, Any] | None:
    if type(owner) is Instance:
        return owner.fields
    if type(owner) is Function:
        return {} if owner.ref is None else owner.part("__dict__")
    if found is MISSING and class_of(owner).__dictoffset__:
        raise Exit("an attribute of a container")
    return None


def _is_data_descriptor(machine: Evaluation, found: Any) -> bool:
    if type(found) is Instance:
        return member(machine, found.kind, "__set__") is not MISSING
    return isinstance(found, property | GetSetDescriptorType | MemberDescriptorType) and not isinstance(found, Symbol)


def bound(machine: Evaluation, found: Any, owner: Any, kind: type) -> Any:
    """What a member of the class `kind` gives on `owner`; with MISSING for `owner`, on the class itself."""
    form, is_unbound = type(found), owner is MISSING
    if form is Function or form in C_METHODS or (issubclass(form, Dispatcher) and hasattr(form, "__get__")):
        return found if is_unbound else Bound(found, owner)
    if form is Instance and found.kind.__flags__ & _BINDS_AS_METHOD:  # such as Cython's functions
        return found if is_unbound else Bound(found, owner)
    if form is ClassMethodDescriptorType:  # one that has a rule, such as `dict.fromkeys`
        return Bound(found, kind)
    if form is staticmethod or form is classmethod:
        function = fixed(machine, machine.tape.constant(found), "__func__")
        return function if form is staticmethod else Bound(function, kind)
    if form is Instance and found.kind is _TUPLE_FIELD and not is_unbound:
        return machine.tape.check_identity(found.ref).__get__(owner)
    if form is Instance and (getter := member(machine, found.kind, "__get__")) is not MISSING:
        return machine.call(getter, (found, None if is_unbound else owner, kind), {})
    if issubclass(form, Symbol) or not hasattr(form, "__get__") or is_unbound:
        return found
    if form is property:
        return machine.call(fixed(machine, machine.tape.constant(found), "fget"), (owner,), {})
    if form in (MemberDescriptorType, GetSetDescriptorType):
        return _field(machine, found, owner, kind)
    raise Exit(f"a {form.__name__}")


def _field(machine: Evaluation, descriptor: Any, owner: Any, kind: type) -> Any:
    name = descriptor.__name__
    if name == "__class__":
        return kind
    if type(owner) is Instance and name == "__dict__" and owner.ref is not None:
        return owner.fields
    if type(owner) is Instance and type(descriptor) is MemberDescriptorType and name != "__dict__":
        if descriptor in owner.slots or owner.ref is None:
            return owner.slots.get(descriptor, MISSING)
        return read(machine, descriptor.__get__, owner.ref) if hasattr(owner.ref.value, name) else _unset(name)
    if type(owner) is Function and owner.ref is not None and name in _NAMES:
        return read(machine, getattr, owner.ref, name)
    raise Exit(f"the attribute {name}")


def _unset(name: str) -> Any:
    raise Exit(f"the attribute {name}, which is not set")


def _of_class(machine: Evaluation, kind: type, name: str) -> Any:
    meta = type(kind)
    if name in (*_NAMES, "__mro__"):
        return read(machine, getattr, machine.tape.constant(kind), name)
    above = member(machine, meta, name)
    if _is_data_descriptor(machine, above) or type(class_member(meta, "__getattribute__")) is not WrapperDescriptorType:
        raise Exit(f"the attribute {name} of a class")
    found = member(machine, kind, name)
    if found is MISSING and above is MISSING and not hasattr(meta, "__getattr__"):
        return MISSING
    if found is MISSING or (type(found) is Instance and found.kind is ClassMethodDescriptorType):
        raise Exit(f"the attribute {name} of a class")
    return bound(machine, found, MISSING, kind)


def _inherited(machine: Evaluation, view: Super, name: str) -> Any:
    owner = opened(view.owner)
    is_class = type(owner) is not Instance and isinstance(owner, type)
    kind = owner if is_class else class_of(owner)
    for base in kind.__mro__[kind.__mro__.index(view.after) + 1 :]:
        members = machine.tape.constant(vars(base))
        if machine.tape.check_identity(read(machine, type(members.value).__contains__, members, name).ref):
            return bound(machine, member(machine, base, name), MISSING if is_class else owner, kind)
    raise Exit(f"the attribute {name} of super()")


def set_attribute(machine: Evaluation, owner: Any, name: str, value: Any) -> None:
    owner = opened(owner)
    if type(owner) is Traced and name in ("real", "imag") and not owner._scalar:
        setattr(owner, name, value)
    elif type(owner) is ModuleType and not name.startswith("__"):
        _constant(machine, vars(owner))[name] = value
    elif type(owner) is not Instance:
        raise Exit(f"assigning {name}")
    elif type(setter := member(machine, owner.kind, "__setattr__")) is Function:
        machine.call(setter, (owner, name, value), {})
    elif getattr(setter, "__objclass__", None) in (object, SimpleNamespace):
        set_ordinary_attribute(machine, owner, name, value)
    else:
        raise Exit(f"assigning {name}")


def set_ordinary_attribute(machine: Evaluation, owner: Any, name: str, value: Any) -> None:
    """`object.__setattr__`."""
    if type(owner) is not Instance:
        raise Exit(f"assigning {name}")
    found = member(machine, owner.kind, name)
    if not _is_data_descriptor(machine, found) and owner.fields is not None:
        owner.fields[name] = value
    elif type(found) is property:
        machine.call(fixed(machine, machine.tape.constant(found), "fset"), (owner, value), {})
    elif type(found) is Instance and type(setter := member(machine, found.kind, "__set__")) is Function:
        machine.call(setter, (found, owner, value), {})
    elif type(found) is MemberDescriptorType and "__slots__" in vars(found.__objclass__):
        owner.slots[found] = value
        if owner.ref is not None:
            machine.stores[owner.ref, found] = found.__set__, owner.ref, value
    else:
        raise Exit(f"assigning {name}")
