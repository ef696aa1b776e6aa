"""What a compiled loop goes over. Each iterator is an immutable value, from which an exit can make the real one."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from ....backends.cpu import routines
from ....kernels.ir.lengths import Integer, Length, greatest, is_surely, least
from ...array.arrays import Traced
from ...array.primitives import node_of
from ...array.scalars import PYTHON_NUMBERS, is_quantity
from ...array.symbols import Exit, Lower, Symbol
from ...array.trace import current_trace
from ...tape.recorder import Ref
from ..containers import OutsideDict, OutsideList
from ..objects import Evaluation, Outside, opened, read
from ..positions import Positions
from .integers import fits, python_integer, python_number

MOST_UNROLLED = 32  # items that are no numbers

_REDUCE = operator.methodcaller("__reduce__")
_FORWARD: tuple[type, ...] = (type(iter(range(0))), type(iter([])), type(iter(())), type(iter(np.empty(0))))
_BACKWARD: tuple[type, ...] = (reversed, type(reversed([])))
PLAIN_ITERATORS = (*_FORWARD, *_BACKWARD)


def _loop() -> Any:
    return current_trace().loop


class Counted(Symbol):
    """It has a `length`, which may be negative for none, and an item `at` each position."""

    length: Integer
    is_static = False  # then the positions must be plain numbers

    def at(self, position: Integer) -> Any:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        if type(self.length) is Length:
            raise Exit("a sequence whose length is not known")
        return map(self.at, range(self.length))


class LoopRange(Counted):
    """A range."""

    def __init__(self, start: Integer, stop: Integer, step: Integer = 1) -> None:
        self.start, self.stop, self.step = start, stop, step
        if not step:
            raise ValueError("range() arg 3 must not be zero")
        gap, size = (stop - start, step) if step > 0 else (start - stop, -step)
        if not fits(gap + size - 1):
            for n in (start, stop, size):
                _loop().trace.require(2**61 - n)
                _loop().trace.require(2**61 + n)
        self.length = (gap + size - 1) // size

    def at(self, position: Integer) -> Any:
        return python_integer(self.start + position * self.step)

    def _lower(self, lower: Lower) -> Ref:
        return current_trace().tape.effect(
            range, *(lower(python_integer(n)) for n in (self.start, self.stop, self.step))
        )


class RangeProduct(Counted):
    """The product of ranges."""

    def __init__(self, spans: tuple[LoopRange, ...]) -> None:
        self.spans, self.lengths = spans, [greatest(span.length, 0) for span in spans]
        self.length = prod(self.lengths)
        _loop().trace.require_small_product(self.lengths)

    def at(self, position: Integer) -> Any:
        index: list[Integer] = []
        for n in reversed(self.lengths[1:]):
            _loop().trace.require(n - 1)
            position, rest = divmod(position, n)
            index.insert(0, rest)
        return tuple(span.at(k) for span, k in zip(self.spans, [position, *index], strict=False))

    def _lower(self, lower: Lower) -> Ref:
        return current_trace().tape.effect(Positions, lower(self.spans))


class ArrayItems(Counted):
    """The items of an array. With `kind`, it stands for a list of such numbers, which is `source`."""

    def __init__(self, array: Traced, source: Any, kind: type | None = None) -> None:
        if not array.ndim:
            raise TypeError("iteration over a 0-d array")
        self.array, self.source, self.kind, self.length = array, source, kind, array.shape[0]

    def at(self, position: Integer) -> Any:
        item = self.array[position]
        return python_number(self.kind, node_of(item)) if self.kind in PYTHON_NUMBERS else item

    def _lower(self, lower: Lower) -> Ref:
        return lower(self.source)


class KnownItems(Counted):
    """Items that are known one by one."""

    is_static = True

    def __init__(self, source: Any, items: tuple[Any, ...]) -> None:
        if len(items) > MOST_UNROLLED:
            raise Exit("a long sequence of objects")
        self.source, self.items, self.length = source, items, len(items)

    def at(self, position: Integer) -> Any:
        if type(self.source) in (list, OutsideList) and len(self.source) != self.length:
            raise Exit("a list that changes while a loop goes over it")
        return self.source[position] if type(self.source) in (list, OutsideList) else self.items[position]

    def _lower(self, lower: Lower) -> Ref:
        return lower(self.source if type(self.source) in (list, OutsideList) else self.items)


class Remaining(Counted):
    """An iterator: the items that are left. It may be used only at the `depth` of loops where it was made."""

    depth = -1

    def after(self, count: Integer) -> Remaining:
        raise NotImplementedError

    def nesting(self) -> list[Integer]:
        """The lengths of the loops, one inside another, that take these steps."""
        return [self.length]


class Items(Remaining):
    """`source` is the real iterator, if CPython made it, and `state` what that would be given to be at this point."""

    def __init__(self, sequence: Counted, state: Integer, step: int, source: Ref | None = None) -> None:
        self.sequence, self.state, self.step, self.source = sequence, state, step, source
        self.length, self.is_static = sequence.length - state if step > 0 else state + 1, sequence.is_static

    def at(self, position: Integer) -> Any:
        return self.sequence.at(self.state + self.step * position)

    def after(self, count: Integer) -> Remaining:
        return Items(self.sequence, self.state + self.step * count, self.step, self.source)

    def nesting(self) -> list[Integer]:
        if type(self.sequence) is not RangeProduct or not self.sequence.spans or not _loop().trace.holds(-self.state):
            return super().nesting()
        self.state, self.length = 0, self.sequence.length
        return self.sequence.lengths

    def _lower(self, lower: Lower) -> Ref:
        tape = current_trace().tape
        iterator = self.source or tape.effect(iter if self.step > 0 else reversed, lower(self.sequence))
        tape.effect(
            operator.call, tape.effect(getattr, iterator, lower("__setstate__")), lower(python_integer(self.state))
        )
        return iterator


class Enumerated(Remaining):
    def __init__(self, inner: Remaining, count: Integer) -> None:
        self.inner, self.count, self.length, self.is_static = inner, count, inner.length, inner.is_static

    def at(self, position: Integer) -> Any:
        return python_integer(self.count + position), self.inner.at(position)

    def after(self, count: Integer) -> Remaining:
        return Enumerated(self.inner.after(count), self.count + count)

    def _lower(self, lower: Lower) -> Ref:
        return current_trace().tape.effect(enumerate, lower(self.inner), lower(python_integer(self.count)))


class Zipped(Remaining):
    def __init__(self, inners: tuple[Remaining, ...], source: Ref | None = None) -> None:
        self.inners, self.source = inners, source
        self.is_static = any(each.is_static for each in inners)
        fixed = [each.length for each in inners if each.is_static]
        self.length = reduce(least, (each.length for each in inners))
        if fixed and not is_surely(self.length, min(fixed)):
            self.length = min(each.length for each in inners).__index__()

    def at(self, position: Integer) -> Any:
        return tuple(each.at(position) for each in self.inners)

    def after(self, count: Integer) -> Remaining:
        return Zipped(tuple(each.after(count) for each in self.inners), self.source)

    def _lower(self, lower: Lower) -> Ref:
        inners = list(map(lower, self.inners))
        return self.source or current_trace().tape.effect(zip, *inners)


def sequence_of(machine: Evaluation, value: Any) -> Counted:
    source, value = value, opened(value)
    kind = type(value)
    if issubclass(kind, Counted):
        return value  # type: ignore[no-any-return]
    if kind is range:
        return LoopRange(value.start, value.stop, value.step)
    if kind is Traced:
        return ArrayItems(value, value)
    if kind is OutsideList and (numbers := numbers_of(machine, value)) is not None:
        return numbers
    if (
        kind in (list, OutsideList, dict, OutsideDict, str)
        or issubclass(kind, tuple)
        or "View" in kind.__name__
        or "dict_" in kind.__name__
    ):
        if kind is OutsideList and len(value.ref.value) > MOST_UNROLLED:
            raise Exit("a long sequence of objects")
        return KnownItems(source if kind is not list and kind is not OutsideList else value, tuple(value))
    raise Exit(f"a loop over a {getattr(value, 'kind', kind).__name__}")


def numbers_of(machine: Evaluation, items: OutsideList) -> ArrayItems | None:
    """A list of the caller's as an array, if it holds numbers of one type and the loop does not change it."""
    values, tape = items.ref.value, machine.tape
    if items.assigned or not (values and is_quantity(values[0])):
        return None
    kind = type(values[0])
    array = tape.read(routines.as_array, items.ref, tape.constant(kind), tape.constant(routines.form_of_number(kind)))
    if array.value is None:
        return None
    _loop().converted.add(items.ref)
    return ArrayItems(_loop().array(array), items, kind)


