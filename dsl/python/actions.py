"""What each action of a listing does to a frame. The function of that name takes the instruction's argument.

One that returns True makes its instruction jump.
"""

from __future__ import annotations

import builtins
import itertools
import sys
from collections.abc import Callable
from importlib.util import resolve_name
from types import ModuleType
from typing import Any

import numpy as np

from ..array.arrays import Traced
from ..array.scalars import is_number
from ..array.symbols import Exit, leaves, real
from ..tape.steps import MISSING
from . import patterns, protocols
from .attributes import attribute, set_attribute
from .bytecode.listing import NULL, UNBOUND
from .frames import Frame, new_cell
from .objects import Evaluation, Function, Outside, Silence, key_of, opened
from .protocols import is_same, items, mapping, text_of

ACTIONS: dict[str, Callable[[Evaluation, Frame, Any], Any]] = {}


def _action(function: Callable[[Evaluation, Frame, Any], Any]) -> Callable[[Evaluation, Frame, Any], Any]:
    ACTIONS[function.__name__] = function
    return function


def _computes(name: str, count: int | None, compute: Callable[..., Any]) -> None:
    """An action that replaces `count` values, or as many as its argument says, by `compute(machine, argument, ...)`."""

    def action(machine: Evaluation, frame: Frame, argument: Any) -> None:
        frame.stack.append(compute(machine, argument, *frame.take(argument if count is None else count)))

    ACTIONS[name] = action


# The stack and the variables

ACTIONS["nothing"] = ACTIONS["end_loop"] = lambda machine, frame, _: None
ACTIONS["jump"] = lambda machine, frame, _: True
_computes("push_null", 0, lambda machine, _: NULL)
_computes("constant", 0, lambda machine, value: value)


@_action
def drop(machine: Evaluation, frame: Frame, _: None) -> None:
    frame.stack.pop()


@_action
def copy(machine: Evaluation, frame: Frame, depth: int) -> None:
    frame.stack.append(frame.stack[-depth])


@_action
def swap(machine: Evaluation, frame: Frame, depth: int) -> None:
    frame.stack[-1], frame.stack[-depth] = frame.stack[-depth], frame.stack[-1]


@_action
def load(machine: Evaluation, frame: Frame, slot: int) -> None:
    value = frame.value_of(slot)
    if value is MISSING:
        raise UnboundLocalError(frame.listing.variables[slot])
    frame.stack.append(value)


@_action
def store(machine: Evaluation, frame: Frame, slot: int) -> None:
    frame.variables[slot] = frame.stack.pop()


@_action
def delete(machine: Evaluation, frame: Frame, slot: int) -> None:
    load(machine, frame, slot)
    frame.stack.pop()
    frame.variables[slot] = UNBOUND


@_action
def save(machine: Evaluation, frame: Frame, slot: int) -> None:
    frame.stack.append(frame.variables[slot])
    frame.variables[slot] = UNBOUND


@_action
def make_cell(machine: Evaluation, frame: Frame, slot: int) -> None:
    frame.variables[slot] = new_cell(machine, frame.variables[slot])


@_action
def load_cell(machine: Evaluation, frame: Frame, slot: int) -> None:
    frame.stack.append(opened(frame.variables[slot]).get())


@_action
def store_cell(machine: Evaluation, frame: Frame, slot: int) -> None:
    opened(frame.variables[slot]).set(frame.stack.pop())


@_action
def load_global(machine: Evaluation, frame: Frame, name: str) -> None:
    value = frame.globals.get(name, MISSING)
    if value is MISSING:
        scope = frame.globals.ref.value.get("__builtins__", builtins)
        value = machine.lift(machine.tape.constant(vars(scope) if type(scope) is ModuleType else scope))[name]
    frame.stack.append(value)


@_action
def store_global(machine: Evaluation, frame: Frame, name: str) -> None:
    frame.globals[name] = frame.stack.pop()


@_action
def import_module(machine: Evaluation, frame: Frame, name: str) -> None:
    """Only a module that has been imported already."""
    level, names = real(frame.take(2))
    name = resolve_name("." * level + name, frame.globals.ref.value.get("__package__"))
    modules = machine.lift(machine.tape.constant(sys.modules))
    if modules.get(name) is None or getattr(getattr(sys.modules[name], "__spec__", None), "_initializing", False):
        raise Exit(f"importing {name}")
    frame.stack.append(modules[name if names else name.partition(".")[0]])


@_action
def import_from(machine: Evaluation, frame: Frame, name: str) -> None:
    frame.stack.append(_present(attribute(machine, frame.stack[-1], name), name))


# Attributes, operators and subscripts


