"""The border of a trace: real values are lifted to symbols, and symbols are lowered to registers for real calls."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Callable
from enum import Enum
from functools import partial
from operator import getitem
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import arrays, callees, clone, containers, mirrors, places, primitives, proxies, routing, scalars
from .operands import Operand
from .storage import Storage
from .tape import Kind, Ref, layout
from .trace import Symbol, Trace, active
from .windows import layout_of

LONGEST_TUPLE = 256  # items; a longer one is read item by item, as a list is

_BY_VALUE = (str, bytes, range, np.dtype, np.str_, np.bool_)
_BY_IDENTITY = (type(None), bool, type(...), type(NotImplemented), Enum)
_CONSTANT = (*_BY_VALUE, *_BY_IDENTITY, int, float, complex, np.generic, np.ufunc, np.finfo, np.iinfo)


def is_array(value: Any) -> bool:
    """Whether kernels take this as an array. Every other kind of array goes through its own library."""
    return type(value) in (np.ndarray, np.memmap) and primitives.is_compiled(value.dtype)


def lift(trace: Trace, ref: Ref) -> Any:
    """What the traced code gets in place of `ref.value`. Whatever it can see of that value is guarded."""
    value, tape = ref.value, trace.tape
    kind = type(value)
    if trace.finished:
        return value
    if issubclass(kind, Symbol):  # it escaped from another trace
        tape.check_type(ref)
        return lift(trace, tape.read(real, ref))
    if is_array(value):
        return trace.expose(ref).value if trace.eager else _lift_array(trace, ref)
    if ref.register < 0 and issubclass(kind, _CONSTANT) and not callable(value):
        return value
    if _is_quantity(value) or (kind in (bool, np.bool_) and ref.late and tape.recording):
        if trace.eager or not (tape.recording or isinstance(value, float | complex | np.inexact)):
            return value
        tape.check_type(ref)
        return scalars.Number(trace, ref)
    if issubclass(kind, _BY_IDENTITY):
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
    if kind is tuple or not (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return kind is tuple
    members = [member for base in kind.__mro__ for member in vars(base).values()]
    members = [getattr(member, "__func__", member) for member in members]
    return not any(
        isinstance(member, property) or (type(member) is FunctionType and not _is_generated(member))
        for member in members
    )


def _is_generated(method: FunctionType) -> bool:
    return method.__globals__.get("__name__", "").startswith(("collections", "namedtuple_", "typing"))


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
    if type(ref.value) is not np.ndarray:
        tape.check_type(ref)
        ref = tape.read(np.asarray, ref)
    tape.check(Kind.LAYOUT, layout(ref.value), ref)
    storage = Storage(
        trace, layout_of(ref.value), primitives.compiled_dtype(ref.value.dtype.newbyteorder("=")), None, ref
    )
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
    if isinstance(value, ModuleType | type | np.ufunc):
        tape.check_identity(ref)
        mirror: mirrors.Mirror = (mirrors.Module if isinstance(value, ModuleType) else mirrors.Fixed)(
            trace, tape.constant(value)
        )
    else:
        tape.check_type(ref)
        mirror = (containers.Container if type(value) in (list, tuple, dict, OrderedDict) else mirrors.Mirror)(
            trace, ref
        )
    proxy = mirror.new_proxy()
    if ref.late:
        trace.objects[id(value)] = proxy
    else:
        trace.lifted[id(value)] = proxy, ref
    return proxy


def real(value: Any) -> Any:
    """`value` with each symbol in it replaced by what it stands for. Numbers become guards."""
    kind = type(value)
    if kind is arrays.Traced:
        storage = value._storage
        if value._window is storage.layout and storage.shared and storage.trace.eager and not value._scalar:
            return storage.trace.expose(storage.ref).value
    if issubclass(kind, Symbol):
        if issubclass(kind, proxies.Proxy):
            return proxies.mirror_of(value).real()
        return value._value("a value that Python needs")
    if kind is tuple or kind is list:
        return kind([real(item) for item in value])
    if kind is dict:
        return {key: real(item) for key, item in value.items()}
    if kind is slice:
        return slice(real(value.start), real(value.stop), real(value.step))
    return value


class Lowering:
    """Builds real values from the symbols in them. A container that is met twice is built once."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.tape = trace, trace.tape
        self.done: dict[int, tuple[Any, Ref]] = {}

    def __call__(self, value: Any) -> Ref:
        kind = type(value)
        if kind is scalars.Number and value._trace is self.trace:
            return value._ref  # type: ignore[no-any-return]
        if issubclass(kind, _CONSTANT):
            return self.tape.constant(value)
        if id(value) not in self.done:
            self.done[id(value)] = value, self._lower(value)
        return self.done[id(value)][1]

    def _lower(self, value: Any) -> Ref:
        kind, tape = type(value), self.tape
        if issubclass(kind, Symbol):
            if proxies.trace_of(value) is not self.trace:
                return tape.constant(real(value))
            return proxies.mirror_of(value).lower(self) if issubclass(kind, proxies.Proxy) else value._lower()  # type: ignore[no-any-return]
        if kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            items = [self(item) for item in value]
            if all(item.register < 0 and item.value is old for item, old in zip(items, value, strict=True)):
                return tape.constant(value)
            return tape.read(pack, *items) if kind is tuple else tape.make(partial(_packed, kind), *items)
        if kind is slice:
            return tape.read(slice, self(value.start), self(value.stop), self(value.step))
        return self.mutable(value)

    def mutable(self, value: Any) -> Ref:
        kind = type(value)
        if kind is list or kind is dict:
            empty = self.tape.do(kind)
            self.done[id(value)] = value, empty  # it may hold itself
            items = zip(map(self, value), map(self, value.values()), strict=True) if kind is dict else None
            if items is None:
                self.tape.do(list.extend, empty, self.tape.do(pack, *map(self, value)))
            else:
                for key, item in items:
                    self.tape.do(dict.__setitem__, empty, key, item)
            return empty
        return self.tape.constant(value)


