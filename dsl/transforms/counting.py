"""Iterators whose every item can be named by its position, so that one step of a loop can stand for them all."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import count, groupby
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.lengths import greatest, is_symbolic, least, steps_in
from ..array.arrays import Traced
from ..array.primitives import as_traced
from ..array.routing import route
from ..array.scalars import PYTHON_NUMBERS
from ..array.symbols import Lower, as_length
from ..array.weak import integer, weak
from ..python.containers import LONGEST_OPENED, OutsideList
from ..python.objects import Evaluation, Unopened, opened
from ..tape.recorder import Ref
from .trees import Tree

ENDLESS = 1 << 40  # the length of what has no end


class CountedItems:
    """`item` takes an integer, a `Length`, or a traced integer."""

    def __init__(self, length: int, item: Callable[[Any], Any], is_array: bool = False) -> None:
        self.length, self.item, self.is_array = length, item, is_array
        self.position: Any = 0

    def __iter__(self) -> CountedItems:
        return self

    def __next__(self) -> Any:
        if self.position >= self.length:
            raise StopIteration
        self.position += 1
        return self.item(self.position - 1)


class CountedRange(Unopened):
    """A `range` whose ends are lengths."""

    __slots__ = ("start", "step", "stop")

    def __init__(self, start: int, stop: int, step: int) -> None:
        self.start, self.stop, self.step = start, stop, step

    def _opened(self, dtype: Any = None) -> range:
        return range(self.start, self.stop, self.step)


class Stack(NamedTuple):
    """What the steps of a loop have appended to a list: an array for each leaf, with a row for each step."""

    machine: Evaluation
    tree: Tree
    arrays: Sequence[Traced]
    are_weak: Sequence[bool]

    def item(self, position: Any) -> Any:
        rows = (_row(array, position) for array in self.arrays)
        pairs = zip(rows, self.are_weak, strict=True)
        return self.tree.filled(self.machine, [weak(row) if is_weak else row for row, is_weak in pairs])


class Row(Unopened):
    """An item of such a list. Most are never looked at alone."""

    __slots__ = ("_found", "position", "stack")

    def __init__(self, stack: Stack, position: int) -> None:
        self.stack, self.position, self._found = stack, position, None

    def _opened(self, dtype: Any = None) -> Any:
        if self._found is None:
            self._found = self.stack.item(self.position)
        return self._found

    def _lower(self, lower: Lower) -> Ref:
        return lower(self._opened())


def stacked(items: Any) -> Traced | None:
    """A list that holds rows, as one array; None for anything else."""
    if type(items) not in (list, tuple) or Row not in map(type, items):
        return None
    parts: list[Any] = []
    runs = groupby(enumerate(items), lambda x: type(x[1]) is Row and (id(x[1].stack), x[1].position - x[0]))
    for is_run, pairs in runs:
        run = [item for _, item in pairs]
        if not is_run:
            parts.append(as_traced(route(np.array, (run,), {})))
            continue
        _, tree, arrays, _ = run[0].stack
        if tree.kind is not None and not (issubclass(tree.kind, tuple | list) and tree.size == len(tree.keys)):
            return None
        rows = [array[run[0].position : run[-1].position + 1] for array in arrays]
        parts.append(rows[0] if tree.kind is None else np.stack(rows, axis=1))
    return np.concatenate(parts)  # type: ignore[return-value]


def _row(array: Traced, position: Any) -> Any:
    return np.take(array, position, axis=0) if type(position) is Traced else array[position]


def _number(position: Any) -> Any:
    return weak(position) if type(position) is Traced else integer(position)


def span(*bounds: Any) -> range | CountedRange:
    lengths = [as_length(opened(bound)) for bound in bounds]
    if not is_symbolic(tuple(lengths)) or len(lengths) > 3:
        return range(*lengths)
    start, stop, step = (0, *lengths, 1) if len(lengths) == 1 else (*lengths, 1)[:3]
    range(0, 0, step := operator.index(step))
    return CountedRange(start, stop, step)


def counted(value: Any) -> CountedItems | None:
    value = value if type(value) is CountedRange else opened(value)
    if type(value) in (range, CountedRange):
        start, step = value.start, value.step
        length = greatest(steps_in((value.stop - start) * (1 if step > 0 else -1), abs(step)), 0)
        return CountedItems(length, lambda position: _number(position * step + start))
    if type(value) is Traced and value.ndim:
        if value.ndim == 1 and type(n := value.shape[0]) is int and n <= LONGEST_OPENED and value._known() is not None:
            return None  # its items are plain numbers
        return CountedItems(value.shape[0], lambda position: _row(value, position), is_array=True)
    if type(value) is OutsideList and len(value.ref.value) > LONGEST_OPENED:
        kinds = set(map(type, value.ref.value))
        if len(kinds) == 1 and kinds <= set(PYTHON_NUMBERS) and type(array := value._opened()) is Traced:
            return CountedItems(array.shape[0], lambda position: weak(_row(array, position)))
    if type(value) is list and value and all(type(x) is Row and x.stack is value[0].stack for x in value):
        stack, first = value[0].stack, value[0].position
        if all(row.position == k for k, row in enumerate(value, first)):
            return CountedItems(len(value), lambda position: stack.item(position + first))
    return value if type(value) is CountedItems and type(value.position) is int else None


def _unstarted(values: Sequence[Any]) -> list[CountedItems] | None:
    """An iterator among them is given up to the new one. `iter` makes none of these, so it is seldom still held."""
    found = list(map(counted, values))
    if not found or not all(each and not each.position for each in found) or len(set(found)) < len(found):
        return None
    for each in found:
        each.position = None  # type: ignore[union-attr]  # so that any later use of it fails
    return found  # type: ignore[return-value]


def _enumerate(values: Any, start: Any = 0) -> Any:
    if (inners := _unstarted([values])) is None:
        return NotImplemented
    first = as_length(opened(start))
    return CountedItems(inners[0].length, lambda position: (_number(position + first), inners[0].item(position)))


def _zip(*values: Any, strict: Any = False) -> Any:
    if (inners := _unstarted(values)) is None or (opened(strict) and any(x.length != inners[0].length for x in inners)):
        return NotImplemented
    return CountedItems(
        reduce(least, (x.length for x in inners)), lambda position: tuple(x.item(position) for x in inners)
    )


def _reversed(values: Any) -> Any:
    if type(values) is CountedItems or (inner := counted(values)) is None:
        return NotImplemented
    return CountedItems(inner.length, lambda position: inner.item(position * -1 + (inner.length - 1)))


def _count(*args: Any) -> Any:
    if not all(opened(each).__class__ is int for each in args):
        return NotImplemented
    start, step = (*map(as_length, args), *(0, 1)[len(args) :])
    return CountedItems(ENDLESS, lambda position: _number(position * step + start))


COUNTING: dict[int, Callable[..., Any]] = {
    id(range): span,
    id(count): _count,
    id(enumerate): _enumerate,
    id(zip): _zip,
    id(reversed): _reversed,
}