def _present(value: Any, name: str) -> Any:
    if value is MISSING:
        raise AttributeError(name)
    return value


def _inherited(machine: Evaluation, name: str, finder: Any, kind: Any, owner: Any) -> Any:
    return _present(attribute(machine, machine.call(finder, (kind, owner), {}), name), name)


_computes("load_attribute", 1, lambda machine, name, owner: _present(attribute(machine, owner, name), name))
_computes("load_super", 3, _inherited)
_computes("get_slice", 3, lambda machine, _, owner, start, stop: protocols.item(machine, owner, slice(start, stop)))
_computes("is_", 2, lambda machine, negated, left, right: is_same(machine, left, right) != bool(negated))
_computes("not_", 1, lambda machine, _, value: not protocols.truth(machine, value))
_computes("truth", 1, lambda machine, _, value: protocols.truth(machine, value))


@_action
def store_attribute(machine: Evaluation, frame: Frame, name: str) -> None:
    value, owner = frame.take(2)
    set_attribute(machine, owner, name, value)


@_action
def operate(machine: Evaluation, frame: Frame, operation: tuple[Callable[..., Any], int]) -> None:
    function, count = operation
    frame.stack.append(protocols.operate(machine, function, *frame.take(count)))


@_action
def contains(machine: Evaluation, frame: Frame, negated: int) -> None:
    value, container = frame.take(2)
    frame.stack.append(protocols.truth(machine, protocols.contains(machine, container, value)) != bool(negated))


@_action
def set_item(machine: Evaluation, frame: Frame, _: None) -> None:
    value, owner, key = frame.take(3)
    protocols.set_item(machine, owner, key, value)


@_action
def set_slice(machine: Evaluation, frame: Frame, _: None) -> None:
    value, owner, start, stop = frame.take(4)
    protocols.set_item(machine, owner, slice(start, stop), value)


@_action
def delete_item(machine: Evaluation, frame: Frame, _: None) -> None:
    owner, key = map(opened, frame.take(2))
    if type(owner) not in (dict, list):
        raise Exit("deleting an item")
    del owner[key_of(key) if type(owner) is dict else real(key)]


# Containers and text

_computes("build_tuple", None, lambda machine, _, *values: values)
_computes("build_list", None, lambda machine, _, *values: list(values))
_computes("build_slice", None, lambda machine, _, *bounds: slice(*bounds))
_computes("build_string", None, lambda machine, _, *parts: "".join(real(parts)))
_computes("to_tuple", 1, lambda machine, _, values: tuple(items(machine, values)))


@_action
def build_dict(machine: Evaluation, frame: Frame, count: int) -> None:
    flat = frame.take(2 * count)
    frame.stack.append(dict(zip(map(key_of, flat[::2]), flat[1::2], strict=True)))


@_action
def build_keyed_dict(machine: Evaluation, frame: Frame, count: int) -> None:
    *values, keys = frame.take(count + 1)
    frame.stack.append(dict(zip(real(keys), values, strict=True)))


@_action
def append(machine: Evaluation, frame: Frame, depth: int) -> None:
    value = frame.stack.pop()
    opened(frame.stack[-depth]).append(value)


@_action
def extend(machine: Evaluation, frame: Frame, depth: int) -> None:
    values = frame.stack.pop()
    protocols.extend(machine, frame.stack[-depth], values)


@_action
def add_item(machine: Evaluation, frame: Frame, depth: int) -> None:
    key, value = frame.take(2)
    protocols.set_item(machine, frame.stack[-depth], key, value)


@_action
def update(machine: Evaluation, frame: Frame, depth: int) -> None:
    added = mapping(frame.stack.pop())
    opened(frame.stack[-depth]).update(added)


@_action
def merge(machine: Evaluation, frame: Frame, depth: int) -> None:
    if any(key in opened(frame.stack[-1 - depth]) for key in mapping(frame.stack[-1])):
        raise TypeError("a keyword argument is given twice")
    update(machine, frame, depth)


@_action
def unpack(machine: Evaluation, frame: Frame, counts: tuple[int, int | None]) -> None:
    """Into so many names before a starred one, and so many after it; with None, there is no star."""
    values, (before, after) = items(machine, frame.stack.pop()), counts
    if len(values) < before + (after or 0) or (after is None and len(values) > before):
        raise ValueError("the number of values to unpack is wrong")
    if after is not None:
        values[before : len(values) - after] = [values[before : len(values) - after]]
    frame.stack += reversed(values)


@_action
def format(machine: Evaluation, frame: Frame, how: tuple[Callable[[Any], str] | None, bool]) -> None:
    convert, has_specification = how
    value, *specification = map(text_of, frame.take(1 + has_specification))
    frame.stack.append(builtins.format(convert(value) if convert else value, *specification))