class Handover(Lowering):
    """Lowers values that outlive the step: results, assigned values, the arguments of foreign calls."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self.lent: list[Any] = []

    def mutable(self, value: Any) -> Ref:
        kind, trace = type(value), self.trace
        if kind is np.ndarray and self.tape.recording:
            return self.tape.do(np.copy, self.tape.constant(value))
        if kind in (list, dict) and self.tape.recording:
            return super().mutable(value)
        if kind is BuiltinFunctionType or (isinstance(value, type) and not clone.is_made_inside(trace, value)):
            return self.tape.constant(value)
        if self.tape.recording:
            trace.fall_back(f"a {kind.__name__} that leaves the function", forces=True, strictly=False)
        if kind is partial:
            args, keywords = self(value.args).value, self(dict(value.keywords)).value
            return self.tape.constant(partial(self(value.func).value, *args, **keywords))
        if kind is MethodType:
            return self.tape.constant(MethodType(self(value.__func__).value, self(value.__self__).value))
        if kind is FunctionType and clone.is_made_inside(trace, value):
            trace.go_eager("a function that leaves the trace")  # it may run at any time, in any thread
            return self.tape.constant(clone.on_real_surroundings(trace, value, self))
        self.done[id(value)] = value, self.tape.constant(value)
        if kind is not np.ndarray and replace_contents(value, lambda item: self(item).value):
            self.lent.append(value)
        return self.tape.constant(value)


def replace_contents(container: Any, function: Callable[[Any], Any]) -> bool:
    """Maps the contents of a container, or of an object made by the traced code, in place."""
    if isinstance(container, list):
        container[:] = map(function, container)
    elif isinstance(container, dict):
        items = [(real(key), function(item)) for key, item in container.items()]
        container.clear()
        container.update(items)
    elif isinstance(container, set):
        members = [real(member) for member in container]
        container.clear()
        container.update(members)
    elif isinstance(container, CellType):
        if container != CellType():
            container.cell_contents = function(container.cell_contents)
    elif type(getattr(container, "__dict__", None)) is dict and not isinstance(container, type | FunctionType):
        replace_contents(vars(container), function)
    else:
        return False
    return True


def pack(*items: Any) -> tuple[Any, ...]:
    return items


def _packed(kind: Any, *items: Any) -> Any:
    return tuple.__new__(kind, items)


def call_named(function: Callable[..., Any], names: tuple[str, ...], /, *values: Any) -> Any:
    split = len(values) - len(names)
    return function(*values[:split], **dict(zip(names, values[split:], strict=True)))


def lower_call(
    trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], list[Ref]]:
    """A function of positional operands alone, and those operands."""
    operands = list(map(Lowering(trace), (*args, *kwargs.values())))
    return (partial(call_named, function, tuple(kwargs)) if kwargs else function), operands


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", type(function).__name__)
    module = getattr(function, "__module__", None)
    if isinstance(owner, np.ufunc):
        return f"numpy.{owner.__name__}.{function.__name__}"
    return name if module in (None, "builtins", "_operator", "__main__") else f"{module}.{name}"


def _storages_in(values: Any) -> list[Storage]:
    return [leaf._storage for leaf in routing.leaves(values) if type(leaf) is arrays.Traced]


def call_library(
    trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], writes: bool
) -> Any:
    """A call that is a step of the tape: the layout of what it returns follows from that of what it is given."""
    args, kwargs = routing.plain(args), {name: routing.plain(value) for name, value in kwargs.items()}
    if any(map(routing.is_opaque, routing.leaves((args, kwargs)))):
        return call_foreign(function, args, kwargs)
    trace.fall_back(name_of(function))
    if not isinstance(function, np.ufunc) and not writes:
        for leaf in routing.leaves((args, kwargs)):  # an integer may be a length, or an axis
            if isinstance(leaf, Operand) and isinstance(leaf, int | np.integer):
                real(leaf)
    return _call_on_tape(trace, function, args, kwargs, writes)


def call_on_scalars(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`float(x.sum())` and the like: the graph runs, and the number stays on the tape."""
    trace = active.get()
    if trace is None or trace.eager:
        return routing.plainly(function, args, kwargs)
    args = routing.plain(args)
    known = [x._known() if type(x) is arrays.Traced else x for x in args]
    if any(value is None and x is not None for x, value in zip(args, known, strict=True)):
        return _call_on_tape(trace, function, args, kwargs, writes=False)
    return scalars.calculate(function, *known, **kwargs)


