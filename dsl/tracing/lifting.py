"""Into a trace: the symbol that stands for each kind of real value, and the guards that go with it."""

from __future__ import annotations

from collections import OrderedDict
from enum import Enum
from operator import getitem
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ...backends.cuda.device import is_device_array
from . import arrays, callees, clone, containers, lowering, mirrors, primitives, scalars
from .devices import device_layout
from .storage import Storage
from .tape import Kind, Ref, layout
from .trace import Symbol, Trace
from .windows import layout_of

LONGEST_TUPLE = 256  # items; a longer one is read item by item, as a list is

_BY_VALUE = (str, bytes, range, np.dtype, np.str_, np.bool_)
_BY_IDENTITY = (type(None), bool, type(...), type(NotImplemented), Enum)
CONSTANT = (*_BY_VALUE, *_BY_IDENTITY, int, float, complex, np.generic, np.ufunc, np.finfo, np.iinfo)


def is_array(value: Any) -> bool:
    """Whether kernels take this as an array. Every other kind of array goes through its own library."""
    return (type(value) in (np.ndarray, np.memmap) or is_device_array(value)) and primitives.is_compiled(value.dtype)


def lift(trace: Trace, ref: Ref) -> Any:
    """What the traced code gets in place of `ref.value`. Whatever it can see of that value is guarded."""
    value, tape = ref.value, trace.tape
    kind = type(value)
    if trace.finished:
        return value
    if issubclass(kind, Symbol):  # it escaped from another trace
        tape.check_type(ref)
        return lift(trace, tape.read(lowering.real, ref))
    if is_array(value):
        return trace.expose(ref).value if trace.eager else _lift_array(trace, ref)
    if ref.register < 0 and issubclass(kind, CONSTANT) and not callable(value):
        return value
    if kind is bool and ref.late and tape.recording and trace.compares_identity:
        trace.fall_back("a truth value that `is` may test", forces=True)
    if _is_quantity(value) or (kind in (bool, np.bool_) and ref.late and tape.recording):
        if trace.eager or not (tape.recording or isinstance(value, float | complex | np.inexact)):
            return value
        if ref.late and trace.mixes_floats and isinstance(value, float):
            tape.check_identity(tape.read(isinstance, ref, tape.constant(float)))
        else:
            tape.check_type(ref)
        return scalars.Number(trace, ref)
    if issubclass(kind, _BY_IDENTITY) and not (issubclass(kind, Enum) and _has_own_code(kind)):
        tape.check_identity(ref)
        return value
    if kind in _BY_VALUE or issubclass(kind, np.dtype) or kind in (np.finfo, np.iinfo):
        tape.check_value(tape.read(repr, ref) if kind in (np.finfo, np.iinfo) else ref)
        return value
    if kind is slice:
        tape.check_type(ref)
        return slice(*(lift(trace, tape.read(getattr, ref, tape.constant(name))) for name in ("start", "stop", "step")))
    if (is_plain_tuple(kind) and len(value) <= LONGEST_TUPLE) or (kind is list and ref.late and tape.recording):
        tape.check_type(ref)
        tape.check_value(tape.read(len, ref))
        return _rebuilt(kind, [lift(trace, tape.read(getitem, ref, tape.constant(k))) for k in range(len(value))])
    return _lift_object(trace, ref)


def _is_quantity(value: Any) -> bool:
    return type(value) in (int, float, complex) or (
        isinstance(value, np.number) and type(value) is value.dtype.type and primitives.is_compiled(value.dtype)
    )


def is_plain_tuple(kind: type) -> bool:
    """A tuple, or a named tuple with no code of its own."""
    return kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields") and not _has_own_code(kind))


def _has_own_code(kind: type) -> bool:
    """Such code would run unseen if the trace were given the real object."""
    members = (member for base in kind.__mro__ for member in vars(base).values())
    functions = (getattr(member, "__func__", getattr(member, "fget", member)) for member in members)
    modules = (str(function.__globals__.get("__name__")) for function in functions if type(function) is FunctionType)
    return not all(module.startswith(("collections", "namedtuple_", "typing", "enum")) for module in modules)


def _rebuilt(kind: Any, items: Any) -> Any:
    return list(items) if kind is list else tuple.__new__(kind, items)


def _lift_array(trace: Trace, ref: Ref) -> arrays.Traced:
    tape, key = trace.tape, id(ref.value)
    if key in trace.lifted:
        symbol, first = trace.lifted[key]
        tape.check_same(ref, first)
        return symbol  # type: ignore[no-any-return]
    known = trace.objects.get(key)
    if known is not None and not tape.recording:
        return known  # type: ignore[no-any-return]
    source = ref
    if is_device_array(ref.value):
        tape.check_type(ref)
        tape.check_value(tape.read(device_layout, ref))
        trace.enter_device(ref)
    else:
        if type(ref.value) is not np.ndarray:
            tape.check_type(ref)
            ref = tape.read(np.asarray, ref)
        tape.check(Kind.LAYOUT, layout(ref.value), ref)
    dtype = primitives.compiled_dtype(ref.value.dtype.newbyteorder("="))
    storage = Storage(trace, layout_of(ref.value), dtype, None, ref)
    trace.adopt(storage)
    traced = arrays.Traced(storage, storage.layout)
    if not ref.late:
        trace.lifted[key] = traced, source
    elif source is ref:
        trace.objects[key] = traced
    return traced


def _lift_object(trace: Trace, ref: Ref) -> Any:
    value, tape = ref.value, trace.tape
    if callees.is_transparent(value) or (type(value) is FunctionType and clone.is_made_inside(trace, value)):
        tape.check_identity(ref)
        return value
    if id(value) in trace.lifted:
        proxy, first = trace.lifted[id(value)]
        tape.check_same(ref, first)
        return proxy
    proxy = trace.objects.get(id(value))
    if proxy is not None and not tape.recording:
        return proxy
    proxy = _mirror(trace, ref).new_proxy()
    if ref.late:
        trace.objects[id(value)] = proxy
    else:
        trace.lifted[id(value)] = proxy, ref
    return proxy


def _mirror(trace: Trace, ref: Ref) -> mirrors.Mirror:
    value, tape = ref.value, trace.tape
    if isinstance(value, ModuleType | type | np.ufunc):
        tape.check_identity(ref)
        kind = mirrors.Module if isinstance(value, ModuleType) else mirrors.Fixed
        return kind(trace, tape.constant(value))
    tape.check_type(ref)
    is_container = type(value) in (list, tuple, dict, OrderedDict)
    return containers.Container(trace, ref) if is_container else mirrors.class_of(type(value))(trace, ref)