# Branches and loops

_computes("iterate", 1, lambda machine, _, values: protocols.iterate(machine, values))


@_action
def advance(machine: Evaluation, frame: Frame, _: None) -> bool:
    if not hasattr(type(frame.stack[-1]), "__next__"):
        raise Exit("the next step of a loop")
    frame.stack.append(value := next(frame.stack[-1], MISSING))
    if value is MISSING:
        del frame.stack[-2:]
    elif frame.point not in frame.counts:
        is_spread = type(frame.stack[-2]) in (enumerate, zip, np.ndindex, itertools.product)
        frame.counts[frame.point] = all(map(_is_number_or_row, leaves(value) if is_spread else [value]))
    return value is MISSING


def _is_number_or_row(value: Any) -> bool:
    value = value.ref.value if type(value) is Outside else value
    return is_number(value) or (type(value) is Traced and (value._scalar or value._window is not value._storage.layout))


@_action
def branch(machine: Evaluation, frame: Frame, how: tuple[bool, bool, bool]) -> bool:
    asks_for_none, jumps_on, keeps = how
    value = frame.stack[-1]
    jumps = jumps_on == (is_same(machine, value, None) if asks_for_none else protocols.truth(machine, value))
    if not (jumps and keeps):
        frame.stack.pop()
    return jumps


@_action
def send(machine: Evaluation, frame: Frame, drops_iterator: bool) -> bool:
    """A step of `yield from`. A region sends nothing but None to a generator."""
    try:
        frame.stack[-1] = next(frame.stack[-2])
    except StopIteration as stop:
        frame.stack[-1] = stop.value
        if drops_iterator:
            end_send(machine, frame, None)
        return True
    return False


@_action
def end_send(machine: Evaluation, frame: Frame, _: None) -> None:
    del frame.stack[-2]


# Patterns


def _inspects(name: str, inspect: Callable[[Evaluation, list[Any]], Any]) -> None:
    ACTIONS[name] = lambda machine, frame, _: frame.stack.append(inspect(machine, frame.stack))


_inspects("get_length", lambda machine, stack: machine.call(len, (stack[-1],), {}))
_inspects("match_sequence", lambda machine, stack: patterns.is_sequence(stack[-1]))
_inspects("match_mapping", lambda machine, stack: patterns.is_mapping(stack[-1]))
_inspects("match_keys", lambda machine, stack: patterns.values_under(*stack[-2:]))
_computes("match_class", 3, patterns.attributes_of)

# Calls


def callee_and_arguments(frame: Frame, count: int) -> list[Any]:
    """The two slots beneath a call's arguments hold the callee and either nothing or a first argument."""
    return [value for value in frame.take(count + 2) if value is not NULL]


@_action
def call(machine: Evaluation, frame: Frame, how: tuple[int, tuple[str, ...]]) -> None:
    count, names = how
    callee, *values = callee_and_arguments(frame, count)
    split = len(values) - len(names)
    frame.stack.append(machine.call(callee, tuple(values[:split]), dict(zip(names, values[split:], strict=True))))


@_action
def call_unpacked(machine: Evaluation, frame: Frame, has_keywords: bool) -> None:
    callee, args, *keywords = callee_and_arguments(frame, 1 + has_keywords)
    kwargs = mapping(keywords[0]) if keywords else {}
    if not all(type(name) is str for name in kwargs):
        raise TypeError("keywords must be strings")
    frame.stack.append(machine.call(callee, tuple(items(machine, args)), kwargs))


@_action
def make_function(machine: Evaluation, frame: Frame, names: tuple[str, ...]) -> None:
    parts = dict(zip((*names, "__code__"), frame.take(len(names) + 1), strict=True))
    frame.stack.append(Function(machine, parts | {"__globals__": frame.globals}))


@_action
def complete_function(machine: Evaluation, frame: Frame, name: str) -> None:
    value, function = frame.take(2)
    if type(function) is not Function or function.ref is not None:
        raise Exit("a function that CPython has begun to make")
    function.parts[name] = value
    frame.stack.append(function)


@_action
def enter(machine: Evaluation, frame: Frame, _: None) -> None:
    frame.stack += [_silence(frame.stack.pop(), enters=True), None]


@_action
def load_special(machine: Evaluation, frame: Frame, name: str) -> None:
    _silence(frame.stack[-1], enters=name == "__enter__")


def _silence(manager: Any, enters: bool) -> Silence:
    if type(manager) is not Silence or manager.is_used:
        raise Exit("a with statement")
    manager.is_used = enters
    return manager
