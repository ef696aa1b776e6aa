"""Text that a transformed function writes. No value comes back from it, so it can wait until the kernels have run."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ...kernels.ir.graph import Node
from ..array.arrays import Traced
from ..array.operands import ArrayFace
from ..array.primitives import node_of, snapshot, wrap
from ..array.symbols import Lower, Symbol
from ..array.trace import current_trace
from ..array.weak import Weak
from ..python.objects import Bound, Evaluation, Function, opened
from ..tape.recorder import Ref
from ..tape.steps import StepKind
from .numbers import array_of

Build: TypeAlias = Callable[[Sequence[Any]], Any]

_LEVELS = ("debug", "info", "warning", "error", "critical", "log")
MAKE_TEXT = frozenset(map(id, (str, repr, format, str.format, str.join)))


class Text(Symbol):
    """A string that is made from values which only the kernels know."""

    __slots__ = ("function", "operands")

    def __init__(self, function: Callable[..., Any], *operands: Any) -> None:
        self.function, self.operands = function, tuple(map(_frozen, operands))

    def _lower(self, lower: Lower) -> Ref:
        return current_trace().tape.effect(self.function, *map(lower, self.operands))


def _frozen(value: Any) -> Any:
    """As it is now, whatever is written later."""
    if type(value) in (tuple, list):
        return type(value)(map(_frozen, value))
    if type(value) is dict:
        return {key: _frozen(item) for key, item in value.items()}
    if isinstance(value, ArrayFace):
        return snapshot(array := array_of(value), array._scalar)
    return value


def call_with(callee: Any, args: Any, kwargs: Any) -> Any:
    return callee(*args, **kwargs)


def formatted(convert: Any, value: Any, *specification: str) -> str:
    return format(convert(value) if convert else value, *specification)


def only_writes(machine: Evaluation, callee: Any) -> bool:
    """Whether an opened callee is `print`, or writes a warning or a line of a log."""
    function = opened(callee.function) if type(callee) is Bound else callee
    if type(function) is Function and function.ref is not None:
        found = function.ref.value
        return found.__module__ == "logging" and found.__name__ in _LEVELS and machine.tape.check_identity(function.ref)
    return function is print or function is warnings.warn


class Output(NamedTuple):
    """`write` takes the real value of each leaf."""

    write: Build
    leaves: list[Any]

    @property
    def nodes(self) -> list[Node]:
        """Of the leaves that kernels compute."""
        return [node_of(leaf) for leaf in self.leaves if type(leaf) is Traced]

    def repeated(self, count: Any, stacks: Sequence[Node | None]) -> Output:
        """Done `count` times, each time with the next row of `stacks` in place of `nodes`."""
        places = [k for k, leaf in enumerate(self.leaves) if type(leaf) is Traced]
        rows = {k: wrap(stack) for k, stack in zip(places, stacks, strict=True) if stack}
        write, varying = self.write, set(rows)

        def write_each(values: Sequence[Any]) -> None:
            for step in range(values[-1]):
                write([value[step] if k in varying else value for k, value in enumerate(values[:-1])])

        return Output(write_each, [*(rows.get(k, leaf) for k, leaf in enumerate(self.leaves)), count])

    def where(self, condition: Node | None) -> Output:
        write = self.write
        if condition is None:
            return self
        return Output(lambda values: values[-1] and write(values[:-1]), [*self.leaves, wrap(condition, scalar=True)])

    def emit(self, lower: Lower) -> None:
        tape = current_trace().tape
        tape.effect(self.write, tape.effect(StepKind.TUPLE, *map(lower, self.leaves)))


def output_of(call: Text) -> Output:
    leaves: list[Any] = []
    return Output(_builder(call, leaves), leaves)


def _builder(value: Any, leaves: list[Any]) -> Build:
    kind = type(value)
    if kind in (Text, tuple, list, dict):
        items = value.operands if kind is Text else value.values() if kind is dict else value
        parts, keys = [_builder(item, leaves) for item in items], list(value) if kind is dict else None
        if kind is Text:
            function = value.function
            return lambda values: function(*(part(values) for part in parts))
        return lambda values: kind(
            zip(keys, (x(values) for x in parts), strict=True) if keys else (x(values) for x in parts)
        )
    leaves.append(value.scalar if kind is Weak else value)
    pick = operator.itemgetter(len(leaves) - 1)
    return (lambda values: pick(values).item()) if kind is Weak else pick