def steps_of(machine: Evaluation, value: Any) -> Remaining:
    sequence = sequence_of(machine, value)
    return sequence if isinstance(sequence, Remaining) else Items(sequence, 0, 1)


def backwards(machine: Evaluation, value: Any) -> Remaining:
    sequence = sequence_of(machine, value)
    if isinstance(sequence, Remaining):
        raise TypeError("an iterator is not reversible")
    if type(sequence) is LoopRange:
        last = sequence.start + (greatest(sequence.length, 0) - 1) * sequence.step
        return Items(LoopRange(last, sequence.start - sequence.step, -sequence.step), 0, 1)
    return Items(sequence, sequence.length - 1, -1)


def under_way(machine: Evaluation, ref: Ref) -> Remaining:
    """A real iterator. What `pickle` is told of it says where it is."""
    tape, kind, length = machine.tape, type(ref.value), _loop().arithmetic.length
    if kind not in (*PLAIN_ITERATORS, enumerate, zip):
        raise Exit(f"a loop over a {kind.__name__}")
    tape.check_type(ref)
    reduced = tape.read(_REDUCE, ref)
    arguments = read(machine, operator.getitem, reduced, 1).ref
    parts = [read(machine, operator.getitem, arguments, k) for k in range(tape.check_value(tape.read(len, arguments)))]
    if kind is zip:
        if not tape.check_identity(tape.read(_has_own_iterators, ref)):
            raise Exit("a zip that takes from one iterator twice")
        return Zipped(tuple(under_way(machine, each.ref) for each in parts), ref)
    if kind is enumerate:
        return Enumerated(under_way(machine, parts[0].ref), length(opened(parts[1])))
    state = opened(read(machine, operator.getitem, reduced, 2))
    return Items(
        _real_sequence(machine, parts[0]), 0 if state is None else length(state), 1 - 2 * (kind in _BACKWARD), ref
    )


def _has_own_iterators(zipped: Any) -> bool:
    found = [zipped]
    for each in found:
        if type(each) in (zip, enumerate):
            found += (part for part in each.__reduce__()[1] if type(part) is not int)
    return len(set(map(id, found))) == len(found)


def _real_sequence(machine: Evaluation, value: Outside) -> Counted:
    ref = value.ref
    machine.tape.check_type(ref)
    if type(ref.value) is range:
        return span_of(machine, ref)
    if type(ref.value) is Positions:
        return RangeProduct(
            tuple(span_of(machine, each.ref, may_fix=True) for each in opened(read(machine, getattr, ref, "ranges")))
        )
    if type(ref.value) is tuple and (numbers := numbers_of(machine, OutsideList(machine, ref))) is not None:
        return numbers
    return sequence_of(machine, value)


def span_of(machine: Evaluation, ref: Ref, may_fix: bool = False) -> LoopRange:
    start, stop, step = (opened(read(machine, getattr, ref, name)) for name in ("start", "stop", "step"))
    length = _loop().arithmetic.length
    return LoopRange(length(start, may_fix), length(stop, may_fix), length(step, may_fix=True))
