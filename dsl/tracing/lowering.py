"""Out of a trace: the real values that symbols stand for, built by steps of the tape."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from . import arrays, clone, lifting, proxies, routing, scalars
from .tape import Ref, pack
from .trace import Symbol, Trace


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
        if issubclass(kind, lifting.CONSTANT):
            return self.tape.constant(value)
        if id(value) not in self.done:
            self.done[id(value)] = value, self._lower(value)
        return self.done[id(value)][1]

    def _lower(self, value: Any) -> Ref:
        kind, tape = type(value), self.tape
        if issubclass(kind, Symbol):
            if proxies.trace_of(value) is not self.trace:
                return tape.constant(real(value))
            return proxies.mirror_of(value).lower(self) if issubclass(kind, proxies.Proxy) else value._lower()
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
        is_outside_class = isinstance(value, type) and not clone.is_made_inside(trace, value)
        if kind in (BuiltinFunctionType, routing.DISPATCHED) or is_outside_class:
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
    elif isinstance(container, deque):
        container.extend([function(container.popleft()) for _ in range(len(container))])
    elif isinstance(container, CellType):
        if container != CellType():
            container.cell_contents = function(container.cell_contents)
    elif type(getattr(container, "__dict__", None)) is dict and not isinstance(container, type | FunctionType):
        replace_contents(vars(container), function)
    else:
        return False
    return True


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