def _call_on_tape(
    trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], writes: bool
) -> Any:
    trace.may_fail()
    storages = _storages_in((args, kwargs))
    trace.flush(None if writes else storages)
    for storage in storages:
        storage.version += writes
    call, operands = lower_call(trace, function, args, kwargs)
    step = partial(_quietly, places.caller_at(places.user_place()), call)
    result = trace.tape.do(step, *operands)
    for given, operand in zip((*args, *kwargs.values()), operands, strict=True):
        given = given[0] if type(given) is tuple and len(given) == 1 else given
        if type(given) is arrays.Traced and any(result.value is x for x in routing.leaves([operand.value])):
            return given
    return lift(trace, result)


@np.errstate(all="ignore")
def _quietly(caller: Callable[..., Any], function: Callable[..., Any], /, *operands: Any) -> Any:
    return caller(function, *operands)


def call_foreign(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], name: str | None = None) -> Any:
    """A call that may do anything. Everything pending lands first, and nothing read before is trusted after."""
    trace = active.get()
    if trace is None:
        return routing.plainly(real(function), args, kwargs)
    name = name or name_of(proxies.peek(function))
    if not trace.eager:
        trace.fall_back(name, forces=True)
    handover = settle(trace)
    if handover.lent:
        trace.go_eager("a container that leaves the function")
    handover = Handover(trace)
    callee, given = handover(function).value, handover(args).value
    named = {key: handover(value).value for key, value in kwargs.items()}
    holders = list(map(sys.getrefcount, handover.lent))
    token = active.set(None)
    try:
        result = callee(*given, **named)
    finally:
        active.reset(token)
        _take_back(trace, handover, holders, name)
    return lift(trace, Ref(0, result, late=True))


def _take_back(trace: Trace, handover: Handover, holders: list[int], name: str) -> None:
    """Resumes tracing after a foreign call, unless it kept a container of ours or made NumPy's errors raise."""
    trace.generation += 1
    if list(map(sys.getrefcount, handover.lent)) != holders or errors_raise():
        trace.go_eager(name)
    for symbol, ref in handover.done.values():
        if type(symbol) is arrays.Traced and not symbol._scalar and ref is symbol._storage.ref:
            symbol._window = symbol._storage.layout = layout_of(ref.value)  # it may have been reshaped in place
            symbol._storage.version += 1
    ours = {id(container) for container in handover.lent}

    def lifted(item: Any) -> Any:
        return item if id(item) in ours else lift(trace, Ref(0, item, late=True))

    if not trace.eager:
        for container in handover.lent:
            replace_contents(container, lifted)
    clone.refresh(trace)


def errors_raise() -> bool:
    """Whether `np.errstate` asks for something that kernels cannot do."""
    return not {"ignore", "warn"}.issuperset(np.geterr().values())


def settle(trace: Trace, last: bool = False) -> Handover:
    """Lands every pending write and assignment."""
    handover = Handover(trace)
    trace.flush(last=last)
    assignments, trace.assignments = trace.assignments, {}
    for assignment in assignments.values():
        assignment.run(handover)
    clone.store_changes(trace, handover)
    return handover
